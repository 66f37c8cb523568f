package treetar

import (
	"errors"
	"io/fs"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"hubkeeper/internal/agentfs"
)

// Link makes a hard link to each regular file at or under root, so that it can be packed even after it is removed.
// place is given the file's path in dir, and says where on the host its link goes. What Pack would pass over, Link does too.
func Link(dir *agentfs.Dir, root string, place func(name string) string) error {
	parent, err := descend(dir, path.Dir(root), false)
	if err != nil {
		return unlessAgentsDoing(err)
	}
	defer parent.Close()
	return link(parent, root, place)
}

func link(parent *os.File, name string, place func(string) string) error {
	if len(name) >= unix.PathMax {
		return nil
	}
	base := path.Base(name)
	var named unix.Stat_t
	if err := unix.Fstatat(int(parent.Fd()), base, &named, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return unlessAgentsDoing(err)
	}
	if named.Mode&unix.S_IFMT == unix.S_IFREG {
		if err := unix.Linkat(int(parent.Fd()), base, unix.AT_FDCWD, place(name), 0); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	folder, err := openIn(parent, base, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return unlessAgentsDoing(err)
	}
	defer folder.Close()
	children, err := folder.Readdirnames(-1)
	if err != nil {
		return unlessAgentsDoing(err)
	}
	for _, child := range children {
		if err := link(folder, path.Join(name, child), place); err != nil {
			return err
		}
	}
	return nil
}

func unlessAgentsDoing(err error) error {
	if isGone(err) || errors.Is(err, fs.ErrPermission) {
		return nil
	}
	return err
}

// isGone means that what was listed has since been removed, or swapped for something of another kind.
func isGone(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ELOOP) || errors.Is(err, unix.ENOTDIR) ||
		errors.Is(err, unix.ENXIO) || errors.Is(err, unix.EINVAL)
}
