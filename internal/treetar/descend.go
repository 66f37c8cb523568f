package treetar

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"hubkeeper/internal/agentfs"
)

// ErrUnsafe means that an entry would land outside its folder or behind a symlink, or is of a kind that Pack never writes.
var ErrUnsafe = errors.New("unsafe entry")

// CheckName refuses a path that is not clean, or could leave its folder. Like Linux, it does not ask for UTF-8.
func CheckName(name string) error {
	if !filepath.IsLocal(name) || path.Clean(name) != name {
		return fmt.Errorf("%w: the path %q leaves its folder", ErrUnsafe, name)
	}
	return nil
}

// openIn opens a folder's own entry. An os.Root would follow a symlink that stays inside it.
func openIn(parent *os.File, base string, flags int) (*os.File, error) {
	fd, err := unix.Openat(int(parent.Fd()), base, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), base), nil
}

// descend opens a folder one step at a time. With create, it makes the missing ones for the agent.
func descend(dir *agentfs.Dir, name string, create bool) (*os.File, error) {
	folder, err := dir.Open(".")
	if err != nil || name == "." {
		return folder, err
	}
	for base := range strings.SplitSeq(name, "/") {
		next, err := openIn(folder, base, unix.O_RDONLY|unix.O_DIRECTORY)
		if create && errors.Is(err, fs.ErrNotExist) {
			next, err = makeFolder(folder, base)
		}
		_ = folder.Close() // Only read.
		if err != nil {
			return nil, err
		}
		folder = next
	}
	return folder, nil
}

func makeFolder(parent *os.File, base string) (*os.File, error) {
	if err := unix.Mkdirat(int(parent.Fd()), base, 0o700); err != nil {
		return nil, err
	}
	if err := giveAway(parent, base); err != nil {
		return nil, err
	}
	return openIn(parent, base, unix.O_RDONLY|unix.O_DIRECTORY)
}

func giveAway(parent *os.File, base string) error {
	uid, gid := agentfs.Owner()
	return unix.Fchownat(int(parent.Fd()), base, uid, gid, unix.AT_SYMLINK_NOFOLLOW)
}
