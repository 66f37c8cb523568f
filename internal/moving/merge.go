package moving

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	"hubkeeper/archive"
	"hubkeeper/internal/agentfs"
	"hubkeeper/internal/treetar"
)

// Merge durably moves what is in the folder from into the folder to, which nothing else may be writing. If that would replace
// anything, it moves nothing. What is the same on both sides is passed over, so a merge that was cut short can be repeated.
func Merge(ctx context.Context, root *agentfs.Dir, from, to string) error {
	m := merger{root, from, to}
	if err := m.walk(ctx, ".", func(string, string) error { return nil }); err != nil {
		return err
	}
	if err := treetar.Sync(root); err != nil {
		return err
	}
	if err := m.walk(ctx, ".", root.Rename); err != nil {
		return err
	}
	return treetar.Sync(root)
}

type merger struct {
	root     *agentfs.Dir
	from, to string
}

// walk descends only where both sides have a real folder, so no path goes through a symlink.
func (m merger) walk(ctx context.Context, name string, move func(from, to string) error) error {
	from, to := path.Join(m.from, name), path.Join(m.to, name)
	present, err := m.root.Lstat(to)
	if errors.Is(err, fs.ErrNotExist) {
		return move(from, to)
	}
	arriving, arrivingErr := m.root.Lstat(from)
	if err := errors.Join(err, arrivingErr, ctx.Err()); err != nil {
		return err
	}
	if !present.IsDir() || !arriving.IsDir() {
		if present.Mode().Type() == arriving.Mode().Type() && present.Size() == arriving.Size() {
			old, err := m.content(ctx, to, present)
			fresh, freshErr := m.content(ctx, from, arriving)
			if err := errors.Join(err, freshErr); err != nil || old == fresh {
				return err
			}
		}
		return fmt.Errorf("the conversation already has another %q, so nothing was imported: move one of the two away, or import under a new name", name)
	}
	entries, err := m.root.List(from)
	for _, entry := range entries {
		if err := m.walk(ctx, path.Join(name, entry.Name()), move); err != nil {
			return err
		}
	}
	return err
}

// content is a symlink's target, or a file's digest.
func (m merger) content(ctx context.Context, name string, info fs.FileInfo) (string, error) {
	if info.Mode().Type() == fs.ModeSymlink {
		return m.root.Readlink(name)
	}
	file, _, err := m.root.OpenRegular(name, os.O_RDONLY)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return archive.Digest(ctx, func(w io.Writer) error {
		_, err := io.Copy(w, file)
		return err
	})
}
