package e2e

import (
	"bytes"
	"context"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/runstate"
	"hubkeeper/internal/scripted"
)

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
	h := eitherCLI.prepare(t, obey(nil))
	engine := h.RelayDocker()
	h.Serve()
	running := postUntilTool(t, h, "running")
	lost := h.Show("running").Runs[0].ID
	engine.Cut()
	asleep := h.Post("asleep", "hello")
	assert.Contains(t, awaitNotice(t, h, asleep), "Docker")
	assert.Contains(t, awaitNotice(t, h, running), "keeps trying")
	hubtest.Eventually(t, "the shim to end the run", func() bool { return containerOfRun(t, lost, "running") == "" })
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
