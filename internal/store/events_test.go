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
	url := testdb.URL(t)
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
