package store

import (
	"context"
	"errors"
	"strings"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

// args are a statement's parameters. Every statement goes through this file, and so through storable.
type args []any

// storableText replaces what PostgreSQL's text refuses and agents emit: NUL, and halves of surrogate pairs.
func storableText(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}

func (a args) storable() []any {
	for i, arg := range a {
		switch value := arg.(type) {
		case string:
			a[i] = storableText(value)
		case uuid.UUID:
			a[i] = pgtype.UUID{Bytes: value, Valid: true} // pgx would print it, fail to encode that, and parse it again.
		case *string:
			if value != nil {
				a[i] = storableText(*value)
			}
		}
	}
	return a
}

func (s *Store) exec(ctx context.Context, sql string, params args) error {
	_, err := s.pool.Exec(ctx, sql, params.storable()...)
	return err
}

func (s *Store) row(ctx context.Context, sql string, params args, into ...any) error {
	err := s.pool.QueryRow(ctx, sql, params.storable()...).Scan(into...)
	if errors.Is(err, pgx.ErrNoRows) {
		return ErrNotFound
	}
	return err
}

// list scans each row into the fields that a record names.
func list[T any](ctx context.Context, s *Store, sql string, params args, fields func(*T) []any) ([]T, error) {
	rows, err := s.pool.Query(ctx, sql, params.storable()...)
	if err != nil {
		return nil, err
	}
	return scanAll(rows, fields)
}

func scanAll[T any](rows pgx.Rows, fields func(*T) []any) ([]T, error) {
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (record T, err error) {
		err = row.Scan(fields(&record)...)
		return record, err
	})
}

// statement is one step of a transaction. With into it scans one row, and leaves into alone if there is none.
type statement struct {
	sql    string
	params args
	into   []any
	// read takes all the rows, in place of into.
	read func(pgx.Rows) error
	// event is what the statement puts on the timeline, if anything.
	event *Event
}

// transact runs statements as one transaction, in one round trip.
func (s *Store) transact(ctx context.Context, statements ...statement) error {
	var batch pgx.Batch
	for _, st := range statements {
		queued := batch.Queue(st.sql, st.params.storable()...)
		if st.read != nil {
			queued.Query(st.read)
		} else if st.into != nil {
			queued.QueryRow(func(row pgx.Row) error {
				if err := row.Scan(st.into...); !errors.Is(err, pgx.ErrNoRows) {
					return err
				}
				return nil
			})
		}
	}
	if err := s.pool.SendBatch(ctx, &batch).Close(); err != nil {
		return err
	}
	for _, st := range statements {
		if st.event != nil {
			s.observe(*st.event)
		}
	}
	return nil
}

// fenced runs statements under the conversation's row lock, and only while the lease holds.
func (s *Store) fenced(ctx context.Context, lease Lease, statements ...statement) error {
	hold := statement{sql: `SELECT ` + byIndex + `, hold_lease($1, $2)`, params: args{lease.ID, lease.Epoch}}
	return leaseError(s.transact(ctx, append([]statement{hold}, statements...)...))
}

// leaseError turns hold_lease's refusal into ErrLeaseLost.
func leaseError(err error) error {
	if sqlState(err) == stateLeaseLost {
		return ErrLeaseLost
	}
	return err
}

const (
	stateLeaseLost       = "HK001"
	stateUniqueViolation = "23505"
)

func sqlState(err error) string {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pgErr.Code
	}
	return ""
}

// IsUnreachable reports whether an error means that no connection to the database could be made.
func IsUnreachable(err error) bool {
	_, failed := errors.AsType[*pgconn.ConnectError](err)
	return failed
}
