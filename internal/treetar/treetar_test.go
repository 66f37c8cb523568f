package treetar_test

import (
	"archive/tar"
	"bytes"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/agentfs"
	"hubkeeper/internal/treetar"
)

func newDir(t *testing.T) *agentfs.Dir {
	dir, err := agentfs.Open(t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, dir.Close()) })
	return dir
}

func unpackAll(t *testing.T, packed io.Reader, dir *agentfs.Dir) (names []string) {
	for in := tar.NewReader(packed); ; {
		header, err := in.Next()
		if err != nil {
			require.Equal(t, io.EOF, err)
			return names
		}
		require.NoError(t, treetar.Unpack(dir, header.Name, header, in))
		names = append(names, header.Name)
	}
}

func TestATreeComesBackWithoutItsPipesOrWhatItsSymlinksName(t *testing.T) {
	from, to, modified := newDir(t), newDir(t), time.Unix(1_000_000_000, 0)
	require.NoError(t, from.Mkdir("empty", 0o755))
	for _, name := range []string{"run", "skipped", "\xff"} {
		require.NoError(t, from.WriteFile(name, []byte("text"), 0o600))
	}
	require.NoError(t, from.Chmod("run", 0o750|os.ModeSetuid))
	require.NoError(t, from.Chtimes("run", modified, modified))
	require.NoError(t, from.Symlink("empty", "link"))
	require.NoError(t, syscall.Mkfifo(from.Name()+"/pipe", 0o600))

	var packed bytes.Buffer
	tw := tar.NewWriter(&packed)
	require.NoError(t, treetar.Pack(t.Context(), tw, from, ".", "w", func(name string) bool { return name == "skipped" }))
	require.NoError(t, treetar.Pack(t.Context(), tw, from, "link/.", "again", nil))
	require.NoError(t, tw.Close())
	assert.Equal(t, []string{"w/", "w/empty/", "w/link", "w/run", "w/\xff", "again"}, unpackAll(t, &packed, to))
	info, err := to.Stat("w/run")
	require.NoError(t, err)
	assert.Equal(t, []any{os.FileMode(0o750), modified}, []any{info.Mode(), info.ModTime()})

	for _, name := range []string{"../x", "/x", "w/link/x", "w/run/x"} {
		assert.ErrorIs(t, treetar.Unpack(to, name, &tar.Header{Typeflag: tar.TypeReg}, strings.NewReader("")), treetar.ErrUnsafe, name)
	}
}

// meddler changes the tree as soon as the first header is written.
type meddler struct {
	bytes.Buffer
	meddle func()
}

func (m *meddler) Write(p []byte) (int, error) {
	if m.Len() == 0 && len(p) > 0 {
		m.meddle()
	}
	return m.Buffer.Write(p)
}

func TestFilesThatChangeMeanwhileDoNotFailTheWhole(t *testing.T) {
	const size = 3 << 20
	for _, newSize := range []int64{1, 2 * size} {
		from, to := newDir(t), newDir(t)
		for _, name := range []string{"a", "b", "c"} {
			require.NoError(t, from.WriteFile(name, make([]byte, size), 0o600))
		}
		packed := &meddler{meddle: func() {
			require.NoError(t, os.Truncate(from.Name()+"/a", newSize))
			require.NoError(t, from.Remove("b"))
		}}
		tw := tar.NewWriter(packed)
		require.NoError(t, treetar.Pack(t.Context(), tw, from, ".", "", nil))
		require.NoError(t, tw.Close())
		assert.Equal(t, []string{"a", "c"}, unpackAll(t, packed, to))
		info, err := to.Stat("a")
		require.NoError(t, err)
		assert.EqualValues(t, size, info.Size())
	}
}
