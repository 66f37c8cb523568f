package process

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"hubkeeper/internal/shim"
	"hubkeeper/internal/shim/proc"
	"hubkeeper/runner/internal/rundir"
)

// killPoll paces the watch on processes that are not this supervisor's children, and so cannot be waited for.
const killPoll = 2 * time.Millisecond

// signals says what to send to a run's shim, or, once that is gone, to the processes that it left.
type signals struct {
	shim   []syscall.Signal
	strays syscall.Signal
}

var (
	probe = signals{shim: []syscall.Signal{0}}
	// SIGCONT comes too, because a stopped shim kills nothing.
	fatal = signals{shim: []syscall.Signal{shim.KillSignal, syscall.SIGCONT}, strays: syscall.SIGKILL}
)

// mark is the environment entry by which a run's processes are found if their shim is killed before them.
func (r *Runner) mark(runID string) string { return "HUBKEEPER_RUN=" + r.owner + "/" + runID }

func (r *Runner) recordPath(runID string) string {
	return filepath.Join(r.folders.Path(runID), "shim.pid")
}

// identity names one process for all time, which a pid does not.
func (r *Runner) identity(pid int, stat proc.Stat) string {
	return fmt.Sprintf("%d %s %s", pid, stat.Started, r.bootID)
}

// record lets a later supervisor find the shim. If this one dies first, the shim ends with its lease.
func (r *Runner) record(runID string, pid int) error {
	stat, err := proc.StatOf(pid)
	if err != nil {
		return err
	}
	return os.WriteFile(r.recordPath(runID), []byte(r.identity(pid, stat)), 0o600)
}

// kill returns once no process of the run is left.
func (r *Runner) kill(ctx context.Context, runID string) error {
	for {
		if alive, err := r.signalSurvivors(runID, fatal); err != nil || !alive {
			return err
		}
		select {
		case <-time.After(killPoll):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (r *Runner) signalSurvivors(runID string, send signals) (alive bool, err error) {
	if err := rundir.CheckID(runID); err != nil {
		return false, err
	}
	if alive, err := r.signalShim(runID, send.shim); err != nil || alive {
		return alive, err
	}
	return r.signalStrays(runID, send.strays)
}

func (r *Runner) signalShim(runID string, send []syscall.Signal) (alive bool, err error) {
	record, err := os.ReadFile(r.recordPath(runID))
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(record) == 0 {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	first, _, _ := strings.Cut(string(record), " ")
	pid, err := strconv.Atoi(first)
	if err != nil {
		return false, fmt.Errorf("read %s: %w", r.recordPath(runID), err)
	}
	return signalIf(pid, func() (bool, error) {
		stat, err := proc.StatOf(pid)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH) {
			return false, nil
		}
		return err == nil && !stat.Zombie && r.identity(pid, stat) == string(record), err
	}, send...)
}

func (r *Runner) signalStrays(runID string, send syscall.Signal) (alive bool, err error) {
	pids, err := proc.Pids()
	if err != nil {
		return false, err
	}
	mark := r.mark(runID)
	for _, pid := range pids {
		found, err := signalIf(pid, func() (bool, error) {
			environment, _ := proc.Read(pid, "environ") // One that cannot be read is gone, or another user's.
			return slices.Contains(strings.Split(string(environment), "\x00"), mark), nil
		}, send)
		if err != nil {
			return false, err
		}
		alive = alive || found
	}
	return alive, nil
}

// signalIf takes hold of the process (as a pidfd) before it asks whose it is, so a recycled pid is never signalled.
func signalIf(pid int, ours func() (bool, error), send ...syscall.Signal) (alive bool, err error) {
	process, err := os.FindProcess(pid)
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, process.Release()) }()
	if alive, err = ours(); err != nil || !alive {
		return false, err
	}
	for _, signal := range send {
		if err := process.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
			return true, err
		}
	}
	return true, nil
}
