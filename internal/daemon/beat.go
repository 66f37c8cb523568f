package daemon

import (
	"context"
	"errors"
	"fmt"
	"time"

	"hubkeeper/internal/config"
	"hubkeeper/internal/oncall"
	"hubkeeper/internal/spend"
	"hubkeeper/internal/store"
)

const (
	beatsPerLease = 5
	// loadLag is how soon other hosts learn that this one's load has changed.
	loadLag = 200 * time.Millisecond
)

// keepBeating ends early if another supervisor has taken this host's id, which it can only once this one was lost.
func (d *Daemon) keepBeating(ctx context.Context) {
	called, unsubscribe := d.store.Subscribe(store.HostsCalled, "")
	defer unsubscribe()
	// The first beat, and one that follows an order, are news to those who wait for them.
	for news := true; ctx.Err() == nil; {
		record := d.Record()
		answer, err := d.beat(ctx, record)
		switch {
		case errors.Is(err, store.ErrHostTaken):
			d.ousted <- fmt.Errorf("another hubkeeper took over as host %s while this one was cut off: give each its own HUBKEEPER_HOST_ID", record.ID)
			return
		case err != nil:
			d.log.Debug().Err(err).Msg("cannot beat") // The poll loop reports a database that is away.
		case answer.DrainOrder != nil:
			d.loop.SetDraining(*answer.DrainOrder)
			if news = true; d.load() != record.HostLoad {
				continue
			}
		case news:
			news = false
			d.store.CallHosts()
		}
		d.awaitBeat(ctx, called, record.HostLoad, answer.Alone)
	}
}

// beat also takes up the agents that other hosts have applied: an idle container must not keep a secret that was withdrawn.
func (d *Daemon) beat(ctx context.Context, record store.HostRecord) (store.BeatAnswer, error) {
	ctx, cancel := context.WithTimeout(ctx, d.settings.Lease/2)
	defer cancel()
	answer, err := d.store.Beat(ctx, d.incarnation, record.HostLoad, record.Report)
	if err != nil {
		return answer, err
	}
	return answer, d.agents.Refresh(ctx)
}

func (d *Daemon) awaitBeat(ctx context.Context, called <-chan struct{}, told store.HostLoad, alone bool) {
	due := time.After(d.settings.Lease / beatsPerLease)
	for {
		var look <-chan time.Time
		if !alone {
			look = time.After(loadLag)
		}
		select {
		case <-look:
			if d.load() == told {
				continue
			}
		case <-due:
		case <-called:
		case <-ctx.Done():
		}
		return
	}
}

func (d *Daemon) load() (load store.HostLoad) {
	load.Containers, load.Draining = d.loop.Load()
	load.Fit = d.health.Fit()
	return load
}

// Record implements api.Host.
func (d *Daemon) Record() store.HostRecord {
	report := oncall.Report{Findings: oncall.HostFindings(d.Describe()), Breakers: map[string]oncall.Finding{}, Limits: d.sweeper.Limits}
	report.OnCluster = d.settings.Runner == config.RunnerKubernetes
	for _, agent := range d.ledger.Agents() {
		if hold := agent.Hold; hold != nil && hold.Cause != spend.CauseBudget {
			report.Breakers[agent.Agent] = oncall.Held(agent.Agent, hold.Cause, hold.Detail, hold.Since, hold.Until)
		}
	}
	me := d.incarnation
	return store.HostRecord{
		ID: me.Host, Version: me.Version, Address: me.Address, MaxContainers: me.MaxContainers, HostLoad: d.load(),
		StartedAt: d.started, BeatAt: time.Now(), Report: report.Encode(),
	}
}

// Ousted gives an error if another supervisor takes this host's id. This one must then be shut down with no drain.
func (d *Daemon) Ousted() <-chan error { return d.ousted }

// probeWhenAsked lets a lever on any host try this host's keys.
func (d *Daemon) probeWhenAsked(ctx context.Context) {
	asked, unsubscribe := d.store.Subscribe(store.ProbesAsked, "")
	defer unsubscribe()
	for {
		select {
		case <-ctx.Done():
			return
		case <-asked:
			d.ledger.ProbeNow()
		}
	}
}
