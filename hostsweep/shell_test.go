package hostsweep

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"hubkeeper/internal/runstate"
)

func TestShellSparesAnIdleRunButNotASilentTurn(t *testing.T) {
	now, limits := time.Now(), Limits{Ceiling: time.Minute, Turn: time.Hour}
	for phase, want := range map[runstate.Phase]time.Duration{runstate.Idle: runstate.ShellGrace, runstate.Working: time.Minute} {
		deadline, _ := limits.Deadline(runstate.Snapshot{Phase: phase, PhaseSince: now, ProgressAt: now, ShellUntil: now.Add(runstate.ShellGrace)})
		assert.Equal(t, want, deadline.Sub(now), phase)
	}
}
