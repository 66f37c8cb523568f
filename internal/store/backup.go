package store

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// ErrBackupRunning means that another backup of this installation has not ended.
var ErrBackupRunning = errors.New("another backup is being taken: wait for it to end")

// Keys of advisory locks.
const (
	lockBackup int64 = 0x686b_0001 + iota
	// lockGenerationFiles is shared by all who move or delete a generation's files.
	lockGenerationFiles
)

const (
	schemaTable = "hubkeeper_schema"
	// liftTimeouts lifts limits that were meant for short work. Not every version of the server has them all.
	liftTimeouts = `SELECT set_config(name, '0', false) FROM pg_settings WHERE name IN
		('statement_timeout', 'lock_timeout', 'transaction_timeout', 'idle_in_transaction_session_timeout', 'idle_session_timeout')`
	// portableText makes COPY's text mean the same on every server, and gives it time.
	portableText = `SET DateStyle = 'ISO'; SET IntervalStyle = 'postgres'; SET extra_float_digits = 3; ` + liftTimeouts
	selectTables = `
		SELECT relname::text, ARRAY(SELECT attname::text FROM pg_attribute
			WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum)
		FROM pg_class c WHERE relkind = 'r' AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema())
			AND relname <> '` + schemaTable + `' ORDER BY relname`
)

// Table names a table and its stored columns.
type Table struct {
	Name    string   `json:"name"`
	Columns []string `json:"columns"`
}

func quoted(name string) string { return pgx.Identifier{name}.Sanitize() }

func (t Table) copyStatement(direction string) string {
	columns := make([]string, len(t.Columns))
	for i, column := range t.Columns {
		columns[i] = quoted(column)
	}
	return "COPY " + quoted(t.Name) + " (" + strings.Join(columns, ", ") + ") " + direction
}

// Sequence is the last value that one has given out.
type Sequence struct {
	Name string `json:"name"`
	Last int64  `json:"last"`
}

// Catalog is what a database holds, apart from its rows.
type Catalog struct {
	Schema    int64      `json:"schema"`
	Tables    []Table    `json:"tables"`
	Sequences []Sequence `json:"sequences"`
}

// Snapshot is the database at one instant, on a connection of its own. An installation has one at a time.
type Snapshot struct {
	Catalog
	Conversations []Conversation
	conn          *pgx.Conn
}

// Snapshot calls prepare once it is the only one. It calls hold for each ended generation, then for each live one, which has no State.
// Until it returns, no host compresses, retires or prunes a generation, so their files are where the snapshot says.
func (s *Store) Snapshot(ctx context.Context, prepare func() error, hold func(Generation) error) (_ *Snapshot, err error) {
	conn, err := pgx.ConnectConfig(ctx, s.pool.Config().ConnConfig)
	if err != nil {
		return nil, err
	}
	snapshot := &Snapshot{conn: conn}
	defer func() {
		if err != nil {
			snapshot.Close(ctx)
		}
	}()
	var alone bool
	if err := conn.QueryRow(ctx, `SELECT pg_try_advisory_lock($1)`, lockBackup).Scan(&alone); err != nil {
		return nil, err
	}
	if !alone {
		return nil, ErrBackupRunning
	}
	if err := prepare(); err != nil {
		return nil, err
	}
	if err := snapshot.begin(ctx); err != nil {
		return nil, err
	}
	if err := snapshot.eachGeneration(ctx, hold); err != nil {
		return nil, err
	}
	_, err = conn.Exec(ctx, `SELECT pg_advisory_unlock($1)`, lockGenerationFiles)
	return snapshot, err
}

func (s *Snapshot) begin(ctx context.Context) (err error) {
	if _, err := s.conn.Exec(ctx, portableText); err != nil {
		return err
	}
	if _, err := s.conn.Exec(ctx, `SELECT pg_advisory_lock($1)`, lockGenerationFiles); err != nil {
		return err
	}
	if err := s.lockTables(ctx); err != nil {
		return err
	}
	if err := s.conn.QueryRow(ctx, `SELECT max(version_id) FROM `+schemaTable).Scan(&s.Schema); err != nil {
		return err
	}
	s.Sequences, err = collect[Sequence](ctx, s.conn,
		`SELECT sequencename::text, last_value FROM pg_sequences WHERE schemaname = current_schema() AND last_value IS NOT NULL`)
	return err
}

// lockTables begins the transaction. The locks come before its instant, since a table that a migration rewrote after that would look empty.
func (s *Snapshot) lockTables(ctx context.Context) error {
	for {
		listed, err := collect[Table](ctx, s.conn, selectTables)
		if err != nil {
			return err
		}
		names := []string{schemaTable}
		for _, table := range listed {
			names = append(names, quoted(table.Name))
		}
		_, err = s.conn.Exec(ctx, `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; LOCK TABLE `+strings.Join(names, ", ")+` IN ACCESS SHARE MODE`)
		if err != nil {
			return err
		}
		s.Tables, err = collect[Table](ctx, s.conn, selectTables)
		if err != nil || slices.EqualFunc(listed, s.Tables, func(a, b Table) bool { return a.Name == b.Name }) {
			return err
		}
		// A migration has added a table meanwhile.
		if _, err := s.conn.Exec(ctx, `ROLLBACK`); err != nil {
			return err
		}
	}
}

// collect scans each row into a struct's fields, in order.
func collect[T any](ctx context.Context, conn *pgx.Conn, sql string) ([]T, error) {
	rows, _ := conn.Query(ctx, sql) // The rows report its error.
	return pgx.CollectRows(rows, pgx.RowToStructByPos[T])
}

func (s *Snapshot) eachGeneration(ctx context.Context, visit func(Generation) error) error {
	var g Generation
	rows, _ := s.conn.Query(ctx, selectGenerations+`true`) // The rows report its error.
	if _, err := pgx.ForEachRow(rows, g.fields(), func() error { return visit(g) }); err != nil {
		return err
	}
	var c Conversation
	rows, _ = s.conn.Query(ctx, `SELECT `+conversationColumns+` FROM conversations ORDER BY name`)
	_, err := pgx.ForEachRow(rows, c.fields(), func() error {
		s.Conversations = append(s.Conversations, c)
		return visit(Generation{ConversationID: c.ID, Name: c.Name, Dir: c.Dir, Rotation: Rotation{Generation: c.Session.Generation, SessionID: c.Session.ID}})
	})
	return err
}

// Copy writes a table in COPY's text format, with one Write for each row.
func (s *Snapshot) Copy(ctx context.Context, table Table, w io.Writer) error {
	_, err := s.conn.PgConn().CopyTo(ctx, w, table.copyStatement("TO STDOUT"))
	return err
}

// EndCopying lets the server forget the instant, which holds up its vacuuming.
func (s *Snapshot) EndCopying(ctx context.Context) error {
	_, err := s.conn.Exec(ctx, `COMMIT`)
	return err
}

// Close lets the next snapshot be taken.
func (s *Snapshot) Close(ctx context.Context) {
	// Closing would free the locks too, but only some time after it has returned.
	_, _ = s.conn.Exec(ctx, `ROLLBACK; SELECT pg_advisory_unlock_all()`)
	_ = s.conn.Close(ctx) // Nothing was written.
}
