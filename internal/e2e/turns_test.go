package e2e

import (
	"context"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/runstate"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/store"
)

func TestTurnsTakeWaitingMessagesTogetherAndInOrder(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	h := eitherCLI.start(t, obey(release))
	first := postUntilModel(t, h, "ops", "hold on")
	assert.Equal(t, store.Busy, h.Show("ops").State)
	waiting := []string{h.Post("ops", "one"), h.Post("ops", "two"), h.Post("ops", "three")}
	close(release)
	assert.Equal(t, "You said: hold on", requireAnswered(t, h, first).Reply)
	for _, id := range waiting {
		assert.Equal(t, "You said: one\n\ntwo\n\nthree", requireAnswered(t, h, id).Reply)
	}
	assert.Len(t, h.Model.Requests(), 2)
}

func TestTurnsOfANewcomerDisplaceTheLongestIdle(t *testing.T) {
	t.Parallel()
	h := eitherCLI.start(t, scripted.Echo, "HUBKEEPER_MAX_CONTAINERS=2")
	for _, name := range []string{"recent", "stale", "recent", "newcomer"} {
		h.Reply(name, "hello")
	}
	assert.Equal(t, []runstate.Reason{runstate.GaveWay}, stopReasons(h.Show("stale")))
	assert.Equal(t, []runstate.Reason{""}, stopReasons(h.Show("recent")))
}

func TestTurnsOfAChattyConversationStarveNoOther(t *testing.T) {
	t.Parallel()
	for name, reply := range map[string]scripted.Reply{
		"warm":                  scripted.Say("chat"),
		"ending with every run": scripted.Fail(http.StatusBadRequest, "invalid_request_error", "prompt is too long: 300000 tokens > 200000 maximum"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var h *hubtest.Hub
			var quietHeard atomic.Bool
			h = hubtest.New(t, func(ctx context.Context, r *scripted.Request) scripted.Reply {
				if r.Prompt == "quiet" {
					quietHeard.Store(true)
					return scripted.Say("heard")
				}
				if !quietHeard.Load() {
					_, _ = h.API.Post(ctx, "chatty", "more", "", 0) // So that it always has mail waiting.
				}
				return reply
			}, "HUBKEEPER_MAX_CONTAINERS=1")
			h.Serve()
			postUntilModel(t, h, "chatty", "chatter")
			assert.Equal(t, "heard", h.Reply("quiet", "quiet"))
			assert.LessOrEqual(t, len(h.Show("chatty").Archives), 2, "it gave way after one turn, whose rescue and removal are two rotations")
		})
	}
}

func TestTurnsFollowAChangedSessionID(t *testing.T) {
	t.Parallel()
	h := hubtest.New(t, scripted.Echo)
	wrapCLI(t, h, `case "$*" in *--resume*) exec "$CLI" "$@" --fork-session;; esac; exec "$CLI" "$@"`)
	h.Serve()
	sessions := map[string]bool{}
	for _, text := range []string{"first-words", "second-words", "third-words"} {
		h.Reply("ops", text)
		stopped, err := h.API.Stop(t.Context(), "ops")
		require.NoError(t, err)
		assert.Equal(t, requestsHolding(h, text)[0].SessionID, stopped.Session.ID)
		sessions[stopped.Session.ID] = true
	}
	assert.Len(t, sessions, 3)
	assert.Contains(t, string(requestsHolding(h, "third-words")[0].Body), "You said: second-words")
}
