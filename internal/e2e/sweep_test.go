package e2e

import (
	"context"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/runstate"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/testdb"
)

func TestSweepSparesABackgroundTask(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, func(_ context.Context, r *scripted.Request) scripted.Reply {
		if r.Prompt == "background" && !r.AfterTool {
			return scripted.Reply{Tool: "Bash", Input: map[string]any{"command": "sleep 5; touch finished", "run_in_background": true, "timeout": 60_000}}
		}
		return scripted.Say("done")
	}, "HUBKEEPER_IDLE_CEILING=3s")
	h.Reply("ops", "background")
	asleep := awaitSleep(h, "ops")
	assert.FileExists(t, filepath.Join(asleep.Workspace, "finished"))
	assert.Equal(t, []runstate.Reason{runstate.IdleCeiling}, stopReasons(asleep))
}

func TestSweepEndsAStartThatReachesNoModel(t *testing.T) {
	t.Parallel()
	h := hubtest.New(t, scripted.Echo, "HUBKEEPER_START_DEADLINE=1s")
	wrapCLI(t, h, "exec sleep 600")
	h.Serve()
	requireFailed(t, h, h.Post("ops", "hello"), "no model request within 1s")
	assert.Equal(t, []runstate.Reason{runstate.StartDeadline, runstate.StartDeadline}, stopReasons(h.Show("ops")))
}

func TestSweepEndsATurnAtItsLimitWhateverItsProgress(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, func(context.Context, *scripted.Request) scripted.Reply {
		return scripted.Reply{Text: strings.Repeat("more ", 5000), Pace: 20 * time.Millisecond}
	}, "HUBKEEPER_TURN_LIMIT=2s", "HUBKEEPER_IDLE_CEILING=1500ms")
	requireFailed(t, h, h.Post("ops", "hello"), "the turn limit")
	assert.Equal(t, []runstate.Reason{runstate.TurnLimit}, stopReasons(h.Show("ops")))
}

func TestSweepReapsOnlyThisInstallationsOrphans(t *testing.T) {
	t.Parallel()
	neighbour, h := eitherCLI.start(t, scripted.Echo), eitherCLI.prepare(t, scripted.Echo)
	neighbour.Reply("ops", "hello")
	crashed := h.Spawn()
	h.Reply("ops", "hello")
	orphan := h.Show("ops").Runs[0].ID
	require.NoError(t, crashed.Kill())
	<-crashed.Exited
	// With no record of the run, only the sweeper can find it.
	testdb.Exec(t, h.Env["DATABASE_URL"], `DELETE FROM runs`)
	require.NotEmpty(t, containerOfRun(t, orphan))

	h.Serve()
	hubtest.Eventually(t, "the orphan to go", func() bool { return containerOfRun(t, orphan) == "" })
	neighbour.Reply("ops", "again")
	assert.Equal(t, []runstate.Reason{""}, stopReasons(neighbour.Show("ops")))
}
