package store_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/store"
	"hubkeeper/internal/testdb"
)

func TestWhoIsWokenAhead(t *testing.T) {
	t.Parallel()
	const (
		kept = `UPDATE conversations SET keep_warm = true`
		chat = `UPDATE conversations SET expected_at = now()`
		// The schedule of ops runs in side.
		scheduled = `INSERT INTO conversations (name, dir, side_of) SELECT 'side', '', id FROM conversations;
			INSERT INTO schedules (name, conversation_id, runs_in, spec, zone, text, grace, next_at, created_at)
			SELECT 's', side_of, id, '', '', '', '1h', now() + '10s', now() - interval '1h' FROM conversations WHERE name = 'side';`
	)
	url := testdb.Migrated(t)
	s := testdb.Open(t, url)
	for setUp, want := range map[string]string{
		`SELECT`:                         "",
		kept:                             "ops",
		kept + `, paused_at = now()`:     "",
		kept + `, agent = 'spent'`:       "",
		kept + `, stopped_at = now()`:    "",
		kept + `, waiting_since = now()`: "",
		kept + `; UPDATE installation SET paused_at = now()`:                   "",
		kept + `, host = 'b', lease_until = now() + '1h'`:                      "",
		kept + `, stopped_at = now() - interval '1m', active_at = now()`:       "ops",
		kept + `, ahead_tries = 8, ahead_at = now() - interval '1m'`:           "",
		kept + `, ahead_tries = 5, ahead_at = now() - interval '1m'`:           "ops",
		kept + `, ahead_tries = 10, ahead_at = now() - interval '5m'`:          "ops",
		kept + `, ahead_tries = 8, ahead_at = now(), active_at = now() + '1s'`: "ops",
		chat:                          "ops",
		chat + ` - interval '2m'`:     "",
		chat + `, ahead_at = now()`:   "",
		chat + `, stopped_at = now()`: "",
		chat + `, active_at = now()`:  "",
		scheduled:                     "side",
		scheduled + `UPDATE conversations SET stopped_at = now() - interval '1m'`:   "side",
		scheduled + `UPDATE conversations SET stopped_at = now()`:                   "",
		scheduled + `UPDATE conversations SET ahead_at = now()`:                     "",
		scheduled + `UPDATE conversations SET paused_at = now() WHERE name = 'ops'`: "",
		scheduled + `UPDATE conversations SET agent = 'other' WHERE name = 'ops'`:   "",
		scheduled + `UPDATE schedules SET paused = 'yes'`:                           "",
		scheduled + `UPDATE schedules SET next_at = now() + '1h'`:                   "",
	} {
		testdb.Exec(t, url, `DELETE FROM conversations; UPDATE installation SET paused_at = NULL;
			INSERT INTO conversations (name, dir, active_at) VALUES ('ops', '', now() - interval '1h');`+setUp)
		leases, err := s.ClaimAhead(t.Context(), store.Claimant{Host: "a", Term: time.Hour}, []string{"spent"}, 8)
		require.NoError(t, err)
		woken := ""
		for _, lease := range leases {
			woken += lease.Name
		}
		assert.Equal(t, want, woken, setUp)
	}
}
