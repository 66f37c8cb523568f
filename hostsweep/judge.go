package hostsweep

import (
	"cmp"
	"fmt"
	"time"

	"hubkeeper/internal/runstate"
)

// toolSlack lets the CLI act on a tool's timeout itself before the sweeper does.
const toolSlack = 10 * time.Second

// never is a deadline that no run lives to see.
const never = 100 * 365 * 24 * time.Hour

// Limits are the times after which a run is stopped.
type Limits struct {
	// Ceiling is the longest time without progress, in a turn or between turns.
	Ceiling time.Duration
	Start   time.Duration
	Turn    time.Duration
}

// Deadline returns when a run will be stopped if nothing more happens, and why.
func (l Limits) Deadline(run runstate.Snapshot) (time.Time, runstate.Stop) {
	l.Ceiling = cmp.Or(run.Ceiling, l.Ceiling)
	switch run.Phase {
	case runstate.Starting:
		return run.PhaseSince.Add(l.Start), stop(runstate.StartDeadline, "no model request within %s of the start", l.Start)
	case runstate.Idle:
		until, why := l.idleUntil(run)
		if run.ShellUntil.After(until) {
			return run.ShellUntil, stop(runstate.IdleCeiling, "idle, with no input to its shell for %s", runstate.ShellGrace)
		}
		return until, why
	default:
		quietUntil, turnEnd := l.quietUntil(run), run.PhaseSince.Add(l.Turn)
		waitsOnBackground := len(run.Tools) > 0 && len(run.Background) > 0
		if waitsOnBackground || !quietUntil.Before(turnEnd) {
			return turnEnd, stop(runstate.TurnLimit, "the turn ran for %s", l.Turn)
		}
		quiet := quietUntil.Sub(run.ProgressAt).Round(100 * time.Millisecond)
		if len(run.Tools) > 0 {
			return quietUntil, stop(runstate.Silent, "the tool %s gave no result for %s", run.Tools[0].Name, quiet)
		}
		return quietUntil, stop(runstate.Silent, "no model output for %s", quiet)
	}
}

func (l Limits) idleUntil(run runstate.Snapshot) (time.Time, runstate.Stop) {
	// Background tasks give no sign of life, so only the turn limit bounds them.
	if len(run.Background) > 0 {
		return run.ProgressAt.Add(max(l.Turn, l.Ceiling)), stop(runstate.IdleCeiling, "only background tasks for %s", max(l.Turn, l.Ceiling))
	}
	if run.KeptWarm {
		return run.ProgressAt.Add(never), stop(runstate.IdleCeiling, "kept warm")
	}
	return l.quietUntil(run), stop(runstate.IdleCeiling, "idle for %s", l.Ceiling)
}

// quietUntil is the ceiling, stretched by the waits that the CLI has declared.
func (l Limits) quietUntil(run runstate.Snapshot) time.Time {
	until := later(run.ProgressAt, run.RetryAt).Add(l.Ceiling)
	for _, tool := range run.Tools {
		if tool.Timeout > 0 {
			until = later(until, tool.Since.Add(min(tool.Timeout, l.Turn)+toolSlack))
		}
	}
	return until
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func stop(reason runstate.Reason, format string, args ...any) runstate.Stop {
	return runstate.Stop{Reason: reason, Detail: fmt.Sprintf(format, args...)}
}
