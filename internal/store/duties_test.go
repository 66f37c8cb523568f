package store_test

import (
	"context"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/store"
	"hubkeeper/internal/testdb"
)

// perform tells spells of each start and end of its host's work.
func perform(t *testing.T, url, host string, term time.Duration, spells chan<- string) (stop func()) {
	s, done := testdb.Open(t, url), make(chan struct{})
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer close(done)
		s.Perform(ctx, store.Duty{Name: "chore", Host: host, Term: term}, func(ctx context.Context) {
			spells <- "+" + host
			<-ctx.Done()
			spells <- "-" + host
		})
	}()
	stop = func() {
		cancel()
		<-done
	}
	t.Cleanup(stop)
	return stop
}

func expectSpells(t *testing.T, spells <-chan string, want ...string) {
	t.Helper()
	for _, next := range want {
		select {
		case got := <-spells:
			require.Equal(t, next, got)
		case <-time.After(30 * time.Second):
			t.Fatalf("no %s", next)
		}
	}
}

func TestADutyPassesToItsOwnHostAtOnceAndToAnotherWhenGivenUpOrLapsed(t *testing.T) {
	t.Parallel()
	url, spells := testdb.Migrated(t), make(chan string, 100)
	testdb.Open(t, url)
	testdb.Exec(t, url, `INSERT INTO duties VALUES ('chore', 'a', now() + interval '1 hour')`)
	stopB := perform(t, url, "b", 5*time.Second, spells)
	stopA := perform(t, url, "a", time.Hour, spells)
	expectSpells(t, spells, "+a")
	stopA()
	expectSpells(t, spells, "-a", "+b")

	testdb.Exec(t, url, `UPDATE duties SET host = 'dead', held_until = now() + interval '1 hour'`)
	expectSpells(t, spells, "-b")
	testdb.Exec(t, url, `UPDATE duties SET held_until = now()`)
	expectSpells(t, spells, "+b")
	stopB()
	expectSpells(t, spells, "-b")
}

func TestAHolderThatCannotRenewStopsBeforeItsLeaseRunsOut(t *testing.T) {
	t.Parallel()
	url, spells, ctx := testdb.Migrated(t), make(chan string, 100), t.Context()
	perform(t, url, "a", 5*time.Second, spells)
	expectSpells(t, spells, "+a")
	conn, err := pgx.Connect(ctx, url)
	require.NoError(t, err)
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, `BEGIN; LOCK duties`)
	require.NoError(t, err)
	expectSpells(t, spells, "-a")
	var held bool
	require.NoError(t, conn.QueryRow(ctx, `SELECT held_until > clock_timestamp() FROM duties`).Scan(&held))
	assert.True(t, held)
	_, err = conn.Exec(ctx, `ROLLBACK`)
	require.NoError(t, err)
	expectSpells(t, spells, "+a")
}
