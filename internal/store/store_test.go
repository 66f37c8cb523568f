package store_test

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/store"
	"hubkeeper/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func TestStoresMigrateAnEmptyDatabaseAtOnce(t *testing.T) {
	url := testdb.URL(t)
	installations := make([]string, 4)
	var opening sync.WaitGroup
	for i := range installations {
		opening.Go(func() {
			if s, err := store.Open(t.Context(), url, zerolog.Nop()); assert.NoError(t, err) {
				installations[i] = s.Installation
				s.Close()
			}
		})
	}
	opening.Wait()
	assert.Len(t, slices.Compact(installations), 1)
}

func TestANewerSchemaIsRefused(t *testing.T) {
	url := testdb.URL(t)
	testdb.Open(t, url)
	testdb.Exec(t, url, `INSERT INTO hubkeeper_schema (version_id, is_applied) VALUES (9999, true)`)
	_, err := store.Open(t.Context(), url, zerolog.Nop())
	require.ErrorIs(t, err, store.ErrNewerSchema)
}

func TestAnUnreadableURLIsNotEchoed(t *testing.T) {
	_, err := store.Open(t.Context(), "postgres://ops:hunter2@[", zerolog.Nop())
	require.Error(t, err)
	assert.NotContains(t, err.Error(), "hunter2")
}

func TestSignalsReachAnotherHostAlsoAfterItsListenerWasCut(t *testing.T) {
	url := testdb.Migrated(t)
	sender, owner := testdb.Open(t, url), testdb.Open(t, url)
	claimable, cancel := owner.Subscribe(store.Claimable, "")
	defer cancel()
	enqueue(t, sender, "ops", "hello")
	awaitSignal(t, claimable)
	claimOne(t, owner, "a")

	mail, cancel := owner.Subscribe(store.NewMail, "ops")
	defer cancel()
	for range 3 { // A listener that has just connected wakes everyone once, which proves nothing.
		enqueue(t, sender, "ops", "more")
		awaitSignal(t, mail)
	}
	testdb.Exec(t, url, `SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'LISTEN%'`)
	enqueue(t, sender, "ops", "unheard")
	awaitSignal(t, mail)
}

func awaitSignal(t *testing.T, wake <-chan struct{}) {
	t.Helper()
	select {
	case <-wake:
	case <-time.After(time.Minute):
		require.FailNow(t, "no signal came")
	}
}
