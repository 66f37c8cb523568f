package store

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
)

// ErrSharedSessions means that a pooler hands one server session to several clients in turn.
var ErrSharedSessions = errors.New("a pooler in transaction or statement mode is in the way, and would lose hubkeeper's locks and notifications: " +
	"give this database pool_mode=session, or connect to PostgreSQL itself")

const sessionChecks = 5

// requireOwnSessions is also the first ping. Its statements are not prepared, so that such a pooler fails it for the true reason.
func requireOwnSessions(ctx context.Context, first *pgx.Conn) error {
	// A pooler makes up the process id that it announces.
	session, err := sessionOf(ctx, first)
	if err != nil || session == first.PgConn().PID() {
		return err
	}
	second, err := pgx.ConnectConfig(ctx, first.Config())
	if err != nil {
		return err
	}
	defer second.Close(ctx)
	// One that shares sessions soon gives the second client the first's, or the first another.
	for range sessionChecks {
		other, otherErr := sessionOf(ctx, second)
		again, err := sessionOf(ctx, first)
		if err := errors.Join(otherErr, err); err != nil {
			return err
		}
		if other == session || again != session {
			return ErrSharedSessions
		}
	}
	return nil
}

func sessionOf(ctx context.Context, conn *pgx.Conn) (pid uint32, err error) {
	err = conn.QueryRow(ctx, `SELECT pg_backend_pid()`, pgx.QueryExecModeSimpleProtocol).Scan(&pid)
	return pid, err
}
