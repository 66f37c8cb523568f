package moving

import (
	"archive/tar"
	"bytes"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/agentfs"
)

func TestASparseEntryIsRefusedBeforeItIsWrittenOut(t *testing.T) {
	var packed bytes.Buffer
	w := tar.NewWriter(&packed)
	// The library writes no sparse records, so they get their names afterwards.
	records := map[string]string{"XXX.sparse.size": "1048576", "XXX.sparse.numblocks": "1", "XXX.sparse.map": "1048576,0"}
	require.NoError(t, w.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: "workspace/holes", PAXRecords: records}))
	require.NoError(t, w.Close())
	folder := t.TempDir()
	dir, err := agentfs.Open(folder)
	require.NoError(t, err)
	defer dir.Close()

	_, err = Unpack(t.Context(), bytes.NewReader(bytes.ReplaceAll(packed.Bytes(), []byte("XXX."), []byte("GNU."))), dir)
	require.ErrorIs(t, err, ErrBad)
	assert.ErrorContains(t, err, "sparse")
	assert.NoFileExists(t, folder+"/workspace/holes")
}

func TestAWorkspacesLinkToItsArchivesMayBePassedAsThem(t *testing.T) {
	workspace, archives := t.TempDir(), t.TempDir()
	link := workspace + "/" + ArchiveMount
	require.NoError(t, os.WriteFile(archives+"/old.md", nil, 0o600))
	require.NoError(t, os.Symlink(archives, link))

	require.ErrorContains(t, Source{Workspace: workspace}.checkFolders(), "pass that folder as --archives")
	require.NoError(t, Source{Workspace: workspace, Archives: link}.checkFolders())
}
