// Package testdb gives each test its own database, on one real PostgreSQL per test binary.
package testdb

import (
	"context"
	"crypto/rand"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"hubkeeper/internal/store"
)

// Main is a package's TestMain. It stops the server, then fails if a goroutine was left behind.
func Main(m goleak.TestingM) { goleak.VerifyTestMain(stopping{m}) }

type stopping struct{ goleak.TestingM }

func (s stopping) Run() int {
	defer stop()
	return s.TestingM.Run()
}

// URL creates an empty database, and returns a connection string that child processes can use too.
func URL(t testing.TB) string {
	t.Helper()
	require.NoError(t, start())
	return copyOf(t, emptyTemplate)
}

// Migrated is URL for a test whose subject is not the first start. It copies a new installation's database, which is far
// quicker than migrating one.
func Migrated(t testing.TB) string {
	t.Helper()
	require.NoError(t, start())
	require.NoError(t, migrateTemplate())
	url := copyOf(t, migratedTemplate)
	Exec(t, url, `UPDATE installation SET id = DEFAULT`)
	return url
}

// Latin1 is URL for a database in that encoding.
func Latin1(t testing.TB) string {
	t.Helper()
	require.NoError(t, start())
	return copyOf(t, `template0 ENCODING 'LATIN1' LOCALE 'C'`)
}

// Unowned is URL for a role that may connect, and make no table.
func Unowned(t testing.TB) string {
	t.Helper()
	url, role := URL(t), "guest_"+strings.ToLower(rand.Text())
	Exec(t, url, `REVOKE CREATE ON SCHEMA public FROM PUBLIC; CREATE ROLE `+role+` LOGIN`)
	return url + " user=" + role
}

func copyOf(t testing.TB, template string) string {
	t.Helper()
	name, ctx := "test_"+strings.ToLower(rand.Text()), context.WithoutCancel(t.Context())
	_, err := admin.Exec(ctx, "CREATE DATABASE "+name+" TEMPLATE "+template+strategy)
	require.NoError(t, err)
	t.Cleanup(func() {
		_, err := admin.Exec(ctx, "DROP DATABASE "+name+" WITH (FORCE)")
		require.NoError(t, err)
	})
	return urlOf(name)
}

// Store opens a store on a new database.
func Store(t testing.TB) *store.Store { return Open(t, Migrated(t)) }

// Open opens a store until the test ends.
func Open(t testing.TB, url string) *store.Store {
	t.Helper()
	s, err := store.Open(t.Context(), url, zerolog.Nop())
	require.NoError(t, err)
	t.Cleanup(s.Close)
	return s
}

// Exec runs SQL behind the store's back, to set a scene that would take too long to play.
func Exec(t testing.TB, url, sql string, args ...any) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), sql, args...)
	require.NoError(t, err)
}
