package e2e

import (
	"bytes"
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

func TestSweepStopsTheQuietAndSparesDeclaredWaits(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, func(ctx context.Context, r *scripted.Request) scripted.Reply {
		switch {
		case bytes.Contains(r.Body, []byte("say-nothing")):
			<-ctx.Done()
		case r.AfterTool:
			return scripted.Say(r.ToolResult)
		case r.Prompt == "long tool":
			return scripted.Reply{Tool: "Bash", Input: map[string]any{"command": "sleep 5; echo slept", "timeout": 60_000}}
		case r.Prompt == "background":
			return scripted.Reply{Tool: "Bash", Input: map[string]any{"command": "sleep 5; touch finished", "run_in_background": true}}
		}
		return scripted.Say("done")
	}, "HUBKEEPER_IDLE_CEILING=3s")
	silent, tool, background := h.Post("silent", "say-nothing"), h.Post("tool", "long tool"), h.Post("background", "background")

	assert.Equal(t, "slept", requireAnswered(t, h, tool).Reply)
	asleep := awaitSleep(h, "tool")
	assert.Equal(t, []runstate.Reason{runstate.IdleCeiling}, stopReasons(asleep))
	assert.Empty(t, containerOfRun(t, asleep.Runs[0].ID))

	requireAnswered(t, h, background)
	asleep = awaitSleep(h, "background")
	assert.FileExists(t, filepath.Join(asleep.Workspace, "finished"))
	assert.Equal(t, []runstate.Reason{runstate.IdleCeiling}, stopReasons(asleep))

	assert.Contains(t, requireFailed(t, h, silent, "stopped twice for making no progress").Notice, "trying once more")
	assert.Equal(t, []runstate.Reason{runstate.Silent, runstate.Silent}, stopReasons(h.Show("silent")))
	assert.Empty(t, h.Show("silent").Archives, "the model was reached, so the session is not at fault")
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
	neighbour, h := hubtest.Start(t, scripted.Echo), hubtest.New(t, scripted.Echo)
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
