package rundir

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"hubkeeper/internal/agentfs"
	"hubkeeper/runner"
)

// Mounts returns all of a spec's mounts.
func Mounts(spec runner.Spec) []runner.Mount {
	return append([]runner.Mount{spec.Workspace, spec.Home}, spec.Mounts...)
}

// Place makes a mount appear under the given name in an agent's folder. source is its path on the host.
type Place func(dir *agentfs.Dir, name, source string) error

// PrepareMounts checks a spec's mounts, and calls place for each that lies inside the workspace or the home.
func PrepareMounts(dataDir string, spec runner.Spec, place Place) error {
	for _, mount := range Mounts(spec) {
		if !filepath.IsLocal(mount.Source) || !path.IsAbs(mount.Target) {
			return fmt.Errorf("cannot mount %q at %q: the source must lie in the data directory, and the target be absolute", mount.Source, mount.Target)
		}
		if _, err := os.Stat(filepath.Join(dataDir, mount.Source)); err != nil {
			return Refused(err, "check that the data directory is whole and mounted")
		}
	}
	for _, outer := range []runner.Mount{spec.Workspace, spec.Home} {
		for _, inner := range Mounts(spec) {
			name, inside := strings.CutPrefix(path.Clean(inner.Target), path.Clean(outer.Target)+"/")
			if !inside {
				continue
			}
			folder := filepath.Join(dataDir, outer.Source)
			if err := placeIn(folder, name, filepath.Join(dataDir, inner.Source), place); err != nil {
				return Refused(err, "clear the way to "+filepath.Join(folder, name))
			}
		}
	}
	return nil
}

func placeIn(folder, name, source string, place Place) error {
	dir, err := agentfs.Open(folder)
	if err != nil {
		return err
	}
	defer dir.Close()
	return place(dir, name, source)
}

// MountPoint makes sure that a real folder stands at name. An engine would follow a symlink there,
// and would make a missing folder as root.
func MountPoint(dir *agentfs.Dir, name, _ string) error {
	if info, err := dir.Lstat(name); err == nil && info.IsDir() {
		return nil
	}
	if err := vacate(dir, name); err != nil {
		return err
	}
	return dir.MakeDir(name)
}

// Symlink makes name a link to source.
func Symlink(dir *agentfs.Dir, name, source string) error {
	if target, err := dir.Readlink(name); err == nil && target == source {
		return nil
	}
	if err := errors.Join(dir.MakeDir(path.Dir(name)), vacate(dir, name)); err != nil {
		return err
	}
	if err := dir.Symlink(source, name); err != nil {
		return err
	}
	uid, gid := agentfs.Owner()
	return dir.Lchown(name, uid, gid)
}

// vacate frees a name. A link or an empty folder goes, and anything else is the agent's work, so it moves aside.
func vacate(dir *agentfs.Dir, name string) error {
	info, err := dir.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() && dir.Remove(name) == nil {
		return nil
	}
	return dir.Rename(name, name+".moved-"+rand.Text()[:8])
}
