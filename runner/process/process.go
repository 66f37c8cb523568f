// Package process runs each CLI as a plain child process, for a host that is itself the sandbox.
// It isolates nothing: images, limits and read-only mounts have no effect, and any local user can reach a run's relay port.
package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"hubkeeper/internal/agentfs"
	"hubkeeper/runner"
	"hubkeeper/runner/internal/rundir"
)

const defaultPath = "/usr/local/bin:/usr/bin:/bin"

// These are what the shim sees of the folders in command's ExtraFiles.
const (
	shimPath   = "/proc/self/fd/3/" + rundir.ShimName
	socketPath = "/proc/self/fd/4/" + rundir.SocketName
)

// Options configure a Runner.
type Options struct {
	Installation, HostID string
	// DataDir exists, and the agents' user can pass through it.
	DataDir string
	// RunDir is an existing folder on this host, for the runs' sockets.
	RunDir string
	// Shim is the path of a hubkeeper binary. Runs use a copy, in the data directory's shim folder.
	Shim string
	// Path is the CLI's PATH. Empty means the system's usual folders.
	Path string
}

// Runner is a runner.Runner on this host's own processes.
type Runner struct {
	folders *rundir.Host
	dataDir string
	path    string
	// owner tells this installation's processes on this host from all others.
	owner  string
	bootID string
}

var _ runner.Runner = (*Runner)(nil)

// New returns a Runner.
func New(options Options) (*Runner, error) {
	dataDir, err := filepath.Abs(options.DataDir)
	if err != nil {
		return nil, err
	}
	// A CLI files its sessions under its real working directory, so that is what Locate has to give.
	if dataDir, err = filepath.EvalSymlinks(dataDir); err != nil {
		return nil, err
	}
	bootID, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return nil, err
	}
	folders, err := rundir.Open(rundir.Options{
		Installation: options.Installation, HostID: options.HostID, DataDir: dataDir, RunDir: options.RunDir, Shim: options.Shim,
	})
	if err != nil {
		return nil, err
	}
	return &Runner{
		folders: folders, dataDir: dataDir, path: cmp.Or(options.Path, defaultPath),
		owner: rundir.Digest(options.Installation, options.HostID), bootID: rundir.Digest(string(bootID)),
	}, nil
}

// Check implements runner.Runner.
func (r *Runner) Check(context.Context, string) error { return r.folders.Check() }

// Locate implements runner.Runner.
func (r *Runner) Locate(mount runner.Mount) string { return rundir.Source(r.dataDir, mount) }

// Start implements runner.Runner.
func (r *Runner) Start(ctx context.Context, spec runner.Spec) (runner.Run, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if err := rundir.PrepareMounts(r.dataDir, spec, rundir.Symlink); err != nil {
		return nil, err
	}
	listener, err := r.folders.Create(spec, nil)
	if err != nil {
		return nil, err
	}
	spec.Gateway(listener)
	started, err := r.launch(spec, listener)
	if err != nil {
		_, _ = listener.Close(), r.folders.Remove(spec.RunID) // What is left shows in List.
		uid, _ := agentfs.Owner()
		return nil, rundir.Refused(err, fmt.Sprintf("check that user %d can enter %s", uid, r.Locate(spec.Workspace)))
	}
	if err := ctx.Err(); err != nil {
		return nil, errors.Join(err, r.Remove(context.WithoutCancel(ctx), spec.RunID), started.Close())
	}
	return started, nil
}

// command reaches the shim and the socket through descriptors of their folders, whose paths are closed to the agent's user
// and may be too long for a socket.
func (r *Runner) command(spec runner.Spec, args []string, shimDir, runDir *os.File) *exec.Cmd {
	command := &exec.Cmd{
		Path:       shimPath,
		Args:       append([]string{rundir.ShimName}, args...),
		Dir:        r.Locate(spec.Workspace),
		Env:        slices.Concat([]string{"PATH=" + r.path}, spec.Env, []string{"HOME=" + r.Locate(spec.Home), r.mark(spec.RunID)}),
		ExtraFiles: []*os.File{shimDir, runDir},
		// In its own session, a run does not get the Ctrl-C that asks the supervisor to drain.
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if uid, gid := agentfs.Owner(); uid != os.Getuid() {
		command.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
	return command
}

// State implements runner.Runner. It sees this host's runs only.
func (r *Runner) State(_ context.Context, runID string) runner.State {
	alive, err := r.signalSurvivors(runID, probe)
	switch {
	case err != nil:
		return runner.Unknown
	case alive:
		return runner.Alive
	default:
		return runner.Dead
	}
}

// Remove implements runner.Runner.
func (r *Runner) Remove(ctx context.Context, runID string) error {
	if err := r.kill(ctx, runID); err != nil {
		return fmt.Errorf("remove run %s: %w", runID, err)
	}
	return r.folders.Remove(runID)
}

// List implements runner.Runner.
func (r *Runner) List(context.Context) ([]string, error) { return r.folders.List() }

// Close implements runner.Runner.
func (r *Runner) Close() error { return r.folders.Close() }
