package store

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"hubkeeper/internal/layout"
)

// storageSample is how many conversations' folders speak for all.
const storageSample = 200

// Storage is what a database knows of its data directory.
type Storage struct {
	// Mark is the zero value before the first start.
	Mark layout.Mark
	// Marked means that some directory has been given the Mark.
	Marked bool
	// Dirs are a sample of the folders that must exist, because their conversations have had sessions.
	Dirs []string
	// Known counts the folders, of those asked about, whose conversations the database has or once had.
	Known int
}

// querier is a connection or a transaction.
type querier interface {
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

// readOnly lends a connection on which nothing has been migrated, so use must cope with every released schema, and with none.
func readOnly(ctx context.Context, url string, use func(*pgx.Conn) error) error {
	config, ok := parseURL(url)
	if !ok {
		return errors.New("the connection string cannot be read")
	}
	// A named statement would outlive the connection in a pooler.
	config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeExec
	conn, err := pgx.ConnectConfig(ctx, config.ConnConfig)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return use(conn)
}

// scanIfTable leaves into alone if the schema is from before table.
func scanIfTable(ctx context.Context, q querier, table, sql string, params args, into ...any) error {
	var exists bool
	if err := q.QueryRow(ctx, `SELECT to_regclass($1) IS NOT NULL`, table).Scan(&exists); err != nil || !exists {
		return err
	}
	return q.QueryRow(ctx, sql, params...).Scan(into...)
}

// InspectStorage changes nothing. folders are some of the conversations' folders that a data directory holds.
func InspectStorage(ctx context.Context, url string, folders []string) (found Storage, err error) {
	err = readOnly(ctx, url, func(conn *pgx.Conn) error {
		found, err = readStorage(ctx, conn, folders)
		return err
	})
	return found, err
}

func readStorage(ctx context.Context, q querier, folders []string) (s Storage, err error) {
	for i, folder := range folders {
		folders[i] = storableText(folder)
	}
	// A folder's name is its conversation's and a random part, by which the sample is drawn. `rm` keeps folders and events.
	err = scanIfTable(ctx, q, "events", `
		SELECT id::text, coalesce(to_jsonb(i) ->> 'storage_id', ''), coalesce(to_jsonb(i) ->> 'storage_marked', 'false')::bool,
			ARRAY(SELECT dir FROM conversations WHERE session_id <> '' ORDER BY right(dir, 8) LIMIT $2),
			(SELECT count(*) FROM unnest($1::text[]) folder, substring(folder FROM '/(.*)-') named
				WHERE coalesce((SELECT dir = folder FROM conversations WHERE name = named), EXISTS (SELECT FROM events WHERE conversation = named)))
		FROM installation i`, args{folders, storageSample}, &s.Mark.Installation, &s.Mark.Storage, &s.Marked, &s.Dirs, &s.Known)
	return s, err
}

// ClaimStorage has claim judge a data directory and mark it, and then records that one is marked. Hosts do so one at a time.
func (s *Store) ClaimStorage(ctx context.Context, folders []string, claim func(Storage) error) error {
	return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		found, err := lockStorage(ctx, tx, folders)
		if err != nil {
			return err
		}
		if err := claim(found); err != nil {
			return err
		}
		_, err = tx.Exec(ctx, `UPDATE installation SET storage_marked = true WHERE NOT storage_marked`)
		return err
	})
}

func lockStorage(ctx context.Context, tx pgx.Tx, folders []string) (Storage, error) {
	if _, err := tx.Exec(ctx, `SELECT FROM installation FOR NO KEY UPDATE`); err != nil {
		return Storage{}, err
	}
	return readStorage(ctx, tx, folders)
}

// StorageMark is the mark that the installation's data directory has now.
func (s *Store) StorageMark(ctx context.Context) (mark layout.Mark, err error) {
	err = s.row(ctx, `SELECT id::text, storage_id FROM installation`, nil, &mark.Installation, &mark.Storage)
	return mark, err
}

// SetSeesStorage records whether a host has the installation's data directory in sight.
func (s *Store) SetSeesStorage(ctx context.Context, host string, sees bool) error {
	return s.exec(ctx, `UPDATE hosts SET sees_storage = $2 WHERE id = $1 AND sees_storage <> $2`, args{host, sees})
}

// MarkStorage returns the mark that the restored directory must be given. It follows Finish.
func (l *Loading) MarkStorage(ctx context.Context) (mark layout.Mark, err error) {
	err = l.conn.QueryRowContext(ctx, `UPDATE installation SET storage_id = '', storage_marked = true RETURNING id::text`).Scan(&mark.Installation)
	return mark, err
}
