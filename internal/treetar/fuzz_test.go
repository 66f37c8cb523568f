package treetar_test

import (
	"archive/tar"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"hubkeeper/internal/agentfs"
	"hubkeeper/internal/treetar"
)

func FuzzUnpackStaysInItsFolder(f *testing.F) {
	f.Add("a/link", "a/link/x", byte(tar.TypeReg))
	f.Add("link", "link/", byte(tar.TypeDir))
	f.Add("link", "link", byte(tar.TypeReg))
	f.Add("./", "../x", byte(tar.TypeLink))
	f.Fuzz(func(t *testing.T, link, name string, kind byte) {
		root := t.TempDir()
		inside, outside := filepath.Join(root, "inside"), filepath.Join(root, "outside")
		require.NoError(t, os.Mkdir(inside, 0o700))
		require.NoError(t, os.Mkdir(outside, 0o700))
		dir, err := agentfs.Open(inside)
		require.NoError(t, err)
		defer dir.Close()
		// Either entry may be refused.
		_ = treetar.Unpack(dir, link, &tar.Header{Typeflag: tar.TypeSymlink, Linkname: outside}, nil)
		_ = treetar.Unpack(dir, name, &tar.Header{Typeflag: kind, Linkname: outside, Mode: 0o777}, strings.NewReader("text"))
		info, err := os.Stat(outside)
		require.NoError(t, err)
		require.EqualValues(t, 0o700, info.Mode().Perm())
		require.NoError(t, os.Remove(outside), "it is still empty")
		entries, err := os.ReadDir(root)
		require.NoError(t, err)
		require.Len(t, entries, 1)
	})
}
