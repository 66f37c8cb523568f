package backup

import (
	"archive/tar"
	"bytes"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/store"
)

// FuzzReader changes the tar, since zstd would refuse nearly every change to the file.
func FuzzReader(f *testing.F) {
	plain, err := zstd.DecodeTo(nil, firstSchema(f, func(*opening) {}, "conversations/old",
		entry{tar.Header{Name: "conversations/old/home/link", Typeflag: tar.TypeSymlink, Linkname: "x"}, ""}))
	require.NoError(f, err)
	f.Add(plain)
	f.Add(plain[:1500])
	f.Fuzz(func(t *testing.T, changed []byte) {
		in, err := newReader(bytes.NewReader(zstd.EncodeTo(nil, changed)))
		if err != nil {
			return
		}
		defer in.decoder.Close()
		_, _ = in.walk(t.Context(), visitor{ // It may refuse the rest, but what it has given out must be safe.
			rows: func(store.Table, io.Reader) error { return nil },
			file: func(header *tar.Header, _ io.Reader) error {
				require.True(t, filepath.IsLocal(header.Name), header.Name)
				require.Regexp(t, tree(), filepath.Clean(header.Name))
				return nil
			},
		})
	})
}

// FuzzEntryNames gets past tar's checksum of a header, which FuzzReader seldom does.
func FuzzEntryNames(f *testing.F) {
	for _, name := range []string{"conversations/a/home/x", "conversations/a/home/link/x", "conversations/a/home/../../x", "database/0/1", "database/-1/1"} {
		f.Add(name, byte(tar.TypeReg))
	}
	const link = "conversations/a/home/link"
	f.Fuzz(func(t *testing.T, name string, kind byte) {
		in := reader{opening: opening{Database: store.Catalog{Tables: []store.Table{{}}}}, symlinks: map[[32]byte]bool{}}
		require.NoError(t, in.checkFile(link, tar.TypeSymlink))
		_ = in.visit(&tar.Header{Name: name, Typeflag: kind}, visitor{ // Most are refused.
			rows: func(store.Table, io.Reader) error { return nil },
			file: func(*tar.Header, io.Reader) error {
				require.Regexp(t, tree(), filepath.Clean(name))
				require.False(t, strings.HasPrefix(filepath.Clean(name), link+"/"), name)
				return nil
			},
		})
	})
}
