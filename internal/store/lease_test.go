package store_test

import (
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/runstate"
	"hubkeeper/internal/store"
	"hubkeeper/internal/testdb"
)

func claim(t *testing.T, s *store.Store, host string, held ...int64) []store.Lease {
	t.Helper()
	leases, err := s.ClaimMail(t.Context(), store.Claimant{Host: host, Term: time.Hour, Held: held}, 1)
	require.NoError(t, err)
	return leases
}

func claimOne(t *testing.T, s *store.Store, host string) store.Lease {
	t.Helper()
	leases := claim(t, s, host)
	require.Len(t, leases, 1)
	return leases[0]
}

func TestALeaseIsFencedByExpiryAndByEpoch(t *testing.T) {
	url := testdb.Migrated(t)
	s := testdb.Open(t, url)
	id := enqueue(t, s, "ops", "hello").ID
	old := claimOne(t, s, "a")
	turn := nextTurn(t, s, old)
	assert.Empty(t, claim(t, s, "b"))
	assert.Empty(t, claim(t, s, "a", old.ID))
	pin := store.Pin{Label: "door", Text: "4711"}
	require.NoError(t, s.SetPin(t.Context(), old.ID, store.ByAgent(old), pin))
	require.NoError(t, s.AddSchedule(t.Context(), store.Schedule{Name: "own", Conversation: "ops"}))
	requireFenced := func(lease store.Lease) {
		t.Helper()
		own, missing := s.Schedule(t.Context(), "own")
		require.NoError(t, missing)
		require.ErrorIs(t, s.RemoveOwnSchedule(t.Context(), lease, own.Schedule), store.ErrLeaseLost)
		require.ErrorIs(t, s.SetPin(t.Context(), lease.ID, store.ByAgent(lease), store.Pin{Label: pin.Label, Text: "stale"}), store.ErrLeaseLost)
		require.ErrorIs(t, s.Unpin(t.Context(), lease.ID, store.ByAgent(lease), pin.Label), store.ErrLeaseLost)
		_, err := s.EndTurn(t.Context(), lease, turn.ID, store.Ending{Reply: "stale"})
		require.ErrorIs(t, err, store.ErrLeaseLost)
		require.ErrorIs(t, s.BeginRun(t.Context(), lease, "run", "a"), store.ErrLeaseLost)
		require.ErrorIs(t, s.Release(t.Context(), lease), store.ErrLeaseLost)
		renewals, err := s.Renew(t.Context(), []store.Lease{lease}, time.Hour)
		require.NoError(t, err)
		require.Empty(t, renewals)
	}

	testdb.Exec(t, url, `UPDATE conversations SET lease_until = now()`)
	requireFenced(old)
	taken := claimOne(t, s, "b")
	requireFenced(old)
	restarted := claimOne(t, s, "b")
	requireFenced(taken)

	endTurn(t, s, restarted, nextTurn(t, s, restarted), "fresh")
	message, err := s.Message(t.Context(), id)
	require.NoError(t, err)
	assert.Equal(t, "fresh", message.Reply)
	pins, err := s.Pins(t.Context(), old.ID)
	require.NoError(t, err)
	assert.Equal(t, []store.Pin{pin}, pins)
}

func TestRacingHostsNeverShareAConversation(t *testing.T) {
	s := testdb.Store(t)
	const conversations, hosts = 20, 5
	var names []string
	for i := range conversations {
		names = append(names, enqueue(t, s, strconv.Itoa(i), "hello").Conversation)
	}
	won := make([][]string, hosts)
	var racing sync.WaitGroup
	for host := range hosts {
		racing.Go(func() {
			leases, err := s.ClaimMail(t.Context(), store.Claimant{Host: strconv.Itoa(host), Term: time.Hour}, conversations/hosts)
			assert.NoError(t, err)
			for _, lease := range leases {
				won[host] = append(won[host], lease.Name)
			}
		})
	}
	racing.Wait()
	assert.ElementsMatch(t, names, slices.Concat(won...))
}

func TestAConversationWithMoreMailGoesToTheBackOfTheLine(t *testing.T) {
	s := testdb.Store(t)
	enqueue(t, s, "chatty", "one")
	lease := claimOne(t, s, "a")
	turn := nextTurn(t, s, lease)
	enqueue(t, s, "chatty", "two")
	enqueue(t, s, "quiet", "hello")
	require.True(t, endTurn(t, s, lease, turn, "ok"))
	require.NoError(t, s.Release(t.Context(), lease))
	assert.Equal(t, "quiet", claimOne(t, s, "a").Name)
}

func TestAConversationHasOneOpenRun(t *testing.T) {
	s := testdb.Store(t)
	enqueue(t, s, "ops", "hello")
	lease := claimOne(t, s, "a")
	require.NoError(t, s.BeginRun(t.Context(), lease, "first", "a"))
	require.Error(t, s.BeginRun(t.Context(), lease, "second", "a"))
	require.NoError(t, s.EndRun(t.Context(), lease, "first", runstate.Stop{}))
	require.NoError(t, s.BeginRun(t.Context(), lease, "second", "a"))
}

func TestAShunnedHostClaimsOnlyAfterTheOthersHadTheirChance(t *testing.T) {
	s := testdb.Store(t)
	enqueue(t, s, "ops", "hello")
	lease := claimOne(t, s, "a")
	turn := nextTurn(t, s, lease)
	passOn := func(host string, dueIn time.Duration) {
		require.NoError(t, s.DeferTurn(t.Context(), lease, turn.ID, store.Setbacks{ShunnedHost: host}, dueIn))
		require.NoError(t, s.Release(t.Context(), lease))
	}
	passOn("a", 0)
	assert.Empty(t, claim(t, s, "a"))
	lease = claimOne(t, s, "b")
	passOn("b", -time.Minute)
	lease = claimOne(t, s, "b")
	passOn("b", time.Hour)
	require.NoError(t, s.RetryNow(t.Context(), "ops"))
	claimOne(t, s, "b")
}
