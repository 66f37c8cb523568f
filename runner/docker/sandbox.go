package docker

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/network"

	"hubkeeper/internal/agentfs"
	"hubkeeper/internal/shim"
	"hubkeeper/runner"
	"hubkeeper/runner/internal/rundir"
)

const (
	labelInstallation = "hubkeeper.installation"
	labelHost         = "hubkeeper.host"
	labelRun          = "hubkeeper.run"
	labelConversation = "hubkeeper.conversation"
)

const (
	shimTarget   = "/.hubkeeper/" + rundir.ShimName
	socketTarget = "/.hubkeeper/" + rundir.SocketName
	hostname     = "hubkeeper"
)

// containerName is the same on every host of the installation, so a run cannot exist twice on one engine.
func (r *Runner) containerName(runID string) string {
	return "hubkeeper-" + rundir.Digest(r.installation) + "-" + runID
}

// etcFiles replace the image's own. The engine writes no hosts file for a container without a network.
func etcFiles(home string) map[string]string {
	files := rundir.UserFiles(home)
	files["hosts"] = "127.0.0.1\tlocalhost " + hostname + "\n::1\tip6-localhost ip6-loopback\n"
	return files
}

func (r *Runner) containerConfig(spec runner.Spec) *container.Config {
	uid, gid := agentfs.Owner()
	return &container.Config{
		Image:       spec.Image,
		Entrypoint:  []string{shimTarget},
		Cmd:         shim.Args(socketTarget, spec.Argv),
		Env:         slices.Concat(spec.Env, []string{"HOME=" + spec.Home.Target}),
		WorkingDir:  spec.Workspace.Target,
		User:        fmt.Sprintf("%d:%d", uid, gid),
		Hostname:    hostname,
		Healthcheck: &container.HealthConfig{Test: []string{"NONE"}},
		StopSignal:  "SIGTERM",
		// Network mode "none" alone gives the same empty namespace, but takes far longer to set up.
		NetworkDisabled: true,
		OpenStdin:       true,
		StdinOnce:       true,
		AttachStdin:     true,
		AttachStdout:    true,
		AttachStderr:    true,
		Labels: map[string]string{
			labelInstallation: r.installation,
			labelHost:         r.hostID,
			labelRun:          spec.RunID,
			labelConversation: spec.Conversation,
		},
	}
}

func (r *Runner) hostConfig(spec runner.Spec, etc map[string]string) *container.HostConfig {
	folder := r.folders.Path(spec.RunID)
	mounts := []mount.Mount{
		bind(filepath.Join(r.folders.ShimDir(), rundir.ShimName), shimTarget, true),
		bind(filepath.Join(folder, rundir.SocketName), socketTarget, true),
	}
	for name := range etc {
		mounts = append(mounts, bind(filepath.Join(folder, name), path.Join("/etc", name), true))
	}
	for _, m := range rundir.Mounts(spec) {
		mounts = append(mounts, bind(rundir.Source(r.dataDir, m), m.Target, m.ReadOnly))
	}
	return &container.HostConfig{
		Mounts:         mounts,
		Tmpfs:          map[string]string{"/tmp": "rw,exec,nosuid,nodev,mode=1777"},
		ReadonlyRootfs: true,
		NetworkMode:    network.NetworkNone,
		IpcMode:        container.IPCModePrivate,
		ShmSize:        spec.Limits.ShmBytes,
		CapDrop:        []string{"ALL"},
		SecurityOpt:    []string{"no-new-privileges"},
		LogConfig:      container.LogConfig{Type: "none"},
		// The shim is PID 1, even on an engine that adds an init by default.
		Init: new(false),
		Resources: container.Resources{
			Memory:     spec.Limits.MemoryBytes,
			MemorySwap: spec.Limits.MemoryBytes,
			PidsLimit:  &spec.Limits.Pids,
		},
	}
}

func bind(source, target string, readOnly bool) mount.Mount {
	return mount.Mount{Type: mount.TypeBind, Source: source, Target: target, ReadOnly: readOnly}
}
