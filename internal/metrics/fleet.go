package metrics

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"hubkeeper/internal/oncall"
	"hubkeeper/internal/runstate"
	"hubkeeper/internal/store"
)

const (
	// readTimeout leaves most of Prometheus's default 10 s when the database hangs.
	readTimeout = 2 * time.Second
	// killsRemembered is how long a turn that was killed to its end stays in the count.
	killsRemembered = 15 * time.Minute
)

// fleetCollector reads the database, so every host of an installation reports the same.
type fleetCollector struct{ Sources }

func (fleetCollector) Describe(chan<- *prometheus.Desc) {}

func (c fleetCollector) Collect(readings chan<- prometheus.Metric) {
	g := gauges(readings)
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	fleet, vitals, err := c.read(ctx)
	if err == nil {
		err = c.collectChannels(ctx, g)
	}
	if err == nil {
		err = c.collectHosts(ctx, g)
	}
	if err == nil {
		err = c.collectSchedules(ctx, g)
	}
	g.set("database_read_ok", "1 if this scrape could read the database. With 0, the fleet's metrics are absent.", oneIf(err == nil))
	if err != nil {
		c.Log.Warn().Err(err).Msg("cannot read the fleet's metrics")
		return
	}
	now, stalled := time.Now(), 0.0
	for _, wait := range vitals.Waits {
		stalled = max(stalled, age(new(stalledSince(wait)), now))
	}
	g.set("oldest_unanswered_seconds", "The age of the oldest message that has not ended, whatever the reason.", age(fleet.OldestUnanswered, now))
	g.set("oldest_stalled_seconds", "The longest that an unpaused conversation with mail has been without progress.", stalled)
	g.set("oldest_paused_seconds", "The longest that a paused conversation has had mail waiting.", age(vitals.PausedWaiting, now))
	g.set("unanswered_messages", "Messages that have not ended.", float64(fleet.Unanswered))
	g.set("conversations", "Conversations, awake or asleep.", float64(fleet.Conversations))
	g.set("turns_killed_twice", "Turns that have lost two containers or more, and are open or failed in the last 15 minutes.", float64(vitals.KilledTwice))
	g.set("transcript_max_bytes", "The largest live transcript, as measured at each wake and stop.", float64(vitals.LargestTranscript))
	g.set("archives_failing", "Generations whose originals could not be compressed yet.", float64(fleet.FailedArchives))
	if vitals.LastMessage != nil {
		g.set("last_message_timestamp_seconds", "When a message was last accepted. Absent before the first.", timestamp(*vitals.LastMessage))
	}
}

func (c fleetCollector) collectHosts(ctx context.Context, g gauges) error {
	records, err := c.Store.Hosts(ctx)
	if err != nil {
		return err
	}
	hosts := oncall.MembersOf(records).Current(time.Now())
	for _, state := range oncall.HostStates() {
		g.setFor("hosts", "Supervisors that run, or were lost within the hour.", prometheus.Labels{"state": string(state)}, float64(len(hosts.In(state))))
	}
	return nil
}

func (c fleetCollector) collectSchedules(ctx context.Context, g gauges) error {
	halted, err := c.Store.HaltedSchedules(ctx, "")
	if err == nil {
		g.set("schedules_halted", "Schedules that have paused themselves, and that no operator has resumed, paused or removed.", float64(halted.Count))
	}
	return err
}

func (c fleetCollector) read(ctx context.Context) (store.Fleet, store.Vitals, error) {
	fleet, err := c.Store.Fleet(ctx)
	if err != nil {
		return fleet, store.Vitals{}, err
	}
	vitals, err := c.Store.Vitals(ctx, killsRemembered)
	return fleet, vitals, err
}

// stalledSince is a conversation's last progress, or the end of the time that its tool has asked for.
// A start or a new try is no progress: a hub that fails every minute is as silent as one that hangs.
func stalledSince(wait store.Wait) time.Time {
	since, run := wait.Since, wait.Run
	if run.Phase != runstate.Working {
		return since
	}
	if run.ProgressAt.After(run.PhaseSince) && run.ProgressAt.After(since) {
		since = run.ProgressAt
	}
	for _, call := range run.Tools {
		if until := call.Since.Add(call.Timeout); until.After(since) {
			since = until
		}
	}
	return since
}
