package store_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/store"
	"hubkeeper/internal/testdb"
)

func TestThePinLimitHoldsAgainstConcurrentWriters(t *testing.T) {
	s := testdb.Store(t)
	enqueue(t, s, "ops", "hello")
	id := claimOne(t, s, "a").ID
	var writers sync.WaitGroup
	refused := make(chan error, 2*store.MaxPins)
	for i := range cap(refused) {
		writers.Go(func() {
			if err := s.SetPin(t.Context(), id, store.ByOperator, store.Pin{Label: fmt.Sprint(i), Text: "x"}); err != nil {
				assert.ErrorIs(t, err, store.ErrPinsFull)
				refused <- err
			}
		})
	}
	writers.Wait()
	require.ErrorContains(t, s.AddPins(t.Context(), id, []store.Pin{{Label: "more", Text: "x"}}), "limit")
	pins, err := s.Pins(t.Context(), id)
	require.NoError(t, err)
	assert.Len(t, pins, store.MaxPins)
	assert.Len(t, refused, store.MaxPins)
}

func TestASessionIsToldTheNotesOnlyWhenItLacksThem(t *testing.T) {
	s, ctx := testdb.Store(t), t.Context()
	enqueue(t, s, "ops", "hello")
	lease := claimOne(t, s, "a")
	require.NoError(t, s.StartSession(ctx, lease, "first"))
	answered, failed := store.Ending{Reply: "ok"}, store.Ending{Error: "lost"}
	told := func(ending store.Ending) bool {
		enqueue(t, s, "ops", "next")
		turn := nextTurn(t, s, lease)
		_, untold, err := s.PinsForTurn(ctx, lease, turn.ID)
		require.NoError(t, err)
		_, err = s.EndTurn(ctx, lease, turn.ID, ending)
		require.NoError(t, err)
		return untold
	}
	require.NoError(t, s.RetellPins(ctx, lease.ID))
	assert.False(t, told(answered), "nothing was ever pinned")
	require.NoError(t, s.SetPin(ctx, lease.ID, store.ByAgent(lease), store.Pin{Label: "own", Text: "x"}))
	assert.False(t, told(answered), "it knows its own note")

	require.NoError(t, s.SetPin(ctx, lease.ID, store.ByOperator, store.Pin{Label: "rule", Text: "x"}))
	require.NoError(t, s.Unpin(ctx, lease.ID, store.ByAgent(lease), "own"))
	assert.True(t, told(failed), "its own change does not hide an operator's")
	assert.True(t, told(answered), "the failed turn may never have reached it")
	assert.False(t, told(answered))

	require.NoError(t, s.StartSession(ctx, lease, "cleared"))
	assert.True(t, told(answered), "a session with no hand-off")
	_, err := s.PinsForSuccessor(ctx, lease.ID, "seeded")
	require.NoError(t, err)
	require.NoError(t, s.StartSession(ctx, lease, "seeded"))
	assert.False(t, told(answered), "its hand-off has them")
	require.NoError(t, s.RetellPins(ctx, lease.ID))
	assert.True(t, told(answered))
}
