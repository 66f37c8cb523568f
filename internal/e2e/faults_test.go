package e2e

import (
	"bytes"
	"context"
	"net/http"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/runstate"
	"hubkeeper/internal/scripted"
)

func TestFaultsInMidTurn(t *testing.T) {
	t.Parallel()
	var hung atomic.Bool
	h := hubtest.Start(t, func(ctx context.Context, r *scripted.Request) scripted.Reply {
		// A prompt that the CLI had not saved yet comes again.
		if r.Prompt == "hang once" && hung.Swap(true) {
			return scripted.Say(carriedOn)
		}
		return obey(nil)(ctx, r)
	})
	killAndExpect := func(t *testing.T, name, id, prompt string) {
		t.Helper()
		testEngine(t, "kill", containerOfRun(t, h.Show(name).Runs[0].ID))
		killed := time.Now()
		assert.Equal(t, carriedOn, requireAnswered(t, h, id).Reply)
		t.Log("answered after", time.Since(killed))
		requests := requestsHolding(h, prompt)
		assert.Equal(t, 1, bytes.Count(requests[len(requests)-1].Body, []byte(prompt)))
		assert.Equal(t, []runstate.Reason{runstate.Crashed, ""}, stopReasons(h.Show(name)))
	}

	t.Run("killed in a tool", func(t *testing.T) {
		id := postUntilTool(t, h, "tool")
		hubtest.Eventually(t, "the CLI to save the call", func() bool {
			saved, _ := os.ReadFile(h.Show("tool").Session.Transcript) // It may not exist yet.
			return bytes.Contains(saved, []byte(`"tool_use"`))
		})
		killAndExpect(t, "tool", id, toolPrompt)
	})
	t.Run("killed in the model call of a follow-up", func(t *testing.T) {
		h.Reply("model", "hello")
		killAndExpect(t, "model", postUntilModel(t, h, "model", "hang once"), "hang once")
	})
	t.Run("stopped by an operator", func(t *testing.T) {
		id := postUntilModel(t, h, "model", "hang for good")
		stopped, err := h.API.Stop(t.Context(), "model")
		require.NoError(t, err)
		assert.Empty(t, containerOfRun(t, stopped.Runs[0].ID))
		assert.Equal(t, runstate.Operator, stopped.Runs[0].StopReason)
		requireFailed(t, h, id, "an operator stopped the agent")
	})
}

func TestFaultsThatRepeatEndInANotice(t *testing.T) {
	t.Parallel()
	h := hubtest.New(t, scripted.Echo)
	wrapCLI(t, h, `echo "broken install" >&2; exit 3`)
	h.Serve()
	requireFailed(t, h, h.Post("ops", "hello"), "crashed on all 5 attempts: the CLI exited with status 3: broken install")
	assert.Equal(t, slices.Repeat([]runstate.Reason{runstate.Crashed}, 5), stopReasons(h.Show("ops")))
}

func assertNothingSpent(t *testing.T, h *hubtest.Hub) {
	t.Helper()
	assert.Zero(t, hubValue[int](t, h.Env["DATABASE_URL"], `SELECT sum(crashes + stalls) FROM turns`), "attempts")
	assert.Zero(t, hubValue[int](t, h.Env["DATABASE_URL"], `SELECT count(*) FROM rotations`), "rotations")
}

func TestFaultsOfTheModelAreWaitedOut(t *testing.T) {
	t.Parallel()
	var recovered atomic.Bool
	h := hubtest.Start(t, func(_ context.Context, r *scripted.Request) scripted.Reply {
		switch {
		case bytes.Contains(r.Body, []byte("never-paid")), !recovered.Load() && bytes.Contains(r.Body, []byte("soon-paid")):
			return scripted.Fail(http.StatusBadRequest, "invalid_request_error", "Your credit balance is too low")
		case !recovered.Load():
			return scripted.Fail(http.StatusServiceUnavailable, "api_error", "down")
		}
		return scripted.Say("back")
	}, "HUBKEEPER_OUTAGE_LIMIT=5s")
	lasting, down := h.Post("lasting", "never-paid"), h.Post("down", "hello")
	assert.Contains(t, awaitNotice(t, h, down), "the model API is unavailable")
	passing := h.Post("passing", "soon-paid")
	assert.Contains(t, awaitNotice(t, h, passing), "billing")
	recovered.Store(true)
	assert.Equal(t, "back", requireAnswered(t, h, passing).Reply)
	assert.Equal(t, "back", requireAnswered(t, h, down).Reply)
	requireFailed(t, h, lasting, "gave up after 5s: the model API reports a billing or quota problem")
	assertNothingSpent(t, h)
}

func TestFaultsOfTheEngineAreWaitedOut(t *testing.T) {
	t.Parallel()
	h := hubtest.New(t, obey(nil))
	engine := h.RelayDocker()
	h.Serve()
	running := postUntilTool(t, h, "running")
	lost := h.Show("running").Runs[0].ID
	engine.Cut()
	asleep := h.Post("asleep", "hello")
	assert.Contains(t, awaitNotice(t, h, asleep), "Docker")
	assert.Contains(t, awaitNotice(t, h, running), "keeps trying")
	hubtest.Eventually(t, "the shim to end the run", func() bool { return containerOfRun(t, lost, "--filter", "status=running") == "" })
	engine.Heal()
	assert.Equal(t, "You said: hello", requireAnswered(t, h, asleep).Reply)
	assert.Equal(t, carriedOn, requireAnswered(t, h, running).Reply)
	assert.Empty(t, containerOfRun(t, lost))
	assertNothingSpent(t, h)
}

func TestFaultsOfTheEngineAreGivenUpOnAtTheLimit(t *testing.T) {
	t.Parallel()
	h := hubtest.New(t, scripted.Echo, "HUBKEEPER_OUTAGE_LIMIT=500ms")
	engine := h.RelayDocker()
	h.Serve()
	engine.Cut()
	requireFailed(t, h, h.Post("ops", "hello"), "gave up after 500ms: the agent cannot be started: no Docker engine answers")
	assertNothingSpent(t, h)
}

func TestFaultsOfTheDatabaseStopAgentsAndRepeatNothing(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	h := hubtest.New(t, obey(release), "HUBKEEPER_LEASE=4s")
	database := h.RelayPostgres()
	h.Serve()
	finished := postUntilModel(t, h, "finished", "hold the answer")
	unfinished := postUntilTool(t, h, "unfinished")
	runs := []string{h.Show("finished").Runs[0].ID, h.Show("unfinished").Runs[0].ID}
	database.Cut()
	close(release)
	for _, run := range runs {
		hubtest.Eventually(t, "the agent to be stopped", func() bool { return containerOfRun(t, run) == "" })
	}
	database.Heal()
	assert.Equal(t, carriedOn, requireAnswered(t, h, unfinished).Reply)
	assert.Equal(t, "You said: hold the answer", requireAnswered(t, h, finished).Reply)
	assert.Len(t, requestsHolding(h, "hold the answer"), 1)
	assert.Len(t, h.Show("finished").Runs, 1)
	assertNothingSpent(t, h)
}
