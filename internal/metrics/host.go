package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"hubkeeper/hostsweep"
	"hubkeeper/internal/build"
	"hubkeeper/internal/runstate"
)

// hostCollector reads this supervisor's memory, so it works when PostgreSQL and Docker do not.
type hostCollector struct {
	Sources
	started time.Time
}

func (hostCollector) Describe(chan<- *prometheus.Desc) {}

func (c hostCollector) Collect(readings chan<- prometheus.Metric) {
	g, host := gauges(readings), c.Host()
	g.setFor("build_info", "Always 1.", prometheus.Labels{"version": build.Version}, 1)
	g.set("start_timestamp_seconds", "When this supervisor started.", timestamp(c.started))
	for _, loop := range host.Loops {
		labels := prometheus.Labels{"loop": loop.Name}
		g.setFor("loop_last_success_timestamp_seconds", "When a loop last finished a round.", labels, timestamp(loop.LastSuccess))
		g.setFor("loop_stale", "1 while a loop is overdue with its round.", labels, oneIf(loop.Stale))
	}
	for _, dependency := range host.Dependencies {
		g.setFor("dependency_up", "1 if the last probe succeeded. runner covers the engine and the image.",
			prometheus.Labels{"dependency": dependency.Name}, oneIf(dependency.Up))
	}
	g.set("slots", "How many containers this host may run.", float64(host.MaxContainers))
	g.set("slots_free", "Slots with no container. An idle container gives its slot up when it is needed.", float64(host.MaxContainers-host.Containers))
	g.set("draining", "1 while this host starts no turn.", oneIf(host.Draining))
	g.set("orphans", "Containers with no owner that the last sweep could not remove.", float64(c.Orphans()))
	g.set("transcript_cap_bytes", "The size past which a session is rotated.", float64(c.TranscriptCap))
	g.set("disk_free_bytes", "Room in the data directory. 0 if its disk cannot be asked.", float64(host.Disk.FreeBytes))
	g.set("disk_floor_bytes", "The least room that the data directory should have.", float64(host.Disk.FloorBytes))
	g.setRuns(c.Runs(), host.Limits, time.Now())
}

// phase is what a run is waiting for.
type phase string

const (
	starting phase = "starting"
	model    phase = "model"
	tool     phase = "tool"
	retrying phase = "retrying"
	idle     phase = "idle"
)

func phaseOf(run runstate.Snapshot) phase {
	switch {
	case run.Phase == runstate.Idle:
		return idle
	case run.Phase == runstate.Starting:
		return starting
	case run.Retrying.Cause != "":
		return retrying
	case len(run.Tools) > 0:
		return tool
	default:
		return model
	}
}

func (g gauges) setRuns(runs []runstate.Snapshot, limits hostsweep.Limits, now time.Time) {
	for _, p := range []phase{starting, model, tool, retrying, idle} {
		var count, quiet, used float64
		for _, run := range runs {
			if phaseOf(run) == p {
				count, quiet, used = count+1, max(quiet, age(&run.ProgressAt, now)), max(used, deadlineUsed(run, limits, now))
			}
		}
		labels := prometheus.Labels{"phase": string(p)}
		g.setFor("runs", "This host's containers, by what they are waiting for.", labels, count)
		if p != idle { // Running out of idle time is routine.
			g.setFor("progress_age_seconds", "The longest that a run has been without progress.", labels, quiet)
			g.setFor("deadline_used_ratio", "How near the nearest run is to being stopped, from 0 to 1.", labels, used)
		}
	}
}

// deadlineUsed measures against the deadline for progress and the turn limit, whichever is more used up.
func deadlineUsed(run runstate.Snapshot, limits hostsweep.Limits, now time.Time) float64 {
	deadline, _ := limits.Deadline(run)
	if !now.Before(deadline) {
		return 1
	}
	return max(age(&run.ProgressAt, now)/deadline.Sub(run.ProgressAt).Seconds(), age(&run.PhaseSince, now)/limits.Turn.Seconds())
}
