package hostsweep

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"hubkeeper/internal/runstate"
)

func TestDeadline(t *testing.T) {
	limits := Limits{Ceiling: 30 * time.Minute, Start: time.Minute, Turn: 4 * time.Hour}
	began, tasks := time.Now(), []string{"build"}
	tool := func(timeout time.Duration) []runstate.Tool {
		return []runstate.Tool{{Name: "Bash", Since: began, Timeout: timeout}}
	}
	const starting, working, idle = runstate.Starting, runstate.Working, runstate.Idle
	for name, c := range map[string]struct {
		run      runstate.Snapshot
		progress time.Duration
		after    time.Duration
		reason   runstate.Reason
		detail   string
	}{
		"the clock starts at the spawn":    {runstate.Snapshot{Phase: starting}, time.Second, time.Minute, runstate.StartDeadline, "1m0s"},
		"idle":                             {runstate.Snapshot{Phase: idle}, 0, 30 * time.Minute, runstate.IdleCeiling, "idle"},
		"idle with a background task":      {runstate.Snapshot{Phase: idle, Background: tasks}, 0, 4 * time.Hour, runstate.IdleCeiling, "background"},
		"idle and kept warm":               {runstate.Snapshot{Phase: idle, KeptWarm: true}, 0, never, runstate.IdleCeiling, "warm"},
		"warmth spares no task":            {runstate.Snapshot{Phase: idle, KeptWarm: true, Background: tasks}, 0, 4 * time.Hour, runstate.IdleCeiling, "background"},
		"warmth spares no turn":            {runstate.Snapshot{Phase: working, KeptWarm: true}, 0, 30 * time.Minute, runstate.Silent, "no model output"},
		"output is progress":               {runstate.Snapshot{Phase: working}, time.Hour, 90 * time.Minute, runstate.Silent, "no model output"},
		"a rate limit is waited for":       {runstate.Snapshot{Phase: working, RetryAt: began.Add(time.Hour)}, 0, 90 * time.Minute, runstate.Silent, "1h30m"},
		"a wedged tool is named":           {runstate.Snapshot{Phase: working, Tools: tool(0)}, 0, 30 * time.Minute, runstate.Silent, "Bash"},
		"a short timeout shortens nothing": {runstate.Snapshot{Phase: working, Tools: tool(time.Second)}, 0, 30 * time.Minute, runstate.Silent, "Bash"},
		"a declared timeout is spared":     {runstate.Snapshot{Phase: working, Tools: tool(time.Hour)}, 0, time.Hour + toolSlack, runstate.Silent, "Bash"},
		"a declared timeout is capped":     {runstate.Snapshot{Phase: working, Tools: tool(24 * time.Hour)}, 0, 4 * time.Hour, runstate.TurnLimit, "4h"},
		"a tool waits for a task":          {runstate.Snapshot{Phase: working, Tools: tool(0), Background: tasks}, 0, 4 * time.Hour, runstate.TurnLimit, "4h"},
		"a task excuses no silent model":   {runstate.Snapshot{Phase: working, Background: tasks}, 0, 30 * time.Minute, runstate.Silent, "no model output"},
		"progress never lifts the limit":   {runstate.Snapshot{Phase: working}, 239 * time.Minute, 4 * time.Hour, runstate.TurnLimit, "4h"},
	} {
		t.Run(name, func(t *testing.T) {
			c.run.PhaseSince, c.run.ProgressAt = began, began.Add(c.progress)
			deadline, stop := limits.Deadline(c.run)
			assert.Equal(t, c.after, deadline.Sub(began))
			assert.Equal(t, c.reason, stop.Reason)
			assert.Contains(t, stop.Detail, c.detail)
		})
	}
}

func TestATurnGetsItsCeilingAndNeverMoreThanItsLimit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		span := func(label string) time.Duration {
			return time.Duration(rapid.Int64Range(1, int64(48*time.Hour)).Draw(t, label))
		}
		limits, began := Limits{Ceiling: span("ceiling"), Turn: span("turn")}, time.Now()
		progress := span("progress")
		deadline, _ := limits.Deadline(runstate.Snapshot{
			Phase: runstate.Working, PhaseSince: began, ProgressAt: began.Add(progress), RetryAt: began.Add(span("retry")),
			Tools: []runstate.Tool{{Since: began, Timeout: span("timeout")}},
		})
		require.LessOrEqual(t, deadline.Sub(began), limits.Turn)
		require.GreaterOrEqual(t, deadline.Sub(began), min(limits.Turn, progress+limits.Ceiling))
	})
}
