package process

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"syscall"
	"time"

	"hubkeeper/internal/shim"
	"hubkeeper/runner"
)

// strayTimeout bounds the wait for what a killed shim left behind.
const strayTimeout = time.Second

type run struct {
	runner   *Runner
	id       string
	spec     runner.Spec
	shim     *exec.Cmd
	stdin    io.WriteCloser
	stdout   *os.File
	listener net.Listener

	// ended is closed once exit is set.
	ended chan struct{}
	exit  runner.Exit
	// closed is done once Close has been called.
	closed     context.Context
	markClosed context.CancelFunc
}

func (r *Runner) openFolders(runID string) (shimDir, runDir *os.File, err error) {
	if shimDir, err = os.Open(r.folders.ShimDir()); err != nil {
		return nil, nil, err
	}
	if runDir, err = os.Open(r.folders.Path(runID)); err != nil {
		return nil, nil, errors.Join(err, shimDir.Close())
	}
	return shimDir, runDir, nil
}

func (r *Runner) launch(spec runner.Spec, listener net.Listener) (*run, error) {
	shimDir, runDir, err := r.openFolders(spec.RunID)
	if err != nil {
		return nil, err
	}
	defer shimDir.Close()
	defer runDir.Close()
	// Cmd.StdoutPipe would drop unread output when the process ends.
	stdout, theirStdout, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirStdout.Close()

	command := r.command(spec, shim.Args(socketPath, spec.Argv), shimDir, runDir)
	command.Stdout, command.Stderr, command.WaitDelay = theirStdout, spec.Stderr, strayTimeout
	stdin, err := command.StdinPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		return nil, errors.Join(err, stdout.Close())
	}
	if err := r.record(spec.RunID, command.Process.Pid); err != nil {
		_, _ = command.Process.Kill(), command.Wait() // It is too young to have left more than the CLI, which dies with it.
		return nil, errors.Join(err, stdout.Close())
	}
	started := &run{runner: r, id: spec.RunID, spec: spec, shim: command, stdin: stdin, stdout: stdout, listener: listener, ended: make(chan struct{})}
	started.closed, started.markClosed = context.WithCancel(context.Background())
	go started.watch()
	return started, nil
}

func (r *run) watch() {
	defer close(r.ended)
	_ = r.shim.Wait() // The status says all.
	_ = r.listener.Close()
	status := r.shim.ProcessState.Sys().(syscall.WaitStatus)
	r.exit = shim.ExitOf(shim.CodeOf(status))
	if status.Signaled() {
		ctx, cancel := context.WithTimeout(context.Background(), strayTimeout)
		defer cancel()
		_ = r.runner.kill(ctx, r.id) // State and Remove report what survives.
	}
	if status.Signal() == shim.KillSignal { // It came before the shim could listen for it.
		r.exit.Reason = runner.Killed
	}
}

func (r *run) Read(p []byte) (int, error) {
	n, err := r.stdout.Read(p)
	if err == nil {
		return n, nil
	}
	// By the end of the run its last diagnostics have arrived.
	select {
	case <-r.ended:
	case <-r.closed.Done():
	}
	return n, io.EOF
}

func (r *run) Write(p []byte) (int, error) { return r.stdin.Write(p) }

func (r *run) Signal(ctx context.Context, signal runner.Signal) error {
	if signal == runner.Kill {
		return r.runner.kill(ctx, r.id)
	}
	if err := r.shim.Process.Signal(syscall.SIGTERM); !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	return nil
}

func (r *run) Wait(ctx context.Context) (runner.Exit, error) {
	select {
	case <-r.ended:
		return r.exit, nil
	case <-ctx.Done():
		return runner.Exit{}, ctx.Err()
	}
}

func (r *run) Close() error {
	r.markClosed()
	_, _, _ = r.stdin.Close(), r.stdout.Close(), r.listener.Close() // Any may be closed already.
	return nil
}
