package metrics

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"hubkeeper/internal/runstate"
	"hubkeeper/internal/store"
	"hubkeeper/provider"
	"hubkeeper/runner"
)

// other stands for any value that is not on a label's list.
const other = "other"

// counters count the events that this process commits.
type counters map[store.EventKind]func(reason string)

func (c counters) count(event store.Event) {
	if add, counted := c[event.Kind]; counted {
		add(event.Reason)
	}
}

func newCounters(registry prometheus.Registerer) counters {
	total := func(name, help string) func(string) {
		counter := prometheus.NewCounter(prometheus.CounterOpts{Name: prefix + name, Help: help})
		registry.MustRegister(counter)
		return func(string) { counter.Inc() }
	}
	// Each series starts at zero, or increase() would miss its first step.
	totalBy := func(name, help, label string, values []string) func(string) {
		vector := prometheus.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, []string{label})
		registry.MustRegister(vector)
		for _, value := range append(values, other) {
			vector.WithLabelValues(value)
		}
		return func(value string) {
			if !slices.Contains(values, value) {
				value = other
			}
			vector.WithLabelValues(value).Inc()
		}
	}
	stops := texts(runstate.IdleCeiling, runstate.Silent, runstate.StartDeadline, runstate.TurnLimit, runstate.GaveWay, runstate.Rotation,
		runstate.Operator, runstate.Reconfigured, runstate.Shutdown, runstate.StartFailed, runstate.Crashed, runstate.OutOfMemory, runstate.LeaseLost, runstate.Orphaned,
		runstate.Evicted, runstate.NoStorage, runstate.Maintenance)
	causes := slices.Concat(stops,
		texts(runstate.DiskFull, runstate.HostFault, runstate.RescuesSpent, runstate.Cancelled, runstate.BudgetSpent, runstate.CheckFailed),
		texts(runner.EngineDown, runner.ImageMissing, runner.ShimUnusable, runner.StartRefused, runner.Unschedulable, runner.OverQuota, runner.NetworkOpen),
		texts(provider.KeyRefused, provider.Billing, provider.RateLimited, provider.Unavailable, provider.Poisoned,
			provider.SessionMissing, provider.SessionHeld, provider.Interrupted, provider.Refused, provider.Declined, provider.Rejected))
	rotations := texts(store.ReasonSize, store.ReasonAge, store.ReasonManual, store.ReasonImport, store.ReasonRestore, store.ReasonCLI,
		store.ReasonMissing, store.ReasonPoisoned, store.ReasonSlow, store.ReasonFresh, store.ReasonProvider, store.ReasonLost)
	return counters{
		store.EventWake:     total("wakes_total", "Container starts that were tried."),
		store.EventStop:     totalBy("stops_total", "Containers that ended. idle, gave_way and rotation are routine.", "reason", stops),
		store.EventTurn:     totalBy("turns_total", "Turns that ended.", "outcome", texts(store.Answered, "empty", store.Failed)),
		store.EventSetback:  totalBy("setbacks_total", "Times that a turn was held up or failed, failed starts included.", "cause", causes),
		store.EventRotation: totalBy("rotations_total", "Sessions that were rotated. missing, poisoned and slow are rescues.", "reason", rotations),
		store.EventRotationFailed: totalBy("rotation_failures_total", "Rotations that failed. archive is the later step of compressing the original.",
			"reason", append(slices.Clone(rotations), "archive")),
		store.EventEgressRefused: total("egress_refusals_total", "Refused connections that were put on the timeline."),
		store.EventLever:         total("levers_total", "Levers that operators pulled."),
	}
}

func texts[T ~string](values ...T) (plain []string) {
	for _, value := range values {
		plain = append(plain, string(value))
	}
	return plain
}
