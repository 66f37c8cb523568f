package store_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/store"
	"hubkeeper/internal/testdb"
)

func incarnation(host, id, seat string) store.Incarnation {
	return store.Incarnation{Host: host, ID: id, Seat: seat, MaxContainers: 4, Term: time.Hour}
}

func TestAHostIDPassesOnlyFromAHolderThatIsGone(t *testing.T) {
	t.Parallel()
	url, ctx := testdb.Migrated(t), t.Context()
	s := testdb.Open(t, url)
	first, restarted, clone := incarnation("a", "1", "here"), incarnation("a", "2", "here"), incarnation("a", "3", "there")
	require.NoError(t, s.Join(ctx, first))
	require.ErrorIs(t, s.Join(ctx, clone), store.ErrHostTaken)
	require.NoError(t, s.OrderDrain(ctx, "a", true))
	require.NoError(t, s.Join(ctx, restarted))
	answer, err := s.Beat(ctx, restarted, store.HostLoad{}, "{}")
	require.NoError(t, err)
	assert.Equal(t, store.BeatAnswer{Alone: true}, answer, "a restart ends a drain")

	testdb.Exec(t, url, `UPDATE hosts SET beat_at = now() - term`)
	require.NoError(t, s.Join(ctx, clone))
	_, err = s.Beat(ctx, restarted, store.HostLoad{}, "{}")
	require.ErrorIs(t, err, store.ErrHostTaken)
	require.NoError(t, s.Leave(ctx, restarted))
	require.ErrorIs(t, s.Join(ctx, first), store.ErrHostTaken)
	require.NoError(t, s.Leave(ctx, clone))
	require.NoError(t, s.Join(ctx, first))
}

func TestOnlyHostsThatTakeWorkHaveRoom(t *testing.T) {
	t.Parallel()
	url, ctx := testdb.Migrated(t), t.Context()
	s := testdb.Open(t, url)
	for host, load := range map[string]store.HostLoad{
		"asking": {Fit: true}, "roomy": {Fit: true, Containers: 1}, "lending": {Fit: true, Containers: 5},
		"unfit": {}, "draining": {Fit: true, Draining: true}, "quiet": {Fit: true}, "stopped": {Fit: true},
	} {
		_, err := s.Beat(ctx, incarnation(host, "1", host), load, "{}")
		require.NoError(t, err)
	}
	require.NoError(t, s.Leave(ctx, incarnation("stopped", "1", "")))
	testdb.Exec(t, url, `UPDATE hosts SET beat_at = now() - term / 2 WHERE id = 'quiet'`)
	hosts, slots, err := s.RoomElsewhere(ctx, "asking")
	require.NoError(t, err)
	assert.Equal(t, []int{2, 3}, []int{hosts, slots})
}

func TestAHostThatIsLongGoneLeavesNothing(t *testing.T) {
	t.Parallel()
	url, ctx := testdb.Migrated(t), t.Context()
	s := testdb.Open(t, url)
	for _, host := range []string{"gone", "live"} {
		require.NoError(t, s.Join(ctx, incarnation(host, "1", host)))
		require.NoError(t, s.SetBreaker(ctx, host, store.Breaker{Agent: "default", Cause: "billing"}))
		require.NoError(t, s.SetChatAccounts(ctx, host, []store.ChatAccount{{Channel: "telegram", Account: "1"}}))
		testdb.Exec(t, url, `INSERT INTO spend_batches VALUES ($1, gen_random_uuid())`, host)
	}
	testdb.Exec(t, url, `UPDATE hosts SET beat_at = now() - interval '25 hours' WHERE id = 'gone'`)
	require.NoError(t, s.ExpireHosts(ctx))
	testdb.Exec(t, url, `SELECT insist(array_agg(host) = '{live,live,live,live}', array_agg(host)::text) FROM (
		SELECT id AS host FROM hosts UNION ALL SELECT host FROM breakers UNION ALL SELECT host FROM spend_batches
		UNION ALL SELECT unnest(hosts) FROM chat_listeners) named`)
}

func TestAChoreStaysWithOneHostUntilItMissesARound(t *testing.T) {
	t.Parallel()
	url := testdb.Migrated(t)
	s := testdb.Open(t, url)
	takes := func(host string) bool {
		taken, err := s.TakeRound(t.Context(), "chore", host, time.Hour)
		require.NoError(t, err)
		return taken
	}
	anHourLater := func() { testdb.Exec(t, url, `UPDATE duties SET held_until = held_until - interval '1 hour'`) }
	assert.Equal(t, []bool{true, false}, []bool{takes("a"), takes("b")})
	anHourLater()
	assert.Equal(t, []bool{false, true}, []bool{takes("b"), takes("a")})
	anHourLater()
	anHourLater()
	assert.Equal(t, []bool{true, false}, []bool{takes("b"), takes("a")})
}
