package treetar

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"hubkeeper/internal/agentfs"
)

// Unpack makes one entry at name in dir, with any missing folders above it, all owned by the agent. It replaces a file or
// symlink that is there. Setuid, setgid and sticky bits are dropped, and a folder stays writable to its owner.
// Nothing is durable until Sync.
func Unpack(dir *agentfs.Dir, name string, header *tar.Header, content io.Reader) error {
	name = strings.TrimSuffix(name, "/")
	if err := CheckName(name); err != nil {
		return err
	}
	err := unpack(dir, name, header, content)
	if errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) {
		return fmt.Errorf("%w: the path %q goes through a symlink or a file", ErrUnsafe, name)
	}
	if err != nil {
		return fmt.Errorf("unpack %q: %w", name, err)
	}
	return nil
}

func unpack(dir *agentfs.Dir, name string, header *tar.Header, content io.Reader) error {
	mode := header.FileInfo().Mode().Perm()
	if header.Typeflag == tar.TypeDir {
		folder, err := descend(dir, name, true)
		if err != nil {
			return err
		}
		return errors.Join(folder.Chmod(mode|0o700), folder.Close())
	}
	if header.Typeflag != tar.TypeReg && header.Typeflag != tar.TypeSymlink {
		return fmt.Errorf("%w: not a file, folder or symlink", ErrUnsafe)
	}
	parent, err := descend(dir, path.Dir(name), true)
	if err != nil {
		return err
	}
	defer parent.Close()
	base := path.Base(name)
	if err := unix.Unlinkat(int(parent.Fd()), base, 0); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if header.Typeflag == tar.TypeSymlink {
		if err := unix.Symlinkat(header.Linkname, int(parent.Fd()), base); err != nil {
			return err
		}
		return giveAway(parent, base)
	}
	return unpackFile(parent, base, header, content)
}

func unpackFile(parent *os.File, base string, header *tar.Header, content io.Reader) error {
	file, err := openIn(parent, base, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err := errors.Join(err, file.Chown(agentfs.Owner()), file.Chmod(header.FileInfo().Mode().Perm()), file.Close()); err != nil {
		return err
	}
	modified := unix.Timespec{Sec: header.ModTime.Unix()}
	return unix.UtimesNanoAt(int(parent.Fd()), base, []unix.Timespec{modified, modified}, unix.AT_SYMLINK_NOFOLLOW)
}

// Sync makes all that was unpacked durable, with one flush of dir's file system.
func Sync(dir *agentfs.Dir) error {
	folder, err := dir.Open(".")
	if err != nil {
		return err
	}
	return errors.Join(unix.Syncfs(int(folder.Fd())), folder.Close())
}
