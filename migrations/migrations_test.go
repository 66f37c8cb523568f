package migrations

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// A restore runs each file whole, as plain SQL, inside its one transaction.
func TestEveryMigrationOnlyGoesUpAndFitsInATransaction(t *testing.T) {
	files, err := Files.ReadDir(".")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		text, err := Files.ReadFile(file.Name())
		require.NoError(t, err)
		require.NotRegexp(t, `(?i)\+goose (Down|NO TRANSACTION)`, string(text), file.Name())
	}
}
