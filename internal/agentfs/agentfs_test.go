package agentfs

import (
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func newDir(t *testing.T) *Dir {
	dir, err := Open(t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, dir.Close()) })
	return dir
}

func writing(text string, result error) func(io.Writer) error {
	return func(w io.Writer) error {
		if _, err := io.WriteString(w, text); err != nil {
			return err
		}
		return result
	}
}

func TestSymlinksAndFIFOsAreNeitherFollowedNorWaitedOn(t *testing.T) {
	dir, outside := newDir(t), t.TempDir()
	require.NoError(t, dir.Publish("folder/file", writing("x", nil)))
	require.NoError(t, dir.Symlink("folder/file", "link"))
	require.NoError(t, dir.Symlink(outside, "out"))
	require.NoError(t, syscall.Mkfifo(filepath.Join(dir.Name(), "fifo"), 0o600))
	for _, name := range []string{"folder", "link", "fifo"} {
		_, _, err := dir.OpenRegular(name, os.O_RDONLY)
		require.ErrorIs(t, err, ErrNotRegular, name)
	}
	_, err := dir.List("fifo")
	require.Error(t, err)
	require.Error(t, dir.Publish("fifo/file", writing("x", nil)))
	require.Error(t, dir.Publish("out/file", writing("x", nil)))
	assert.NoFileExists(t, filepath.Join(outside, "file"))
}

func TestPublishIsAllOrNothingAndTheAgentOwnsIt(t *testing.T) {
	dir := newDir(t)
	require.NoError(t, dir.Publish("a/file", writing("old", nil)))
	require.ErrorIs(t, dir.Publish("a/file", writing("new", syscall.ENOSPC)), syscall.ENOSPC)
	data, err := dir.ReadFile("a/file")
	require.NoError(t, err)
	assert.Equal(t, "old", string(data))
	uid, _ := Owner()
	for _, name := range []string{"a", "a/file"} {
		info, err := dir.Stat(name)
		require.NoError(t, err)
		assert.EqualValues(t, uid, info.Sys().(*syscall.Stat_t).Uid)
	}
	require.NoError(t, dir.WriteFile("a/.partial-crashed", nil, 0o600))
	require.NoError(t, dir.RemovePartials("a"))
	entries, err := dir.List("a")
	require.NoError(t, err)
	assert.Len(t, entries, 1)
}
