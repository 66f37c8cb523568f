package rundir

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"hubkeeper/internal/agentfs"
	"hubkeeper/runner"
)

// Mounts returns all of a spec's mounts.
func Mounts(spec runner.Spec) []runner.Mount {
	return append([]runner.Mount{spec.Workspace, spec.Home}, spec.Mounts...)
}

// Place makes a mount appear under the given name in an agent's folder. source is its path on the host.
type Place func(dir *agentfs.Dir, name, source string) error

// Source returns the path on the host of what a mount shows.
func Source(dataDir string, mount runner.Mount) string {
	return cmp.Or(mount.HostPath, filepath.Join(dataDir, mount.Source))
}

// PrepareMounts checks a spec's mounts, and calls place for each that lies inside the workspace or the home.
// It first clears what it placed there for an earlier run, if that is mounted no more.
func PrepareMounts(dataDir string, spec runner.Spec, place Place) error {
	for _, mount := range Mounts(spec) {
		if err := checkMount(dataDir, mount); err != nil {
			return err
		}
	}
	for _, outer := range []runner.Mount{spec.Workspace, spec.Home} {
		if err := placeIn(dataDir, outer, Mounts(spec), place); err != nil {
			return err
		}
	}
	return nil
}

func checkMount(dataDir string, mount runner.Mount) error {
	sound, remedy := filepath.IsLocal(mount.Source), "check that the data directory is whole and mounted"
	if mount.HostPath != "" {
		sound, remedy = filepath.IsAbs(mount.HostPath), "put it back on this host, or drop it from the agent's mounts and skills"
	}
	if !sound || !path.IsAbs(mount.Target) {
		return fmt.Errorf("cannot mount %q at %q: the source must lie in the data directory or be an absolute host path, and the target be absolute",
			cmp.Or(mount.HostPath, mount.Source), mount.Target)
	}
	info, err := os.Stat(Source(dataDir, mount))
	if err == nil && !info.IsDir() && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is neither a folder nor a regular file", Source(dataDir, mount))
	}
	if err != nil {
		return Refused(err, remedy)
	}
	return nil
}

func placeIn(dataDir string, outer runner.Mount, mounts []runner.Mount, place Place) error {
	folder, sources, shared := Source(dataDir, outer), map[string]string{}, map[string]string{}
	for _, inner := range mounts {
		if name, inside := strings.CutPrefix(path.Clean(inner.Target), path.Clean(outer.Target)+"/"); inside {
			sources[name] = Source(dataDir, inner)
			if inner.HostPath != "" {
				shared[name] = inner.HostPath
			}
		}
	}
	dir, err := agentfs.Open(folder)
	if err != nil {
		return Refused(err, "check that the data directory is whole and mounted")
	}
	defer dir.Close()
	if err := clearDropped(dir, folder+".mounts", shared); err != nil {
		return Refused(err, "check that "+filepath.Dir(folder)+" is writable and has room")
	}
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		if err := place(dir, name, sources[name]); err != nil {
			return Refused(err, "clear the way to "+filepath.Join(folder, name))
		}
	}
	return nil
}

// clearDropped removes the links and empty stand-ins of the host paths that were shared before and are not now.
// The record of those lies beside the agent's folder, out of its reach.
func clearDropped(dir *agentfs.Dir, record string, shared map[string]string) error {
	text, err := os.ReadFile(record)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var before map[string]string
	_ = json.Unmarshal(text, &before) // With no whole record, an empty stand-in stays.
	if maps.Equal(before, shared) {
		return nil
	}
	for name, source := range before {
		info, err := dir.Lstat(name)
		if err != nil || shared[name] == source {
			continue
		}
		if link, _ := dir.Readlink(name); link == source || info.IsDir() || info.Mode().IsRegular() && info.Size() == 0 {
			_ = dir.Remove(name) // A folder that is not empty holds the agent's work.
		}
	}
	if text, err = json.Marshal(shared); err != nil {
		return err
	}
	return os.WriteFile(record, text, 0o600)
}

// MountPoint makes sure that a real folder, or an empty file for a file, stands at name. An engine would follow
// a symlink there, and would make what is missing as root.
func MountPoint(dir *agentfs.Dir, name, source string) error {
	wanted, err := os.Stat(source)
	if err != nil {
		return err
	}
	if err := dir.MakeDir(path.Dir(name)); err != nil {
		return err
	}
	if info, err := dir.Lstat(name); err == nil && info.Mode().Type() == wanted.Mode().Type() && (info.IsDir() || info.Size() == 0) {
		return nil
	}
	if err := vacate(dir, name); err != nil {
		return err
	}
	if wanted.IsDir() {
		return dir.MakeDir(name)
	}
	file, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(file.Chown(agentfs.Owner()), file.Close())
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
