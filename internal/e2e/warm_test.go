package e2e

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/api"
	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/oncall"
	"hubkeeper/internal/runstate"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/store"
	"hubkeeper/internal/testdb"
)

// awaitIdleRun returns the id of the conversation's idle run, once that is none of those given.
func awaitIdleRun(h *hubtest.Hub, name string, not ...string) string {
	return h.Until(name, func(c api.Conversation) bool {
		return c.State == store.Idle && c.Runs[0].EndedAt == nil && !slices.Contains(not, c.Runs[0].ID)
	}).Runs[0].ID
}

func awaitStopFor(h *hubtest.Hub, name string, reason runstate.Reason) {
	h.Until(name, func(c api.Conversation) bool {
		return c.State != store.Idle && len(c.Runs) > 0 && c.Runs[0].StopReason == reason
	})
}

func createEmpty(t *testing.T, h *hubtest.Hub, names ...string) {
	t.Helper()
	st := testdb.Open(t, h.Env["DATABASE_URL"])
	for _, name := range names {
		require.NoError(t, st.Create(t.Context(), name))
	}
}

func TestContractARunThatIsNeverPromptedLosesNothing(t *testing.T) {
	t.Parallel()
	eachProvider(t, func(t *testing.T, p vendor) {
		h := p.start(t, scripted.Echo)
		createEmpty(t, h, "ops")
		h.OK("rename", "ops", "Night shift")
		for _, prompt := range []string{"the blue heron", "and now"} {
			h.OK("warm", "ops")
			unused := awaitIdleRun(h, "ops")
			h.Sleep("ops")
			h.OK("warm", "ops")
			ahead := awaitIdleRun(h, "ops", unused)
			require.Equal(t, "You said: "+prompt, h.Reply("ops", prompt))
			assert.Equal(t, ahead, h.Show("ops").Runs[0].ID)
			h.Sleep("ops")
		}
		assert.Contains(t, h.RequestFor("and now"), "the blue heron")
		assert.Empty(t, h.Show("ops").Archives)
		assert.Len(t, h.Model.Requests(), 2)
		p.assertTitled(t, h, "ops", "Night shift")
	})
}

func TestContractAFreshScheduleFindsItsContainerRunning(t *testing.T) {
	t.Parallel()
	eachProvider(t, func(t *testing.T, p vendor) {
		h := p.start(t, scripted.Echo)
		added := commandJSON[api.Schedule](t, h.OK("schedule", "add", "--json", "--fresh", "report", "ops", "@yearly", "count the herons", "--check", "true"))
		for generation := 1; generation <= 2; generation++ {
			// It stays nearly due for as long as the wake takes.
			hubtest.Eventually(t, "the wake", func() bool {
				testdb.Exec(t, h.Env["DATABASE_URL"], `UPDATE schedules SET next_at = now() + '10s'`)
				return h.Show(added.RunsIn).State == store.Idle
			})
			ahead := h.Show(added.RunsIn).Runs[0].ID
			testdb.Exec(t, h.Env["DATABASE_URL"], `UPDATE schedules SET next_at = now() + '1h'`)
			require.Equal(t, store.RunAnswered, runSchedule(t, h, "report").Outcome)
			side := h.Until(added.RunsIn, func(c api.Conversation) bool { return c.Session.Generation > generation && c.Host == "" })
			assert.Len(t, side.Archives, generation)
			used := slices.IndexFunc(side.Runs, func(r api.Run) bool { return r.StopReason == runstate.Rotation })
			assert.Equal(t, ahead, side.Runs[used].ID)
		}
		assert.Empty(t, h.Show("ops").Runs)
	})
}

func TestAChatWakesOnceAndOnlyWhatIsKeptWarmOutlastsTheCeiling(t *testing.T) {
	t.Parallel()
	h := hubtest.NewOnStandIn(t, "HUBKEEPER_IDLE_CEILING=2s")
	h.Serve()
	createEmpty(t, h, "kept", "ops")
	h.OK("warm", "kept")
	kept := awaitIdleRun(h, "kept")
	assert.Regexp(t, `Kept warm +yes`, h.OK("show", "kept"))

	chat := h.Command(t.Context(), "chat", "ops")
	keys, err := chat.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, chat.Start())
	awaitStopFor(h, "ops", runstate.IdleCeiling)
	require.NoError(t, keys.Close())
	require.NoError(t, chat.Wait())
	assert.Equal(t, kept, awaitIdleRun(h, "kept"))
	assert.Contains(t, h.OK("why", "kept"), "kept warm")

	h.OK("pause", "kept")
	awaitStopFor(h, "kept", runstate.IdleCeiling)
	h.OK("resume", "kept")
	awaitIdleRun(h, "kept", kept)
	h.OK("warm", "kept", "--off")
	awaitStopFor(h, "kept", runstate.IdleCeiling)
	assert.Len(t, h.Show("ops").Runs, 1)
}

func TestAWakeAheadTakesOnlyAFreeSlotAndGivesWayFirst(t *testing.T) {
	t.Parallel()
	h := hubtest.NewOnStandIn(t, "HUBKEEPER_MAX_CONTAINERS=2")
	h.Serve()
	createEmpty(t, h, "kept")
	h.Reply("older", "hello")
	h.OK("warm", "kept")
	first := awaitIdleRun(h, "kept")
	h.Reply("newer", "hello")
	awaitStopFor(h, "kept", runstate.GaveWay)
	h.OK("warm", "kept")
	h.Reply("newer", "again")
	assert.Len(t, h.Show("kept").Runs, 1)
	h.Sleep("newer")
	awaitIdleRun(h, "kept", first)
	assert.Nil(t, h.Show("older").Runs[0].EndedAt)
}

func TestAHubIsKeptWarmThroughAgeACrashAndADrainButNotAStop(t *testing.T) {
	t.Parallel()
	a := hubtest.NewOnStandIn(t, "HUBKEEPER_HOST_ID=a", "HUBKEEPER_IDLE_CEILING=2s", "CLAUDE_TRANSCRIPT_ROTATE_AGE_DAYS=0.00003")
	b := a.Twin("b")
	first := a.Spawn()
	createEmpty(t, a, "ops", "witness")
	a.OK("warm", "ops")
	a.Reply("ops", "hello")
	aged := a.Until("ops", func(c api.Conversation) bool { return len(c.Archives) > 0 && c.State == store.Idle })
	assert.Equal(t, store.ReasonAge, aged.Archives[0].Reason)
	run := awaitIdleRun(a, "ops")

	first.Crash(t)
	a.Serve()
	awaitIdleRun(a, "ops", run)
	b.Serve()
	awaitMember(t, a, "b", oncall.Serving, 0)
	a.OK("drain", "a")
	a.OK("warm", "ops") // Cuts the back-off short.
	a.Until("ops", func(c api.Conversation) bool { return c.Host == "b" && c.State == store.Idle })

	a.Sleep("ops")
	testdb.Exec(t, a.Env["DATABASE_URL"], `UPDATE conversations SET ahead_at = '-infinity'`)
	a.OK("warm", "witness")
	awaitIdleRun(a, "witness")
	assert.Equal(t, runstate.Operator, a.Show("ops").Runs[0].StopReason)
	a.Reply("ops", "back")
	hubtest.Eventually(t, "it to be kept warm again", func() bool {
		return hubValue[bool](t, a.Env["DATABASE_URL"], `SELECT ahead_at > active_at FROM conversations WHERE name = 'ops'`)
	})
}

func TestASlowResumeIsRescuedAlsoAfterAWakeAhead(t *testing.T) {
	t.Parallel()
	h, trouble := troubledHub(t, "HUBKEEPER_START_DEADLINE=8s")
	h.Import("ops", sessionWith(plainBlock, plainBlock))
	trouble(`case "$*" in *` + h.Show("ops").Session.ID + `*) exec sleep 600;; esac`)
	h.OK("warm", "ops")
	awaitIdleRun(h, "ops")
	requireRescued(t, h, "ops", store.ReasonSlow)
}
