package moving

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"hubkeeper/internal/agentfs"
)

func FuzzBundle(f *testing.F) {
	f.Add(`{"format":1,"conversation":{"name":"ops","agent":"default","exported_at":"2027-01-01T00:00:00Z"}}`, "workspace/a/b", uint(0))
	f.Add(`{"format":2}`, "../x", uint(1100))
	f.Fuzz(func(t *testing.T, manifest, name string, cut uint) {
		var bundle bytes.Buffer
		w := NewWriter(&bundle)
		if w.File(name, strings.NewReader("text"), 4) != nil {
			return
		}
		require.NoError(t, w.File(ManifestFile, strings.NewReader(manifest), int64(len(manifest))))
		require.NoError(t, w.tar.Close())
		require.NoError(t, w.buffer.Flush())
		bundle.Truncate(bundle.Len() - int(cut%uint(bundle.Len())))
		dir, err := agentfs.Open(t.TempDir())
		require.NoError(t, err)
		defer dir.Close()
		m, err := Unpack(t.Context(), &bundle, dir)
		if err != nil {
			return
		}
		require.Equal(t, Format, m.Format)
		if m.Conversation != nil {
			_ = m.Conversation.Check() // It may refuse, but not panic.
		}
	})
}
