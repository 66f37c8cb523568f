package store_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/store"
	"hubkeeper/internal/testdb"
)

func TestACancelledMessageIsInNoHandOffAndHidesNoFailure(t *testing.T) {
	s := testdb.Store(t)
	require.NoError(t, s.CancelQueued(t.Context(), enqueue(t, s, "ops", "drop the table")))
	meant := enqueue(t, s, "ops", "back the table up")
	lease := claimOne(t, s, "a")
	turn := nextTurn(t, s, lease)
	require.NoError(t, s.CancelQueued(t.Context(), enqueue(t, s, "ops", "never mind")))
	_, err := s.EndTurn(t.Context(), lease, turn.ID, store.Ending{Error: "no memory", Cause: "out_of_memory"})
	require.NoError(t, err)

	opening, err := s.OpeningRequest(t.Context(), lease.ID)
	require.NoError(t, err)
	assert.Equal(t, meant.Text, opening)
	exchanges, err := s.Exchanges(t.Context(), lease.ID, time.Time{}, 10)
	require.NoError(t, err)
	require.Len(t, exchanges, 1)
	assert.Equal(t, meant.Text, exchanges[0].Prompt)
	situation, err := s.Situation(t.Context(), "ops")
	require.NoError(t, err)
	assert.Equal(t, []any{meant.ID.String(), "no memory"}, []any{situation.Turn.MessageID, situation.Turn.Detail})
}
