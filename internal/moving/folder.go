package moving

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"hubkeeper/internal/agentfs"
	"hubkeeper/internal/treetar"
)

// Save writes a bundle as a private folder, which gets its name only once it is whole. It calls open if that name is free.
func Save(ctx context.Context, folder string, progress io.Writer, open func() (io.ReadCloser, error)) (m Manifest, err error) {
	if folder, err = filepath.Abs(folder); err != nil {
		return m, err
	}
	if entries, err := os.ReadDir(folder); len(entries) > 0 {
		return m, fmt.Errorf("%s is not empty: name a new folder", folder)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return m, err
	}
	partial, err := os.MkdirTemp(filepath.Dir(folder), ".partial-export-")
	if err != nil {
		return m, err
	}
	defer os.RemoveAll(partial)
	dir, err := agentfs.Open(partial)
	if err != nil {
		return m, err
	}
	defer dir.Close()
	bundle, err := open()
	if err != nil {
		return m, err
	}
	defer bundle.Close()
	if m, err = Unpack(ctx, io.TeeReader(bundle, progress), dir); errors.Is(err, ErrBad) {
		return m, fmt.Errorf("nothing was exported, and the daemon's log says why: %w", err)
	} else if err != nil {
		return m, fmt.Errorf("nothing was exported: %w", err)
	}
	if err := treetar.Sync(dir); err != nil {
		return m, err
	}
	// Unlike os.Rename, this takes the place of an empty folder.
	if err := syscall.Rename(partial, folder); err != nil {
		return m, fmt.Errorf("give the export the name %s: %w", folder, err)
	}
	return m, treetar.Sync(dir)
}
