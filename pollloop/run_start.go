package pollloop

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/google/uuid"

	"hubkeeper/internal/gateway"
	"hubkeeper/internal/runstate"
	"hubkeeper/internal/store"
	"hubkeeper/provider"
	"hubkeeper/runner"
)

// resumption is what a run starts on. Its zero value is a new session.
type resumption struct {
	sessionID, title string
	hasHistory       bool
}

// startRun launches the CLI. A setback leaves no run behind.
func (d *driver) startRun(ctx context.Context, on resumption) error {
	if err := d.beginRun(ctx); err != nil {
		return err
	}
	r := d.openGate(ctx, d.openRunID)
	r.hasHistory = on.hasHistory
	if err := d.launch(ctx, r, on); err != nil {
		r.gate.Close()
		d.run.Store(nil)
		stop, failure := r.startFailure(err)
		r.cancel(nil)
		if err := d.endFailedStart(ctx, r, stop); err != nil {
			return err
		}
		return failure
	}
	r.activity.starting("", true)
	d.log.Info().Str("run", r.id).Str("session", r.session.ID()).Msg("container started")
	return nil
}

// openGate makes a run known to the gateway and to the sweeper.
func (d *driver) openGate(ctx context.Context, id string) *run {
	r := &run{id: id, agent: d.agent, beats: d.tenure.newBeats()}
	r.stopAsked, r.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	r.activity = newActivity(r.id, d.lease.Name)
	r.turnID.Store(uuid.Nil)
	r.activity.state.Ceiling, r.activity.shellUntil = d.agent.Ceiling, d.shellUntil
	meter := d.opts.Ledger.Meter(d.agent.Name, d.lease, func() uuid.UUID { return r.turnID.Load().(uuid.UUID) })
	r.gate = d.opts.Gateway.Open(gateway.Run{
		Agent: d.agent, Lease: r.beats,
		Observer: &gateObserver{activity: r.activity, record: func(event store.Event) { d.record(ctx, event) }},
		Meter:    watchedMeter{meter, r.activity},
	})
	d.run.Store(r)
	return r
}

func (d *driver) launch(ctx context.Context, r *run, on resumption) (err error) {
	var watcher sync.WaitGroup
	defer watcher.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.stopAsked, cancel)()
	watcher.Go(func() { d.watchHeldStart(ctx, r) })
	options, launcher := d.cliFor(r)
	options.SessionID, options.Title, options.HomeFiles = on.sessionID, on.title, d.subject.Site.Home
	r.session, err = d.opts.Providers.Named(d.agent.Provider).Start(ctx, options, launcher)
	return err
}

// startFailure says why a launch failed, for the record and for the turn. One that met its deadline keeps the runner's word on what held it up.
func (r *run) startFailure(err error) (runstate.Stop, setback) {
	_, explained := errors.AsType[*runner.Error](err)
	switch asked := r.askedStop(); {
	case r.stopAsked.Err() == nil, explained && asked.Reason == runstate.StartDeadline:
	case asked.Reason == runstate.Operator, asked.Reason == runstate.Reconfigured, asked.Reason == runstate.GaveWay:
		return asked, lostRun{Stop: asked}
	default:
		err = fmt.Errorf("the container did not start (%s)", asked.Reason)
	}
	return runstate.Stop{Reason: runstate.StartFailed, Detail: oneLine(err.Error())}, hostFault{err}
}

// endFailedStart allows for a container that the engine started, though its answer never came.
func (d *driver) endFailedStart(ctx context.Context, r *run, stop runstate.Stop) error {
	if !r.beats.Granted() {
		return d.recordEnd(ctx, *d.subject, stop)
	}
	ctx, cancel := outlive(ctx)
	defer cancel()
	return d.recordRemoval(ctx, r, stop, d.removeRun(ctx, r))
}

// awaitReady returns once the CLI speaks its protocol. After a setback the run is gone.
func (d *driver) awaitReady(ctx context.Context, r *run) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-r.stopAsked.Done():
		return d.abandon(ctx, r, r.askedStop())
	case <-d.slot.yield:
		return d.abandon(ctx, r, d.whyGiveWay())
	case event := <-r.session.Events():
		if result, failed := event.(provider.Result); failed && result.Failure != nil {
			return d.abandon(ctx, r, runstate.Stop{Reason: runstate.Crashed, Detail: oneLine(result.Failure.Detail)})
		}
		if _, ready := event.(provider.Ready); !ready {
			return d.abandon(ctx, r, r.exitStop(ctx))
		}
		return nil
	}
}
