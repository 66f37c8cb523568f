package rotate_test

import (
	"archive/tar"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"hubkeeper/internal/layout"
)

func TestAnExportFailsIfItsConversationIsRemovedMeanwhile(t *testing.T) {
	r := newRig(t)
	workspace := r.Data.Path(layout.Workspace(r.subject.Lease.Dir))
	for _, name := range []string{"a", "b"} {
		require.NoError(t, os.WriteFile(filepath.Join(workspace, name), make([]byte, 1<<20), 0o600))
	}
	bundle, err := r.Export(t.Context(), r.conversation())
	require.NoError(t, err)
	defer bundle.Close()
	for entries, name := tar.NewReader(bundle), ""; name != "workspace/a"; {
		header, err := entries.Next()
		require.NoError(t, err)
		name = header.Name
	}

	require.NoError(t, r.Store.Delete(t.Context(), r.subject.Lease))
	require.NoError(t, os.RemoveAll(workspace))
	_, err = io.Copy(io.Discard, bundle)
	require.ErrorContains(t, err, "removed during its export")
}
