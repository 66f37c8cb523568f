package schedule

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/store"
	"hubkeeper/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

// add stores a schedule as if that had been done some time ago.
func add(t *testing.T, st *store.Store, draft Draft, ago time.Duration) store.Schedule {
	draft.Text = "look around"
	s, _, err := draft.Resolve(time.Now().Add(-ago))
	require.NoError(t, err)
	require.NoError(t, st.AddSchedule(t.Context(), s))
	stored, err := st.Schedule(t.Context(), s.Name)
	require.NoError(t, err)
	return stored.Schedule
}

func outcomes(t *testing.T, st *store.Store, s store.Schedule) (newestFirst []store.Outcome) {
	runs, err := st.ScheduleRuns(t.Context(), s)
	require.NoError(t, err)
	for _, run := range runs {
		newestFirst = append(newestFirst, run.Outcome)
	}
	return newestFirst
}

func TestEachOccurrenceFiresOnceWithSeveralHostsAndRestarts(t *testing.T) {
	url := testdb.Migrated(t)
	st := testdb.Open(t, url)
	var schedules []store.Schedule
	for i := range 60 {
		schedules = append(schedules, add(t, st, Draft{Name: fmt.Sprint("s", i), Conversation: fmt.Sprint("c", i%7), Spec: "@every 1h"}, 190*time.Minute))
	}
	var hosts sync.WaitGroup
	for range 3 {
		host := testdb.Open(t, url)
		hosts.Go(func() {
			for range 3 {
				ctx, stop := context.WithCancel(t.Context())
				Run(ctx, host, zerolog.New(zerolog.NewTestWriter(t)), stop)
			}
		})
	}
	hosts.Wait()
	for _, s := range schedules {
		assert.Equal(t, []store.Outcome{store.RunQueued, store.RunMissed}, outcomes(t, st, s))
	}
	testdb.Exec(t, url, `DO $$ BEGIN ASSERT (SELECT count(*) FROM messages) = 60 AND (SELECT sum(last_seq) FROM conversations) = 60; END $$`)
	events, err := st.Events(t.Context(), store.EventFilter{Kind: store.EventSchedule}, 1000)
	require.NoError(t, err)
	assert.Len(t, events, 60)
}

func TestRunsNeverPileUpAndHistoryIsBounded(t *testing.T) {
	st := testdb.Store(t)
	s := add(t, st, Draft{Name: "nightly", Conversation: "ops", Spec: "@daily"}, 0)
	for range 110 {
		_, err := RunNow(t.Context(), st, s)
		require.NoError(t, err)
	}
	history := outcomes(t, st, s)
	require.Len(t, history, 101)
	assert.Equal(t, []store.Outcome{store.RunSkipped, store.RunQueued}, history[99:])
	events, err := st.Events(t.Context(), store.EventFilter{Kind: store.EventSchedule}, 1000)
	require.NoError(t, err)
	assert.Len(t, events, 1, "a row of skips is one event")

	require.NoError(t, st.RemoveSchedule(t.Context(), s))
	ops, err := st.Conversation(t.Context(), "ops")
	require.NoError(t, err)
	assert.False(t, ops.Waiting, "the queued run goes with its schedule")
}

func TestAScheduleThatKeepsFailingPausesItselfAndSaysSo(t *testing.T) {
	st, ctx := testdb.Store(t), t.Context()
	s := add(t, st, Draft{Name: "nightly", Conversation: "ops", Spec: "@daily"}, 0)
	var lease store.Lease
	for _, failure := range []string{"no", "no", "", "no", "no", "no"} {
		lease = endRun(t, st, s, store.Ending{Error: failure})
		before, err := st.Schedule(ctx, s.Name) // All but this run have been counted.
		require.NoError(t, err)
		require.Empty(t, before.Paused)
	}
	require.NoError(t, st.CountEndedRuns(ctx))
	paused, err := st.Schedule(ctx, s.Name)
	require.NoError(t, err)
	assert.Equal(t, "3 runs in a row failed", paused.Paused)
	posts, err := st.Posts(ctx, lease.ID, math.MaxInt64, 1)
	require.NoError(t, err)
	assert.Contains(t, posts[0].Text, "nightly has paused itself")

	require.NoError(t, Resume(ctx, st, paused.Schedule))
	resumed, err := st.Schedule(ctx, s.Name)
	require.NoError(t, err)
	assert.Empty(t, resumed.Paused)
}

// endRun runs a schedule by hand, and ends that turn.
func endRun(t *testing.T, st *store.Store, s store.Schedule, ending store.Ending) store.Lease {
	_, err := RunNow(t.Context(), st, s)
	require.NoError(t, err)
	leases, err := st.ClaimMail(t.Context(), store.Claimant{Host: "a", Term: time.Minute}, 1)
	require.NoError(t, err)
	turn, err := st.NextTurn(t.Context(), leases[0])
	require.NoError(t, err)
	_, err = st.EndTurn(t.Context(), leases[0], turn.ID, ending)
	require.NoError(t, err)
	return leases[0]
}

func TestARetryPilesNothingUpAndNeedsItsSchedule(t *testing.T) {
	st, ctx := testdb.Store(t), t.Context()
	draft := Draft{Name: "nightly", Conversation: "ops", Spec: "@daily"}
	s := add(t, st, draft, 0)
	endRun(t, st, s, store.Ending{Error: "no"})
	failed, err := st.Messages(ctx, endRun(t, st, s, store.Ending{Error: "no"}).ID, math.MaxInt64, 2)
	require.NoError(t, err)
	for range 2 {
		again, err := Retry(ctx, st, failed[0], "first")
		require.NoError(t, err)
		assert.EqualValues(t, 3, again.Seq)
	}
	_, err = Retry(ctx, st, failed[1], "second")
	assert.ErrorContains(t, err, "skipped")
	assert.Equal(t, []store.Outcome{store.RunSkipped, store.RunQueued, store.RunFailed, store.RunFailed}, outcomes(t, st, s))

	require.NoError(t, st.RemoveSchedule(ctx, s))
	_, err = Retry(ctx, st, failed[1], "second")
	assert.ErrorContains(t, err, "was removed")
	add(t, st, draft, 0)
	_, err = Retry(ctx, st, failed[1], "second")
	assert.ErrorContains(t, err, "was removed", "a namesake may do something else")
}

func TestRunsWithNoReplyAreNotHandedOn(t *testing.T) {
	st := testdb.Store(t)
	s := add(t, st, Draft{Name: "watch", Conversation: "ops", Spec: "@daily"}, 0)
	asleep := store.Ending{Unheard: true}
	ops := endRun(t, st, s, asleep)
	opening, err := st.OpeningRequest(t.Context(), ops.ID)
	require.NoError(t, err)
	assert.Empty(t, opening)

	endRun(t, st, s, store.Ending{Reply: "the disk is full"})
	endRun(t, st, s, asleep)
	exchanges, err := st.Exchanges(t.Context(), ops.ID, time.Time{}, 1)
	require.NoError(t, err)
	assert.Equal(t, "the disk is full", exchanges[0].Reply)
}

func TestCountingARunCannotDeadlockWithItsSchedulesRemoval(t *testing.T) {
	url, ctx := testdb.Migrated(t), t.Context()
	st := testdb.Open(t, url)
	endRun(t, st, add(t, st, Draft{Name: "nightly", Conversation: "ops", Spec: "@daily"}, 0), store.Ending{})
	remover, err := pgx.Connect(ctx, url)
	require.NoError(t, err)
	defer remover.Close(ctx)
	_, err = remover.Exec(ctx, `BEGIN; SELECT FROM schedules FOR UPDATE`)
	require.NoError(t, err)
	counted := make(chan error, 1)
	go func() { counted <- st.CountEndedRuns(ctx) }()
	for blocked := false; !blocked; {
		require.NoError(t, remover.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_locks WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid)))`).Scan(&blocked))
	}
	_, err = remover.Exec(ctx, `DELETE FROM schedules; COMMIT`)
	assert.NoError(t, err)
	assert.NoError(t, <-counted)
}

func notices(t *testing.T, st *store.Store, conversation string) []store.Post {
	c, err := st.Conversation(t.Context(), conversation)
	require.NoError(t, err)
	posts, err := st.Posts(t.Context(), c.ID, math.MaxInt64, 1000)
	require.NoError(t, err)
	return slices.DeleteFunc(posts, func(p store.Post) bool { return p.Kind != store.PostNotice })
}

func TestAOneOffIsNotLostInSilence(t *testing.T) {
	url, ctx := testdb.Migrated(t), t.Context()
	st := testdb.Open(t, url)
	reminder := add(t, st, Draft{Name: "reminder", Conversation: "agent", Spec: "@in 1h"}, 4*time.Hour)
	repeat := add(t, st, Draft{Name: "repeat", Conversation: "agent", Spec: "@every 5h"}, 8*time.Hour)
	missed := add(t, st, Draft{Name: "missed", Conversation: "ops", Spec: "@in 1h", To: "telegram:7"}, 4*time.Hour)
	skipped := add(t, st, Draft{Name: "skipped", Conversation: "paused", Spec: "@in 1h", Fresh: true}, 61*time.Minute)
	testdb.Exec(t, url, `UPDATE schedules SET by_agent = name IN ('reminder', 'repeat'); UPDATE conversations SET paused_at = now() WHERE name = 'paused'`)
	for range 2 {
		_, err := round(ctx, st)
		require.NoError(t, err)
	}
	assert.Equal(t, []store.Outcome{store.RunQueued}, outcomes(t, st, reminder))
	assert.Equal(t, []store.Outcome{store.RunMissed}, outcomes(t, st, repeat))
	assert.Equal(t, []store.Outcome{store.RunMissed}, outcomes(t, st, missed))
	assert.Equal(t, []store.Outcome{store.RunSkipped}, outcomes(t, st, skipped))
	_, err := RunNow(ctx, st, skipped)
	require.NoError(t, err)

	assert.Empty(t, notices(t, st, "agent"))
	if told := notices(t, st, "ops"); assert.Len(t, told, 1) {
		assert.Contains(t, told[0].Text, "`hubkeeper schedule run missed`")
		assert.EqualValues(t, "telegram:7", told[0].Destination)
	}
	if told := notices(t, st, "paused"); assert.Len(t, told, 1, "who runs it by hand sees the outcome") {
		assert.Contains(t, told[0].Text, "its conversation was paused")
	}
	testdb.Exec(t, url, `DO $$ BEGIN ASSERT (SELECT count(*) FROM messages WHERE prompt LIKE '%, and is late: it is now %') = 1; END $$`)
}

func TestAHaltIsToldToTheDefaultDestinationOrElseToTheSchedulesChat(t *testing.T) {
	st := testdb.Store(t)
	for name, c := range map[string]struct{ to, byDefault, want store.Destination }{
		"both": {"telegram:1", "telegram:2", "telegram:2"}, "chat": {"telegram:1", "", "telegram:1"}, "conversation": {"desk", "", ""},
	} {
		s := add(t, st, Draft{Name: name, Conversation: name, Spec: "@daily", To: string(c.to)}, 0)
		require.NoError(t, st.SetDefaultDestination(t.Context(), name, c.byDefault))
		require.NoError(t, st.HaltSchedule(t.Context(), s, "it broke"))
		assert.Equal(t, c.want, notices(t, st, name)[0].Destination, name)
	}
}

func TestRunsThatLetTheModelSleepLeaveNoRowsOnceForgotten(t *testing.T) {
	url, ctx := testdb.Migrated(t), t.Context()
	st := testdb.Open(t, url)
	s := add(t, st, Draft{Name: "watch", Conversation: "ops", Spec: "@daily", Check: "false"}, 0)
	ops := endRun(t, st, s, store.Ending{Reply: "the disk is full"})
	endRun(t, st, s, store.Ending{Unheard: true})
	for range 110 {
		_, err := RunNow(ctx, st, s)
		require.NoError(t, err)
		leases, err := st.ClaimMail(ctx, store.Claimant{Host: "a", Term: time.Minute}, 1)
		require.NoError(t, err)
		turn, err := st.NextTurn(ctx, leases[0])
		require.NoError(t, err)
		require.NoError(t, st.SetVerdict(ctx, leases[0], turn, store.Sleep, ""))
		_, err = st.EndTurn(ctx, leases[0], turn.ID, store.Ending{Unheard: true})
		require.NoError(t, err)
	}
	kept, err := st.Messages(ctx, ops.ID, math.MaxInt64, 1000)
	require.NoError(t, err)
	require.Equal(t, 102, len(kept), "those of the last 100 runs, and the two in which the model worked")
	assert.Equal(t, []int64{13, 2, 1}, []int64{kept[99].Seq, kept[100].Seq, kept[101].Seq})
	testdb.Exec(t, url, `DO $$ BEGIN ASSERT (SELECT count(*) FROM turns) = 102; END $$`)
}
