package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
)

const (
	// migrationLockWait is well under PostgreSQL's deadlock_timeout, so a migration steps back before a running host's work is aborted.
	migrationLockWait = "100ms"
	migrationPause    = 200 * time.Millisecond
	// migrationPatience leaves time for a backup, which holds every table until it has copied them.
	migrationPatience = 10 * time.Minute

	stateLockNotAvailable = "55P03"
	stateDeadlock         = "40P01"
)

// migrationDB has connections of its own, which wait only briefly for a lock: every other host's work queues behind a migration that waits.
func (s *Store) migrationDB() *sql.DB {
	return stdlib.OpenDB(*s.pool.Config().ConnConfig, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, liftTimeouts+`; SET lock_timeout = '`+migrationLockWait+`'`)
		return err
	}))
}

// migrateBetweenOthers tries again for as long as other hosts' work is in the way.
func (s *Store) migrateBetweenOthers(ctx context.Context, migrator *goose.Provider) error {
	for began, told := time.Now(), false; ; told = true {
		_, err := migrator.Up(ctx)
		if state := sqlState(err); state != stateLockNotAvailable && state != stateDeadlock || time.Since(began) > migrationPatience {
			return err
		}
		if !told {
			s.log.Info().Msg("waiting to migrate, between other hosts' transactions")
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(migrationPause):
		}
	}
}
