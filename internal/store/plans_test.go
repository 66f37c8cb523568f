package store_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/runstate"
	"hubkeeper/internal/store"
	"hubkeeper/internal/testdb"
)

// growth gives the first conversation a long history, beside many that wait and many that sleep. No statistics follow it.
const growth = `
	SET session_replication_role = replica;
	INSERT INTO conversations (name, dir, waiting_since) SELECT 'hub-' || n, '', now() + interval '1 hour' FROM generate_series(1, 5000) n;
	INSERT INTO conversations (name, dir) SELECT 'sleeper-' || n, '' FROM generate_series(1, 5000) n;
	INSERT INTO turns (id, conversation_id, prompt_id, status) SELECT md5(n::text)::uuid, 1, gen_random_uuid(), 'answered' FROM generate_series(1, 5000) n;
	INSERT INTO messages (id, conversation_id, seq, text, turn_id) SELECT gen_random_uuid(), 1, -n, '', md5(n::text)::uuid FROM generate_series(1, 5000) n`

func TestATurnReadsFewRowsAfterItsTablesHaveGrown(t *testing.T) {
	t.Parallel()
	for _, turnsBefore := range []int{0, 30} {
		t.Run(fmt.Sprint("analysed after ", turnsBefore), func(t *testing.T) {
			t.Parallel()
			url := testdb.Migrated(t)
			s := testdb.Open(t, url)
			for range turnsBefore {
				playTurn(t, s)
			}
			testdb.Exec(t, url, `VACUUM ANALYZE conversations, turns, messages, runs`)
			for range 7 { // PostgreSQL settles on a plan at the sixth use.
				playTurn(t, s)
			}
			testdb.Exec(t, url, growth)
			playTurn(t, s)
			require.NoError(t, s.Pause(t.Context(), ""))
			require.Empty(t, claim(t, s, "a"))
			s.Close()
			for table, rows := range rowsRead(t, url) {
				assert.Less(t, rows, int64(5000), table)
			}
		})
	}
}

// playTurn makes the calls of a wake with one turn.
func playTurn(t *testing.T, s *store.Store) {
	t.Helper()
	id := enqueue(t, s, "ops", "hello").ID
	lease := claimOne(t, s, "a")
	claimant := store.Claimant{Host: "a", Term: time.Hour, Held: []int64{lease.ID}}
	_, err := s.CountUnserved(t.Context(), claimant, 8)
	require.NoError(t, err)
	_, err = s.ClaimRequested(t.Context(), claimant, 8)
	require.NoError(t, err)
	_, err = s.Renew(t.Context(), []store.Lease{lease}, time.Hour)
	require.NoError(t, err)
	_, err = s.ClaimAhead(t.Context(), claimant, nil, 8)
	require.NoError(t, err)
	_, err = s.KeptWarm(t.Context(), claimant.Held, nil)
	require.NoError(t, err)
	require.NoError(t, s.BeginRun(t.Context(), lease, id.String(), "a"))
	_, err = s.ClaimUpkeep(t.Context(), claimant, 8)
	require.NoError(t, err)
	require.NoError(t, s.EndRun(t.Context(), lease, id.String(), runstate.Stop{Reason: runstate.Shutdown}))
	endTurn(t, s, lease, nextTurn(t, s, lease), "hi")
	_, err = s.Message(t.Context(), id)
	require.NoError(t, err)
	_, err = s.Conversation(t.Context(), "ops")
	require.NoError(t, err)
	require.NoError(t, s.Release(t.Context(), lease))
}

// rowsRead counts live rows, as the dead ones depend on other tests' transactions.
// It waits for the other connections to end, which is when they report.
func rowsRead(t *testing.T, url string) map[string]int64 {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	defer conn.Close(t.Context())
	require.Eventually(t, func() (alone bool) {
		err := conn.QueryRow(t.Context(), `SELECT count(*) = 1 FROM pg_stat_activity WHERE datname = current_database()`).Scan(&alone)
		return err == nil && alone
	}, time.Minute, 10*time.Millisecond)
	var read map[string]int64
	require.NoError(t, conn.QueryRow(t.Context(), `
		SELECT json_object_agg(relname, seq_tup_read + idx_tup_fetch)
		FROM pg_stat_user_tables WHERE relname IN ('conversations', 'turns', 'messages')`).Scan(&read))
	require.Positive(t, read["conversations"])
	return read
}

func TestVitalsFindTheLargestTranscriptInEveryState(t *testing.T) {
	t.Parallel()
	url := testdb.Migrated(t)
	s := testdb.Open(t, url)
	for size, state := range []string{`NULL, NULL`, `'a', NULL`, `NULL, now()`, `'a', now()`, `NULL, NULL`} {
		testdb.Exec(t, url, `INSERT INTO conversations (name, dir, names_cursor, host, waiting_since) VALUES ($1, '', $2, `+state+`)`, fmt.Sprint(size), size)
		vitals, err := s.Vitals(t.Context(), time.Hour)
		require.NoError(t, err)
		assert.EqualValues(t, size, vitals.LargestTranscript, state)
	}
}

func TestASignalledClaimTakesOnlyConversationsWithRequests(t *testing.T) {
	t.Parallel()
	s := testdb.Store(t)
	enqueue(t, s, "left-from-a-crash", "hello")
	claimOne(t, s, "a")
	require.NoError(t, s.Create(t.Context(), "asked"))
	_, err := s.Ask(t.Context(), "asked", store.RequestRotate, "")
	require.NoError(t, err)
	leases, err := s.ClaimRequested(t.Context(), store.Claimant{Host: "a", Term: time.Hour}, 8)
	require.NoError(t, err)
	require.Len(t, leases, 1)
	assert.Equal(t, "asked", leases[0].Name)
}

func TestABookmarkReadsOnlyTheRecentMessagesOfThreads(t *testing.T) {
	t.Parallel()
	url := testdb.Migrated(t)
	s := testdb.Open(t, url)
	playTurn(t, s)
	testdb.Exec(t, url, growth)
	for range 2 { // The first makes it.
		_, err := s.ChatBookmark(t.Context(), store.ChatAccount{Channel: "slack", Account: "bot"})
		require.NoError(t, err)
	}
	s.Close()
	assert.Less(t, rowsRead(t, url)["messages"], int64(5000))
}
