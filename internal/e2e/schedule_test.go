package e2e

import (
	"context"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/api"
	"hubkeeper/internal/envelope"
	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/store"
	"hubkeeper/internal/testdb"
)

// runSchedule runs one by hand, to its end.
func runSchedule(t *testing.T, h *hubtest.Hub, name string) api.ScheduleRun {
	t.Helper()
	run, err := h.API.RunSchedule(t.Context(), name)
	require.NoError(t, err)
	h.Ending(run.MessageID)
	history, err := h.API.Schedule(t.Context(), name)
	require.NoError(t, err)
	return history.Runs[0]
}

func awaitScheduledPost(t *testing.T, h *hubtest.Hub, name, text string) {
	t.Helper()
	st := testdb.Open(t, h.Env["DATABASE_URL"])
	conversation, err := st.Conversation(t.Context(), name)
	require.NoError(t, err)
	hubtest.Eventually(t, "the post "+text, func() bool {
		posts, err := st.Posts(t.Context(), conversation.ID, math.MaxInt64, 100)
		require.NoError(t, err)
		return slices.ContainsFunc(posts, func(p store.Post) bool { return strings.Contains(p.Text, text) })
	})
}

func TestAnAgentSchedulesItsOwnReminderAndGetsIt(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, func(ctx context.Context, r *scripted.Request) scripted.Reply {
		switch {
		case r.AfterTool:
			return scripted.Say(r.ToolResult)
		case r.Prompt == "remind me":
			return scripted.Reply{Tool: "mcp__hubkeeper__create_schedule", Input: map[string]any{"when": "in 1s", "text": "water the fern"}}
		default:
			return scripted.Echo(ctx, r)
		}
	})
	require.Contains(t, h.Reply("ops", "remind me"), "Set ops.own-")
	awaitScheduledPost(t, h, "ops", "water the fern")
	assert.Regexp(t, `ops.own-\w+ +ops .* done +- +answered`, h.OK("schedule", "ls"))
}

func TestAConversationThatAScheduleKeepsWarmStillRotates(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, func(context.Context, *scripted.Request) scripted.Reply {
		return scripted.Say(strings.Repeat("all is well ", 40_000))
	}, "CLAUDE_TRANSCRIPT_ROTATE_BYTES=1048576")
	h.OK("schedule", "add", "pulse", "ops", "@every 1s", "report")
	rotated := h.Until("ops", func(c api.Conversation) bool { return len(c.Archives) > 0 })
	assert.Equal(t, store.ReasonSize, rotated.Archives[0].Reason)
}

func TestACheckDecidesWhetherTheModelIsWoken(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, func(context.Context, *scripted.Request) scripted.Reply { return scripted.Say(envelope.NothingToSay) })
	h.OK("schedule", "add", "watch", "ops", "@yearly", "read the news", "--check", "test -e news && cat news")
	h.OK("schedule", "add", "broken", "ops", "@yearly", "never", "--check", "echo no such feed >&2; exit 7")
	h.OK("schedule", "add", "slow", "ops", "@yearly", "never", "--check", "sleep 600", "--check-timeout", "1s")

	assert.Equal(t, store.RunNotNeeded, runSchedule(t, h, "watch").Outcome)
	assert.Equal(t, "the schedule's check exited with status 7: no such feed", runSchedule(t, h, "broken").Detail)
	assert.Equal(t, "the schedule's check did not end within 1s", runSchedule(t, h, "slow").Detail)
	require.Empty(t, h.Model.Requests())
	cookie := consoleCookie(t, h, hubtest.Token)
	holds(t, "the list", askConsole(t, h, "/console/schedules", nil, "Cookie", cookie).body, "/console/schedules/watch", "not_needed")
	holds(t, "the page", askConsole(t, h, "/console/schedules/broken", nil, "Cookie", cookie).body, "no such feed", "&gt;&amp;2")

	h.Sleep("ops")
	require.NoError(t, os.WriteFile(filepath.Join(h.Show("ops").Workspace, "news"), []byte("the disk is filling"), 0o644))
	run := runSchedule(t, h, "watch")
	assert.Equal(t, store.RunSilent, run.Outcome)
	holds(t, "the prompt", h.Model.Requests()[0].Prompt, "read the news", "```\nthe disk is filling\n```")
	assert.Empty(t, h.Show("ops").Archives, "a session that heard nothing is not missing")
	hubtest.Eventually(t, "the run's cost", func() bool {
		history, err := h.API.Schedule(t.Context(), "watch")
		require.NoError(t, err)
		return history.Runs[0].CostUSD > 0
	})
}

func TestAFreshScheduleSharesTheWorkspaceAndNoHistory(t *testing.T) {
	t.Parallel()
	h := eitherCLI.start(t, func(_ context.Context, r *scripted.Request) scripted.Reply {
		if r.AfterTool {
			return scripted.Say("tally-" + r.ToolResult)
		}
		return scripted.Bash("echo x >> tally; wc -l < tally")
	})
	h.OK("schedule", "add", "count", "ops", "@yearly", "count", "--fresh")
	for _, want := range []string{"tally-1", "tally-2"} {
		require.Equal(t, store.RunAnswered, runSchedule(t, h, "count").Outcome)
		awaitScheduledPost(t, h, "ops", want)
	}
	for _, request := range h.Model.Requests() {
		assert.NotContains(t, string(request.Body), "tally-1")
	}
	assert.Empty(t, h.Show("ops").Session.ID)

	history, err := h.API.Schedule(t.Context(), "count")
	require.NoError(t, err)
	h.OK("rm", history.Schedule.RunsIn, "--purge", "--yes")
	assert.Equal(t, "x\nx\n", hubtest.ReadFile(t, filepath.Join(h.Show("ops").Workspace, "tally")))
	assert.Contains(t, h.Run("", "schedule", "show", "count").Stderr, "no schedule is named")
}

func TestARetriedRunKeepsItsCheckAndItsReplyGoesToItsDestination(t *testing.T) {
	t.Parallel()
	h := eitherCLI.start(t, func(_ context.Context, r *scripted.Request) scripted.Reply {
		if strings.Contains(r.Prompt, "the disk is filling") {
			return scripted.Say("Buy a disk.")
		}
		return scripted.Say("The desk has noted it.")
	})
	add := []string{"schedule", "add", "watch", "ops", "@yearly", "read the news", "--to", "desk", "--check", "cat news || exit 2"}
	assert.Contains(t, h.Run("", add...).Stderr, `no conversation is named "desk"`)
	h.Reply("desk", "Hello.")
	h.OK(add...)
	failed := runSchedule(t, h, "watch")
	require.Equal(t, store.RunFailed, failed.Outcome)
	assert.Contains(t, h.OK("why", "ops"), "hubkeeper shell ops")
	hubtest.Eventually(t, "the desk to hear of the failure", func() bool { return hasHeard(h, "a turn of ops failed, in a scheduled run") })

	require.NoError(t, os.WriteFile(filepath.Join(h.Show("ops").Workspace, "news"), []byte("the disk is filling"), 0o644))
	assert.Contains(t, twice(h, "retry", failed.MessageID), "sent again as")
	hubtest.Eventually(t, "the desk to hear the reply", func() bool {
		return hasHeard(h, "[hubkeeper: answer from the agent of ops, in a scheduled run]\n```\nBuy a disk.\n```")
	})
	awaitScheduledPost(t, h, "desk", "The desk has noted it.")
	history, err := h.API.Schedule(t.Context(), "watch")
	require.NoError(t, err)
	require.Len(t, history.Runs, 2)
	assert.Equal(t, store.RunAnswered, history.Runs[0].Outcome)
}

func TestAFreshRunHearsItsWorkerInTheSessionThatAsked(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, func(_ context.Context, r *scripted.Request) scripted.Reply {
		switch {
		case r.AfterTool:
			return scripted.Say(envelope.NothingToSay)
		case strings.Contains(r.Prompt, "Share it out."):
			return scripted.Call("start_worker", `{"agent":"hand","task":"Count the sheep."}`)
		case strings.Contains(r.Prompt, "Count the sheep."):
			return scripted.Say("Twelve.")
		default:
			return scripted.Say("There are twelve.")
		}
	})
	h.Apply("agents: {default: {workers: [hand]}, hand: {}}")
	h.OK("schedule", "add", "flock", "ops", "@yearly", "Share it out.", "--fresh")
	runSchedule(t, h, "flock")
	awaitScheduledPost(t, h, "ops", "There are twelve.")
	assert.Contains(t, string(requestsHolding(h, "Twelve.")[0].Body), "Count the sheep.")
	history, err := h.API.Schedule(t.Context(), "flock")
	require.NoError(t, err)
	side := h.Until(history.Schedule.RunsIn, func(c api.Conversation) bool { return len(c.Archives) > 0 })
	assert.Equal(t, store.ReasonFresh, side.Archives[0].Reason)
}

func TestScheduleNextNeedsNoDaemon(t *testing.T) {
	t.Parallel()
	h := hubtest.New(t, scripted.Echo)
	assert.Equal(t, []string{"2027-03-14T03:00:00-04:00", "2027-03-15T02:30:00-04:00"},
		strings.Fields(h.OK("schedule", "next", "30 2 * * *", "--tz", "America/New_York", "--from", "2027-03-13T12:00:00Z", "--count", "2")))
	assert.Contains(t, h.Run("", "schedule", "next", "0 0 30 2 *").Stderr, "never comes")
}

func TestAScheduleThatPausedItselfShowsUntilAnOperatorActs(t *testing.T) {
	t.Parallel()
	h := hubtest.NewOnStandIn(t)
	h.Serve()
	h.OK("schedule", "add", "nightly", "ops", "@yearly", "Look.")
	st := testdb.Open(t, h.Env["DATABASE_URL"])
	nightly, err := st.Schedule(t.Context(), "nightly")
	require.NoError(t, err)
	for _, act := range []string{"resume", "pause"} {
		require.NoError(t, st.HaltSchedule(t.Context(), nightly.Schedule, "3 runs in a row failed"))
		assert.Contains(t, h.Run("", "why", "ops").Stdout, "hubkeeper schedule resume nightly")
		status := h.Run("", "status")
		assert.Equal(t, 1, status.Status)
		assert.Contains(t, status.Stdout, "nightly")
		h.OK("schedule", act, "nightly")
		assert.NotContains(t, h.OK("why", "ops")+h.OK("status"), "nightly")
	}
}
