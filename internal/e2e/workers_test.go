package e2e

import (
	"context"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/testdb"
)

// hasHeard reports whether some prompt that the model was sent holds text.
func hasHeard(hub *hubtest.Hub, text string) bool {
	for _, request := range hub.Model.Requests() {
		if strings.Contains(request.Prompt, text) {
			return true
		}
	}
	return false
}

func TestAHubWithFiveWorkersFinishesWithTwoSlots(t *testing.T) {
	t.Parallel()
	var started atomic.Int64
	hub := eitherCLI.start(t, func(_ context.Context, r *scripted.Request) scripted.Reply {
		if _, task, isTask := strings.Cut(r.Prompt, "Do part "); isTask {
			return scripted.Say("Part " + task[:1] + " is done.")
		}
		if r.Prompt == "Share it out." && !r.ToolFailed && started.Add(1) <= 5 {
			return scripted.Call("start_worker", `{"agent":"hand","task":"Do part `+strconv.FormatInt(started.Load(), 10)+`."}`)
		}
		return scripted.Say("Noted. " + r.ToolResult)
	}, "HUBKEEPER_MAX_CONTAINERS=2")
	hub.Apply("agents: {lead: {workers: [hand]}, hand: {}}")
	require.Contains(t, hub.ReplyAs("lead", "ops", "Share it out."), "Started ops.w-")
	for part := 1; part <= 5; part++ {
		result := "Part " + strconv.Itoa(part) + " is done."
		hubtest.Eventually(t, result, func() bool { return hasHeard(hub, result) })
	}
	hub.Reply("ops", "Anything else?")
	assert.Equal(t, 5, strings.Count(hub.RequestFor("Anything else?"), " is done."), "each result came once")
	assert.NotContains(t, hub.Log.String(), "lending a slot")
}

func TestHubsThatWaitInTheirTurnsCannotStarveTheirWorkers(t *testing.T) {
	t.Parallel()
	var starting, waiting atomic.Int64
	bothStarting, bothDone := make(chan struct{}), make(chan struct{})
	hub := eitherCLI.start(t, func(ctx context.Context, r *scripted.Request) scripted.Reply {
		await := func(event chan struct{}, reply scripted.Reply) scripted.Reply {
			select {
			case <-event:
			case <-ctx.Done():
			}
			return reply
		}
		switch {
		case r.Prompt != "Share it out, and wait.":
			return scripted.Say("Done.")
		case r.AfterTool:
			waiting.Add(1)
			return await(bothDone, scripted.Say("I waited."))
		case starting.Add(1) == 2:
			close(bothStarting)
		}
		return await(bothStarting, scripted.Call("start_worker", `{"agent":"hand","task":"A task."}`))
	}, "HUBKEEPER_MAX_CONTAINERS=2")
	hub.Apply("agents: {default: {workers: [hand]}, hand: {}}")
	asked := []string{hub.Post("east", "Share it out, and wait."), hub.Post("west", "Share it out, and wait.")}
	hubtest.Eventually(t, "both hubs to wait", func() bool { return waiting.Load() == 2 })
	testdb.Exec(t, hub.Env["DATABASE_URL"], `WITH e AS (UPDATE errands SET created_at = created_at - interval '10 seconds')
		UPDATE turns SET started_at = started_at - interval '10 seconds'`)
	for _, name := range []string{"east", "west"} {
		hubtest.Eventually(t, "the result for "+name, func() bool {
			why, err := hub.API.Why(t.Context(), name)
			require.NoError(t, err)
			return why.Unanswered == 2
		})
	}
	hubtest.Eventually(t, "the lent slot to come back", func() bool {
		status, err := hub.API.Status(t.Context())
		require.NoError(t, err)
		return status.Host.Containers == 2
	})
	close(bothDone)
	for _, id := range asked {
		assert.Equal(t, "I waited.", hub.Ending(id).Reply)
	}
}
