package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/moving"
)

func TestInputAsWindowsSavesIt(t *testing.T) {
	t.Parallel()
	h := hubtest.NewOnStandIn(t)
	h.Serve()
	for _, command := range []string{"send", "chat"} {
		sent := h.Run("caf\xe9\r\n", command, "ops")
		assert.Equal(t, "You said: caf\uFFFD\n", sent.Stdout, command)
		assert.Contains(t, sent.Stderr, "not all UTF-8", command)
	}

	folder := filepath.Join(t.TempDir(), "ops")
	h.OK("export", "ops", folder)
	for _, name := range []string{moving.ManifestFile, moving.MessagesFile} {
		text, err := os.ReadFile(filepath.Join(folder, name))
		require.NoError(t, err)
		text, err = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(text)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), text, 0o600))
	}
	h.OK("import", "copy", folder)
	assert.EqualValues(t, 3, h.Ask("copy", "again").Seq, "it follows the two that came with it")
}
