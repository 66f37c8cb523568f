package archive

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"hubkeeper/internal/agentfs"
)

// Pack writes a tar of the regular files at and under roots. The same files give the same bytes.
// Symlinks, which an agent may have planted, are not followed.
func Pack(w io.Writer, home *agentfs.Dir, roots []string) error {
	out := tar.NewWriter(w)
	for _, root := range roots {
		if err := pack(out, home, root); err != nil {
			return err
		}
	}
	return out.Close()
}

func pack(out *tar.Writer, home *agentfs.Dir, name string) error {
	info, err := home.Lstat(name)
	switch {
	case err != nil:
		return err
	case info.Mode().IsRegular():
		return packFile(out, home, name)
	case !info.IsDir():
		return nil
	}
	entries, err := home.List(name)
	if err != nil {
		return err
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	for _, entry := range entries {
		if err := pack(out, home, path.Join(name, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

func packFile(out *tar.Writer, home *agentfs.Dir, name string) error {
	file, info, err := home.OpenRegular(name, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := out.WriteHeader(&tar.Header{Name: name, Size: info.Size(), Mode: int64(info.Mode().Perm()), ModTime: info.ModTime()}); err != nil {
		return err
	}
	_, err = io.CopyN(out, file, info.Size())
	return err
}

// Unpack puts Pack's files into a home, for its agent.
func Unpack(r io.Reader, home *agentfs.Dir) error {
	in := tar.NewReader(r)
	for {
		header, err := in.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, r) // A reader that verifies speaks up only at its end.
			return err
		}
		if err != nil {
			return err
		}
		err = home.Publish(header.Name, func(w io.Writer) error {
			_, err := io.Copy(w, in)
			return err
		})
		if err != nil {
			return err
		}
	}
}
