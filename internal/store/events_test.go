package store_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/store"
	"hubkeeper/internal/testdb"
)

func TestOnlyEventsPastTheirRetentionExpire(t *testing.T) {
	url := testdb.Migrated(t)
	s := testdb.Open(t, url)
	for _, reason := range []string{"old", "new"} {
		require.NoError(t, s.Record(t.Context(), store.Event{Kind: store.EventLever, Reason: reason}))
	}
	testdb.Exec(t, url, `UPDATE events SET at = now() - interval '31 days' WHERE reason = 'old'`)
	require.NoError(t, s.Expire(t.Context(), 30*24*time.Hour))
	events, err := s.Events(t.Context(), store.EventFilter{}, 10)
	require.NoError(t, err)
	require.Len(t, events, 1)
	assert.Equal(t, "new", events[0].Reason)
}

func TestAPauseDoesNotCountAgainstTheOutageLimit(t *testing.T) {
	url := testdb.Migrated(t)
	s := testdb.Open(t, url)
	_, err := s.Enqueue(t.Context(), "ops", "hello", "")
	require.NoError(t, err)
	leases, err := s.ClaimMail(t.Context(), store.Claimant{Host: "host", Term: time.Hour}, 1)
	require.NoError(t, err)
	_, err = s.NextTurn(t.Context(), leases[0])
	require.NoError(t, err)
	testdb.Exec(t, url, `UPDATE turns SET outage_tries = 1, outage_since = now() - interval '2 days'`)
	require.NoError(t, s.Pause(t.Context(), ""))
	require.NoError(t, s.Resume(t.Context(), ""))
	turn, err := s.NextTurn(t.Context(), leases[0])
	require.NoError(t, err)
	assert.Zero(t, turn.OutageFor)
}
