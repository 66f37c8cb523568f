// Package rundir keeps what a run needs beside its mounts: a folder on this host with the gateway's socket, and a copy of the shim.
package rundir

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"

	"hubkeeper/internal/agentfs"
	"hubkeeper/internal/lazy"
	"hubkeeper/runner"
)

// SocketName lies in every run's folder.
const SocketName = "gateway.sock"

var runIDPattern = lazy.Regexp(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,127}$`)

// Host holds the run folders of one installation on one host.
type Host struct {
	dir  string
	shim *Shim
}

// Options say where a Host keeps its folders, and what it gives to runs as the shim.
type Options struct {
	Installation, HostID string
	DataDir, RunDir      string
	Shim                 string
	// Static demands a shim that needs no libraries.
	Static bool
}

// Open prepares a Host.
func Open(options Options) (*Host, error) {
	if options.Installation == "" || options.HostID == "" || options.RunDir == "" {
		return nil, errors.New("a runner needs an installation, a host id and a folder for its runs")
	}
	owner := Digest(options.Installation, options.HostID)
	dir, err := filepath.Abs(filepath.Join(options.RunDir, "runs-"+owner))
	if err != nil {
		return nil, err
	}
	// The shim cannot lie beside the sockets, because /run is commonly mounted noexec.
	return &Host{dir: dir, shim: OpenShim(options.Shim, filepath.Join(options.DataDir, "shim", owner), options.Static)}, nil
}

// Check reports, as a *runner.Error, why no run could be given a folder and a shim.
func (h *Host) Check() error {
	if err := h.shim.Stage(); err != nil {
		return err
	}
	if err := os.MkdirAll(h.dir, 0o700); err != nil {
		return Unwritable(err, h.dir)
	}
	return nil
}

// Digest turns any names into a short one that is safe in a path or a container's name.
func Digest(names ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(names, "\x00")))
	return hex.EncodeToString(sum[:6])
}

// CheckID refuses a run id that is not safe as a file's or a container's name.
func CheckID(runID string) error {
	if !runIDPattern().MatchString(runID) {
		return fmt.Errorf("run id %q is not 1 to 128 letters, digits, dots, dashes and underscores", runID)
	}
	return nil
}

// CheckSpec refuses a run with a bad id, or with nothing to run.
func CheckSpec(spec runner.Spec) error {
	if len(spec.Argv) == 0 {
		return fmt.Errorf("run %q has no command", spec.RunID)
	}
	return CheckID(spec.RunID)
}

// Refused reports a start that the host would not allow.
func Refused(err error, remedy string) *runner.Error {
	return &runner.Error{Cause: runner.StartRefused, Problem: "cannot start a run (" + OneLine(err) + ")", Remedy: remedy, Err: err}
}

// OneLine returns an error's text without line breaks.
func OneLine(err error) string { return strings.Join(strings.Fields(err.Error()), " ") }

// ShimDir returns the folder that holds the shim's copy.
func (h *Host) ShimDir() string { return h.shim.Dir }

// Path returns a run's folder. The id has passed CheckID.
func (h *Host) Path(runID string) string { return filepath.Join(h.dir, runID) }

// Create makes a run's folder, with the given extra files, and listens on its socket.
// It refuses a run that has a folder already, and on failure leaves nothing.
func (h *Host) Create(spec runner.Spec, files map[string]string) (net.Listener, error) {
	if err := CheckSpec(spec); err != nil {
		return nil, err
	}
	if err := h.Check(); err != nil {
		return nil, err
	}
	dir := h.Path(spec.RunID)
	if err := os.Mkdir(dir, 0o700); errors.Is(err, fs.ErrExist) {
		return nil, Refused(err, "remove the earlier run of that id first")
	} else if err != nil {
		return nil, Unwritable(err, h.dir)
	}
	listener, err := furnish(dir, files)
	if err != nil {
		return nil, Unwritable(errors.Join(err, os.RemoveAll(dir)), h.dir)
	}
	return listener, nil
}

// Unwritable reports a start that failed on a write in dir.
func Unwritable(err error, dir string) error {
	return Refused(err, "check that "+dir+" is writable and has room")
}

// furnish sets every mode itself: whatever the umask, the agent's user must get in. The parents keep everyone else out.
func furnish(dir string, files map[string]string) (net.Listener, error) {
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.WriteFile(path, []byte(content), 0o600), os.Chmod(path, 0o644)); err != nil {
			return nil, err
		}
	}
	if err := os.Chmod(dir, 0o711); err != nil {
		return nil, err
	}
	return listen(dir)
}

// listen binds through a descriptor of the folder, because a socket's address holds only 108 bytes.
func listen(dir string) (net.Listener, error) {
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	socket := fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), SocketName)
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket, Net: "unix"})
	if err != nil {
		return nil, err
	}
	// By then the descriptor's number may stand for another run's folder.
	listener.SetUnlinkOnClose(false)
	uid, gid := agentfs.Owner()
	if err := errors.Join(os.Chmod(socket, 0o600), os.Chown(socket, uid, gid)); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// Remove deletes a run's folder, if there is one. The id has passed CheckID.
func (h *Host) Remove(runID string) error { return os.RemoveAll(h.Path(runID)) }

// List returns the ids of the runs that have a folder.
func (h *Host) List() ([]string, error) {
	entries, err := os.ReadDir(h.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var ids []string
	for _, entry := range entries {
		if CheckID(entry.Name()) == nil {
			ids = append(ids, entry.Name())
		}
	}
	return ids, nil
}

// Close lets go of the binary.
func (h *Host) Close() error { return h.shim.Close() }
