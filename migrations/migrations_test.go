package migrations_test

import (
	"context"
	"math"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/pressly/goose/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/testdb"
	"hubkeeper/migrations"
)

func TestMain(m *testing.M) { testdb.Main(m) }

// released is the schema of the last release, whose supervisors keep running while a newer one migrates.
const released = 20

// eachMigration visits those after one version, up to another.
func eachMigration(t *testing.T, after, upTo int64, visit func(name, text string)) {
	files, err := migrations.Files.ReadDir(".")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		version, err := goose.NumericComponent(file.Name())
		require.NoError(t, err)
		text, err := migrations.Files.ReadFile(file.Name())
		require.NoError(t, err)
		if after < version && version <= upTo {
			visit(file.Name(), string(text))
		}
	}
}

// A restore runs each file whole, as plain SQL, inside its one transaction.
func TestEveryMigrationOnlyGoesUpAndFitsInATransaction(t *testing.T) {
	eachMigration(t, 0, math.MaxInt64, func(name, text string) {
		require.NotRegexp(t, `(?i)\+goose (Down|NO TRANSACTION)`, text, name)
	})
}

const (
	columns = `
		CREATE TEMP VIEW columns AS SELECT attrelid, attnum, attrelid::regclass || '.' || attname AS name, format_type(atttypid, atttypmod) AS type,
			attnotnull AS never_null, atthasdef OR attidentity <> '' OR NOT attnotnull AS optional
		FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
		WHERE relnamespace = 'public'::regnamespace AND relkind = 'r' AND attnum > 0 AND NOT attisdropped;
		CREATE TEMP TABLE old_columns AS SELECT attrelid, attnum FROM columns`
	// offers are what the release's statements may rely on.
	offers = `
		SELECT name || ' is ' || type FROM columns
		UNION SELECT name || ' is never null' FROM columns WHERE never_null
		UNION SELECT name || ' may be left out' FROM columns WHERE optional
		UNION SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indisunique AND indrelid IN (SELECT attrelid FROM columns)
		UNION SELECT oid::regprocedure || ' returns ' || pg_get_function_result(oid) FROM pg_proc WHERE pronamespace = 'public'::regnamespace
		UNION SELECT 'sequence ' || sequencename FROM pg_sequences`
	// demands are what its writes must satisfy. A rule that involves a new column is for that column's default to satisfy.
	demands = `
		WITH rules AS (
			SELECT pg_get_constraintdef(oid) AS rule, conrelid AS attrelid, conkey AS attnums FROM pg_constraint WHERE contype IN ('c', 'f', 'u', 'p', 'x')
			UNION SELECT pg_get_indexdef(indexrelid), indrelid, ARRAY(SELECT refobjsubid::smallint FROM pg_depend
				WHERE classid = 'pg_class'::regclass AND objid = indexrelid AND refobjsubid > 0) FROM pg_index WHERE indisunique)
		SELECT attrelid::regclass || ': ' || rule FROM rules
		WHERE attrelid IN (SELECT attrelid FROM old_columns) AND attnums <@ ARRAY(SELECT attnum FROM old_columns o WHERE o.attrelid = rules.attrelid)
		UNION SELECT name || ' must be given' FROM columns WHERE NOT optional AND attrelid IN (SELECT attrelid FROM old_columns)
		UNION SELECT name || ' takes no null' FROM columns JOIN old_columns USING (attrelid, attnum) WHERE never_null`
)

// oldSchema is a database as the last release left it.
type oldSchema struct {
	t               *testing.T
	conn            *pgx.Conn
	offers, demands []string
}

func newOldSchema(t *testing.T) *oldSchema {
	conn, err := pgx.Connect(t.Context(), testdb.URL(t))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, conn.Close(context.WithoutCancel(t.Context()))) })
	s := &oldSchema{t: t, conn: conn}
	eachMigration(t, 0, released, func(_, text string) { s.exec(text) })
	s.exec(columns)
	s.offers, s.demands = s.read(offers), s.read(demands)
	return s
}

func (s *oldSchema) exec(sql string) {
	_, err := s.conn.Exec(s.t.Context(), sql)
	require.NoError(s.t, err)
}

func (s *oldSchema) read(query string) []string {
	rows, _ := s.conn.Query(s.t.Context(), query) // The rows report its error.
	facts, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(s.t, err)
	return facts
}

// breaks returns the offers that are gone, and the demands that are new.
func (s *oldSchema) breaks() []string {
	without := func(all, some []string) []string {
		return slices.DeleteFunc(slices.Clone(all), func(fact string) bool { return slices.Contains(some, fact) })
	}
	return append(without(s.offers, s.read(offers)), without(s.read(demands), s.demands)...)
}

func TestNoMigrationBreaksASupervisorOfTheLastRelease(t *testing.T) {
	s := newOldSchema(t)
	eachMigration(t, released, math.MaxInt64, func(name, text string) {
		s.exec(text)
		require.Empty(t, s.breaks(), "%s may only add: see docs/upgrade.md", name)
	})
}

func TestTheCheckFindsEachKindOfBreak(t *testing.T) {
	s := newOldSchema(t)
	for _, change := range []string{
		`DROP TABLE breakers`,
		`ALTER TABLE turns RENAME reply TO answer`,
		`ALTER TABLE turns ALTER crashes TYPE bigint`,
		`ALTER TABLE turns ALTER reply DROP DEFAULT`,
		`ALTER TABLE turns ALTER reply DROP NOT NULL`,
		`ALTER TABLE turns ALTER ended_at SET DEFAULT now(), ALTER ended_at SET NOT NULL`,
		`ALTER TABLE turns ADD mood text NOT NULL`,
		`ALTER TABLE turns ADD CHECK (crashes < 3)`,
		`CREATE UNIQUE INDEX ON messages (text)`,
		`DROP INDEX messages_idempotency`,
		`DROP FUNCTION hold_lease`,
	} {
		s.exec(`BEGIN; ` + change)
		assert.NotEmpty(t, s.breaks(), change)
		s.exec(`ROLLBACK`)
	}
}
