package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/database"

	"hubkeeper/internal/runstate"
	"hubkeeper/migrations"
)

// ErrNotEmpty means that a database has tables.
var ErrNotEmpty = errors.New("the database is not empty: set DATABASE_URL to a new one")

// Loading fills an empty database from a Snapshot. All of it, migrations too, is one transaction:
// however it ends before Commit, the database is still empty.
type Loading struct {
	db   *sql.DB
	conn *sql.Conn
	from Catalog
	// tables are those that the snapshot's schema has, and rearm puts back what was taken off them for loading.
	tables []Table
	rearm  []string
}

// KnownSchema is the version of this build's last migration.
func KnownSchema() (known int64, err error) {
	err = eachMigration(func(version int64, _ string) error {
		known = version
		return nil
	})
	return known, err
}

func eachMigration(visit func(version int64, statements string) error) error {
	files, err := migrations.Files.ReadDir(".")
	if err != nil {
		return err
	}
	for _, file := range files {
		version, versionErr := goose.NumericComponent(file.Name())
		statements, err := fs.ReadFile(migrations.Files, file.Name())
		if err := errors.Join(versionErr, err); err != nil {
			return err
		}
		if err := visit(version, string(statements)); err != nil {
			return fmt.Errorf("migration %d: %w", version, err)
		}
	}
	return nil
}

// BeginLoading gives the database the schema that the snapshot had.
func BeginLoading(ctx context.Context, url string, from Catalog) (_ *Loading, err error) {
	config, ok := parseURL(url)
	if !ok {
		return nil, errors.New("DATABASE_URL is not a PostgreSQL connection string")
	}
	l := &Loading{db: stdlib.OpenDB(*config.ConnConfig), from: from}
	if l.conn, err = l.db.Conn(ctx); err != nil {
		return nil, errors.Join(err, l.db.Close())
	}
	if err := l.begin(ctx); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// native reaches what database/sql, which goose needs, has no call for.
func (l *Loading) native(use func(*pgx.Conn) error) error {
	return l.conn.Raw(func(conn any) error { return use(conn.(*stdlib.Conn).Conn()) })
}

func (l *Loading) exec(ctx context.Context, statements string, params ...any) error {
	_, err := l.conn.ExecContext(ctx, statements, params...)
	return err
}

func (l *Loading) begin(ctx context.Context) error {
	if err := l.native(func(conn *pgx.Conn) error { return requireFit(ctx, conn) }); err != nil {
		return err
	}
	if err := l.exec(ctx, portableText+`; BEGIN`); err != nil {
		return err
	}
	var used bool
	if err := l.conn.QueryRowContext(ctx, `SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = current_schema())`).Scan(&used); err != nil {
		return err
	}
	if used {
		return ErrNotEmpty
	}
	if err := l.migrate(ctx, func(version int64) bool { return version <= l.from.Schema }); err != nil {
		return err
	}
	return l.native(func(conn *pgx.Conn) error { return l.disarm(ctx, conn) })
}

// migrate runs the files itself, as goose would commit each.
func (l *Loading) migrate(ctx context.Context, wanted func(version int64) bool) error {
	return eachMigration(func(version int64, statements string) error {
		if !wanted(version) {
			return nil
		}
		return l.exec(ctx, statements)
	})
}

// disarm lets rows come in any order and set off nothing, with no need of a superuser.
func (l *Loading) disarm(ctx context.Context, conn *pgx.Conn) (err error) {
	type change struct{ Off, On string }
	changes, err := collect[change](ctx, conn, `
		SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname),
			format('ALTER TABLE %s ADD CONSTRAINT %I %s', conrelid::regclass, conname, pg_get_constraintdef(oid))
		FROM pg_constraint WHERE contype = 'f' AND connamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema())`)
	if err != nil {
		return err
	}
	if l.tables, err = collect[Table](ctx, conn, selectTables); err != nil {
		return err
	}
	for _, table := range l.tables {
		name := quoted(table.Name)
		changes = append(changes, change{`TRUNCATE ` + name + `; ALTER TABLE ` + name + ` DISABLE TRIGGER USER`, `ALTER TABLE ` + name + ` ENABLE TRIGGER USER`})
	}
	for _, c := range changes {
		if _, err := conn.Exec(ctx, c.Off); err != nil {
			return err
		}
		l.rearm = append(l.rearm, c.On)
	}
	return nil
}

// Has is false for another program's table, which shared the original's schema.
func (l *Loading) Has(table Table) bool {
	return slices.ContainsFunc(l.tables, func(own Table) bool { return own.Name == table.Name })
}

// Copy adds rows that Snapshot.Copy wrote.
func (l *Loading) Copy(ctx context.Context, table Table, rows io.Reader) error {
	return l.native(func(conn *pgx.Conn) error {
		_, err := conn.PgConn().CopyFrom(ctx, rows, table.copyStatement("FROM STDIN"))
		return err
	})
}

// Finish brings the schema up to date, and makes the copy an installation of its own: paused, with nothing under way.
func (l *Loading) Finish(ctx context.Context) error {
	if err := l.exec(ctx, strings.Join(l.rearm, ";")); err != nil {
		return err
	}
	for _, sequence := range l.from.Sequences {
		if err := l.exec(ctx, `SELECT setval(to_regclass($1), $2)`, quoted(sequence.Name), sequence.Last); err != nil {
			return err
		}
	}
	if err := l.migrate(ctx, func(version int64) bool { return version > l.from.Schema }); err != nil {
		return err
	}
	if err := l.recordMigrations(ctx); err != nil {
		return err
	}
	// A CLI that was running repeats the names that it started with, so the database's must win over its transcript's.
	return l.exec(ctx, `
		UPDATE installation SET id = gen_random_uuid(), paused_at = now(), restored_at = now();
		UPDATE conversations SET title_unwritten = title_unwritten OR title <> '', tag_unwritten = tag_unwritten OR tag <> ''
			WHERE id IN (SELECT conversation_id FROM runs WHERE ended_at IS NULL);
		UPDATE conversations SET host = NULL, lease_until = NULL, state = 'asleep' WHERE host IS NOT NULL OR lease_until IS NOT NULL;
		UPDATE runs SET ended_at = now(), activity = '', stop_reason = '`+string(runstate.Orphaned)+`',
			stop_detail = 'it was running when the backup was taken' WHERE ended_at IS NULL;
		DELETE FROM requests WHERE done_at IS NULL;
		DELETE FROM breakers;
		TRUNCATE duties, chat_listeners, hosts;
		`+skipChatHistory+`;
		ANALYZE conversations, messages, turns, search_passages`)
}

func (l *Loading) recordMigrations(ctx context.Context) error {
	versions, err := database.NewStore(database.DialectPostgres, schemaTable)
	if err != nil {
		return err
	}
	record := func(version int64, _ string) error {
		return versions.Insert(ctx, l.conn, database.InsertRequest{Version: version})
	}
	if err := versions.CreateVersionTable(ctx, l.conn); err != nil {
		return err
	}
	if err := record(0, ""); err != nil {
		return err
	}
	return eachMigration(record)
}

// EachPath visits every conversation's folder, with no summary and then with each one that it has.
func (l *Loading) EachPath(ctx context.Context, visit func(dir, summary string) error) error {
	return l.native(func(conn *pgx.Conn) error {
		var dir, summary string
		rows, _ := conn.Query(ctx, `SELECT dir, '' FROM conversations
			UNION ALL SELECT dir, markdown FROM rotations JOIN conversations c ON c.id = conversation_id`) // The rows report its error.
		_, err := pgx.ForEachRow(rows, []any{&dir, &summary}, func() error { return visit(dir, summary) })
		return err
	})
}

// Commit makes it all real.
func (l *Loading) Commit(ctx context.Context) error { return l.exec(ctx, `COMMIT`) }

// Close drops what was not committed.
func (l *Loading) Close() { _, _ = l.conn.Close(), l.db.Close() }
