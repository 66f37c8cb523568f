package store_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/store"
	"hubkeeper/internal/testdb"
)

const lockOps = `SELECT FROM conversations WHERE name = 'ops' FOR NO KEY UPDATE`

func session(t *testing.T, url, application string) *pgconn.PgConn {
	t.Helper()
	conn, err := pgconn.Connect(t.Context(), url+" application_name="+application)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

func runOn(t *testing.T, conn *pgconn.PgConn, sql string) {
	t.Helper()
	require.NoError(t, conn.Exec(t.Context(), sql).Close())
}

func clearStalls(t *testing.T, s *store.Store) {
	var clearing sync.WaitGroup
	clearing.Go(func() { s.ClearStalls(t.Context(), time.Second) })
	t.Cleanup(clearing.Wait)
}

// halfSend leaves statements with no Sync behind them, and reads only the first one's result.
func halfSend(t *testing.T, conn *pgconn.PgConn, statements ...string) {
	pipeline := conn.StartPipeline(context.Background())
	for _, sql := range statements {
		pipeline.SendQueryParams(sql, nil, nil, nil, nil)
	}
	pipeline.SendFlushRequest()
	require.NoError(t, pipeline.Flush())
	_, err := pipeline.GetResults()
	require.NoError(t, err)
}

func TestAHostThatGoesSilentInATransactionLosesItsLocks(t *testing.T) {
	t.Parallel()
	for moment, freeze := range map[string]func(*testing.T, *pgconn.PgConn){
		"between two statements": func(t *testing.T, conn *pgconn.PgConn) { runOn(t, conn, `BEGIN; `+lockOps) },
		"with a batch half sent": func(t *testing.T, conn *pgconn.PgConn) { halfSend(t, conn, lockOps) },
		"with a result unread": func(t *testing.T, conn *pgconn.PgConn) {
			halfSend(t, conn, lockOps, `SELECT repeat('x', 1 << 20) FROM generate_series(1, 20)`)
		},
	} {
		t.Run(moment, func(t *testing.T) {
			t.Parallel()
			url := testdb.Migrated(t)
			s := testdb.Open(t, url)
			enqueue(t, s, "ops", "hello")
			freeze(t, session(t, url, "hubkeeper"))
			require.Empty(t, claim(t, s, "b"))
			clearStalls(t, s)
			require.Eventually(t, func() bool { return len(claim(t, s, "b")) == 1 }, time.Minute, 20*time.Millisecond)
		})
	}
}

func TestStrangersBackupsAndSlowArchiversKeepTheirTransactions(t *testing.T) {
	t.Parallel()
	url := testdb.Migrated(t)
	s := testdb.Open(t, url)
	enqueue(t, s, "ops", "hello")
	lease := claimOne(t, s, "a")
	require.NoError(t, s.PlanRotation(t.Context(), lease, store.Rotation{Generation: 1}))
	operator := session(t, url, "psql")
	runOn(t, operator, `BEGIN; `+lockOps)
	backup, err := s.Snapshot(t.Context(), func() error { return nil }, func(store.Generation) error { return nil })
	require.NoError(t, err)
	defer backup.Close(t.Context())
	clearStalls(t, s)

	g := store.Generation{ConversationID: lease.ID, Rotation: store.Rotation{Generation: 1}}
	require.NoError(t, s.AdvanceGeneration(t.Context(), &g, func(held func() error) error {
		// Once this one is ended, the others have been silent for longer.
		runOn(t, session(t, url, "hubkeeper"), `BEGIN; SELECT pg_advisory_xact_lock(7)`)
		testdb.Exec(t, url, `SELECT pg_advisory_xact_lock(7)`)
		return held()
	}))
	runOn(t, operator, `COMMIT`)
	require.NoError(t, backup.EndCopying(t.Context()))
}

func TestALockedRowHoldsUpNoOtherRenewal(t *testing.T) {
	t.Parallel()
	url := testdb.Migrated(t)
	s := testdb.Open(t, url)
	enqueue(t, s, "ops", "hello")
	enqueue(t, s, "other", "hello")
	leases, err := s.ClaimMail(t.Context(), store.Claimant{Host: "a", Term: time.Hour}, 2)
	require.NoError(t, err)
	runOn(t, session(t, url, "psql"), `BEGIN; `+lockOps)
	renewals, err := s.RenewUnlocked(t.Context(), leases, time.Hour)
	require.NoError(t, err)
	assert.Len(t, renewals, 1)
}

func TestAnOpenRunIsBoundByTheLeaseThatItRanUnder(t *testing.T) {
	t.Parallel()
	s := testdb.Store(t)
	enqueue(t, s, "ops", "hello")
	lease := claimOne(t, s, "a")
	open := func() store.OpenRun {
		run, err := s.OpenRun(t.Context(), lease)
		require.NoError(t, err)
		return run
	}
	renew := func(term time.Duration) {
		renewals, err := s.Renew(t.Context(), []store.Lease{lease}, term)
		require.NoError(t, err)
		require.Len(t, renewals, 1)
	}
	require.NoError(t, s.BeginRun(t.Context(), lease, "run", "a"))
	renew(2 * time.Hour)
	assert.Nil(t, open().DeadIn, "its owner can prolong it")

	require.NoError(t, s.Release(t.Context(), lease))
	claimOne(t, s, "b")
	lease = claimOne(t, s, "b")
	renew(3 * time.Hour)
	assert.InDelta(t, 2, open().DeadIn.Hours(), 0.1, "no later lease counts")

	require.NoError(t, s.AddSandbox(t.Context(), lease, "run", "second"))
	assert.Equal(t, store.OpenRun{ID: "run", SandboxID: "second", Host: "a"}, open())
	lease = claimOne(t, s, "b")
	assert.InDelta(t, 3, open().DeadIn.Hours(), 0.1)
}
