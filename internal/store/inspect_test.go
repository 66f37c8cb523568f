package store_test

import (
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/store"
	"hubkeeper/internal/testdb"
)

func TestAnUnfitDatabaseIsRefusedWithItsRemedy(t *testing.T) {
	t.Parallel()
	for remedy, url := range map[string]string{
		"ENCODING 'UTF8'": testdb.Latin1(t),
		"OWNER TO":        testdb.Unowned(t),
	} {
		found, err := store.Inspect(t.Context(), url)
		require.NoError(t, err)
		assert.ErrorContains(t, found.Unfit(), remedy)
		_, err = store.Open(t.Context(), url, zerolog.Nop())
		assert.ErrorContains(t, err, remedy)
		_, err = store.BeginLoading(t.Context(), url, store.Catalog{Schema: 1})
		assert.ErrorContains(t, err, remedy)
	}
}

func TestOnlyADatabaseThatIsInUseMayBeOldOrInAnotherEncoding(t *testing.T) {
	for _, found := range []store.Inspection{{Major: 12, Encoding: "UTF8"}, {Major: 15, Encoding: "SQL_ASCII"}} {
		found.MayCreate, found.Known = true, 20
		assert.False(t, found.Unfit().Tolerated)
		found.Schema = 5
		assert.True(t, found.Unfit().Tolerated)
	}
	assert.Nil(t, store.Inspection{Major: 13, Encoding: "UTF8", Schema: 20, Known: 20}.Unfit(), "with no migration due, no table is made")
}

func TestMigrationsAndRestoresOutlastTheServersTimeouts(t *testing.T) {
	t.Parallel()
	url := testdb.URL(t)
	// Any DDL, and so any migration, now fails unless the limit has been lifted.
	testdb.Exec(t, url, `
		CREATE FUNCTION lifted() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
			ASSERT current_setting('statement_timeout') = '0' AND current_setting('idle_in_transaction_session_timeout') = '0'
				AND coalesce(current_setting('idle_session_timeout', true), '0') = '0', 'a timeout applies';
		END $$;
		CREATE EVENT TRIGGER lifted ON ddl_command_start EXECUTE FUNCTION lifted();
		DO $$ DECLARE setting text; BEGIN
			FOR setting IN SELECT name FROM pg_settings WHERE name ~ '^(statement|idle_.*session)_timeout$' LOOP
				EXECUTE format('ALTER DATABASE %I SET %I = %L', current_database(), setting, '1h');
			END LOOP;
		END $$`)
	loading, err := store.BeginLoading(t.Context(), url, store.Catalog{Schema: 1})
	if assert.NoError(t, err) {
		loading.Close()
	}
	testdb.Open(t, url)
}
