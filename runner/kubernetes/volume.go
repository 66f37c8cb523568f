package kubernetes

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"hubkeeper/runner"
	"hubkeeper/runner/internal/rundir"
)

const (
	sharedVolume = "shared"
	// copiesDir, in the data directory, has a folder for each supervisor's copy of the shim.
	copiesDir = "shim/pods"
	// copyLife is how long a copy outlasts its supervisor's last check. Every new pod is a new host, so they would pile up.
	copyLife = 24 * time.Hour
)

// below returns a path relative to a folder that holds it.
func below(folder, path string) (relative string, within bool) {
	relative, err := filepath.Rel(folder, path)
	return relative, err == nil && relative != "." && filepath.IsLocal(relative)
}

// mountsFor readies the parts of the shared volume that a run sees. The kubelet would make a missing one, as root.
func (r *Runner) mountsFor(spec runner.Spec) ([]corev1.VolumeMount, error) {
	if err := rundir.PrepareMounts(r.options.DataDir, spec, rundir.MountPoint); err != nil {
		return nil, err
	}
	wanted := rundir.Mounts(spec)
	if err := r.shim.Stage(); err != nil {
		return nil, err
	}
	users := rundir.UserFiles(spec.Home.Target)
	for _, name := range slices.Sorted(maps.Keys(users)) {
		file, err := r.keep(users[name])
		if err != nil {
			return nil, rundir.Unwritable(err, r.shim.Dir)
		}
		wanted = append(wanted, runner.Mount{HostPath: file, Target: path.Join("/etc", name), ReadOnly: true})
	}
	return r.onVolume(append(wanted, r.shimMount())...)
}

func (r *Runner) shimMount() runner.Mount {
	return runner.Mount{HostPath: filepath.Join(r.shim.Dir, rundir.ShimName), Target: shimTarget, ReadOnly: true}
}

// keep returns a file, beside the shim, that holds content. It is written once, because running pods have it mounted.
func (r *Runner) keep(content string) (string, error) {
	file := filepath.Join(r.shim.Dir, rundir.Digest(content))
	r.keeping.Lock()
	defer r.keeping.Unlock()
	if info, err := os.Stat(file); err == nil && info.Size() == int64(len(content)) {
		return file, nil
	}
	return file, os.WriteFile(file, []byte(content), 0o644)
}

func (r *Runner) onVolume(wanted ...runner.Mount) ([]corev1.VolumeMount, error) {
	volume, noVolume := filepath.EvalSymlinks(r.options.Volume)
	mounts := make([]corev1.VolumeMount, len(wanted))
	for i, mount := range wanted {
		source, err := filepath.EvalSymlinks(rundir.Source(r.options.DataDir, mount))
		if err := errors.Join(noVolume, err); err != nil {
			return nil, rundir.Refused(err, "check that the shared volume is whole and mounted")
		}
		subPath, within := below(volume, source)
		if !within {
			return nil, rundir.Refused(fmt.Errorf("%s is not on the shared volume", source), "put the agent's mounts and skills below "+r.options.Volume)
		}
		mounts[i] = corev1.VolumeMount{Name: sharedVolume, SubPath: subPath, MountPath: mount.Target, ReadOnly: mount.ReadOnly}
	}
	return mounts, nil
}

// pruneCopies marks this supervisor's copy as in use, and deletes the others that are past their life. Failing costs only room.
func (r *Runner) pruneCopies() {
	now, parent := time.Now(), filepath.Dir(r.shim.Dir)
	if os.Chtimes(r.shim.Dir, now, now) != nil {
		return
	}
	copies, _ := os.ReadDir(parent)
	for _, entry := range copies {
		if info, err := entry.Info(); err == nil && now.Sub(info.ModTime()) > copyLife {
			_ = os.RemoveAll(filepath.Join(parent, entry.Name()))
		}
	}
}
