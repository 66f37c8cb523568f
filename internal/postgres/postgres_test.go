package postgres

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func execute(ctx context.Context, s *Server, sql string) error {
	conn, err := pgx.Connect(ctx, s.URL())
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, sql)
	return errors.Join(err, conn.Close(ctx))
}

func TestThePrivateServer(t *testing.T) {
	closed := t.TempDir()
	require.NoError(t, os.Chmod(closed, 0o700))
	dir := filepath.Join(closed, strings.Repeat("longer than a socket's path ", 5))
	require.NoError(t, os.MkdirAll(filepath.Join(dir, "data.partial", "half-made"), 0o700))
	s, err := Start(t.Context(), dir, "", zerolog.Nop())
	require.NoError(t, err, "it starts below a closed folder, after an initdb that was cut short")
	require.NoError(t, execute(t.Context(), s, `CREATE TABLE kept ()`))

	t.Run("comes back with its data after it is killed", func(t *testing.T) {
		lock, err := os.ReadFile(filepath.Join(dir, clusterDir, "postmaster.pid"))
		require.NoError(t, err)
		pid, err := strconv.Atoi(strings.Fields(string(lock))[0])
		require.NoError(t, err)
		require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
		require.Eventually(t, func() bool { return execute(t.Context(), s, `TABLE kept`) == nil }, time.Minute, 20*time.Millisecond)
	})
	t.Run("is not shared", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		_, err := Start(ctx, dir, "", zerolog.Nop())
		require.ErrorContains(t, err, "stop the other hubkeeper")
	})
	s.Stop()

	t.Run("says in one line that it cannot start", func(t *testing.T) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, clusterDir, "postgresql.conf"), []byte("no_such_setting = 1"), 0o600))
		_, err := Start(t.Context(), dir, "", zerolog.Nop())
		require.ErrorContains(t, err, "postgresql.conf")
		assert.NotContains(t, err.Error(), "\n")
	})
	t.Run("names the version that its files need", func(t *testing.T) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, clusterDir, "PG_VERSION"), []byte("99\n"), 0o600))
		_, err := Start(t.Context(), dir, "", zerolog.Nop())
		require.ErrorContains(t, err, "postgresql-99")
	})
}

func TestNotInstalled(t *testing.T) {
	_, err := Start(t.Context(), t.TempDir(), t.TempDir(), zerolog.Nop())
	require.ErrorIs(t, err, ErrNotInstalled)
}
