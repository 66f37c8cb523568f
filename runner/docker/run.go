package docker

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/pkg/stdcopy"

	"hubkeeper/internal/shim"
	"hubkeeper/runner"
)

// drainTimeout is how long the end of a run waits for its last diagnostics, which can be stuck behind unread stdout.
const drainTimeout = 50 * time.Millisecond

var killedExit = shim.ExitOf(shim.CodeOf(syscall.WaitStatus(syscall.SIGKILL)))

type run struct {
	runner   *Runner
	id       string
	stdio    types.HijackedResponse
	stdout   *io.PipeReader
	listener net.Listener
	killed   atomic.Bool

	stopWatching context.CancelFunc
	loops        sync.WaitGroup
	drained      chan struct{}
	// watched is closed when the watch is over, and exit is then set unless the watch failed.
	watched chan struct{}
	exit    atomic.Pointer[runner.Exit]
}

func newRun(owner *Runner, id string, stdio types.HijackedResponse, listener net.Listener, stderr io.Writer) *run {
	stdout, demuxed := io.Pipe()
	ctx, cancel := context.WithCancel(context.Background())
	r := &run{
		runner: owner, id: id, stdio: stdio, stdout: stdout, listener: listener,
		stopWatching: cancel, drained: make(chan struct{}), watched: make(chan struct{}),
	}
	r.loops.Go(func() {
		// A lost stream ends like a finished one. Wait tells them apart.
		_, _ = stdcopy.StdCopy(demuxed, cmp.Or(stderr, io.Discard), stdio.Reader)
		r.refuseWrites()
		close(r.drained)
		_ = demuxed.Close()
	})
	r.loops.Go(func() {
		defer close(r.watched)
		_ = r.watch(ctx) // Wait asks again, and reports the error.
	})
	return r
}

func (r *run) refuseWrites() {
	_ = r.stdio.Conn.SetWriteDeadline(time.Unix(1, 0)) // It fails only on a closed stream, which refuses them too.
}

// watch waits for the container's end and records it.
func (r *run) watch(ctx context.Context) error {
	code, err := r.runner.await(ctx, r.id, container.WaitConditionNotRunning)
	exit := shim.ExitOf(code)
	if cerrdefs.IsNotFound(err) {
		exit = killedExit
	} else if err != nil {
		return fmt.Errorf("wait for the container: %w", err)
	}
	r.refuseWrites()
	_ = r.listener.Close() // The gateway may have closed it already.
	// The engine's flag stays up after a mere tool ran out of memory, so it explains only a kill that was not ours.
	if exit.Reason == runner.Killed && !r.killed.Load() {
		if found, err := r.runner.engine().ContainerInspect(ctx, r.id); err == nil && found.State.OOMKilled {
			exit.Reason = runner.OutOfMemory
		}
	}
	select {
	case <-r.drained:
	case <-time.After(drainTimeout):
	}
	r.exit.CompareAndSwap(nil, &exit)
	return nil
}

func (r *run) Read(p []byte) (int, error) {
	n, err := r.stdout.Read(p)
	if err != nil {
		err = io.EOF
	}
	return n, err
}

func (r *run) Write(p []byte) (int, error) {
	n, err := r.stdio.Conn.Write(p)
	if err != nil {
		// The cause may be refuseWrites' deadline, which would read as a timeout.
		return n, fmt.Errorf("the run takes no more input: %w", io.ErrClosedPipe)
	}
	return n, nil
}

func (r *run) Signal(ctx context.Context, signal runner.Signal) error {
	if r.exit.Load() != nil {
		return nil
	}
	name := "SIGTERM"
	if signal == runner.Kill {
		name = "SIGKILL"
	}
	select {
	case <-r.drained: // It may be dead of another cause already.
	default:
		if signal == runner.Kill {
			r.killed.Store(true)
		}
	}
	err := r.runner.engine().ContainerKill(ctx, r.id, name)
	if err == nil || cerrdefs.IsNotFound(err) || cerrdefs.IsConflict(err) { // A conflict is a container that has stopped.
		return nil
	}
	return fmt.Errorf("send %s to the container: %w", name, err)
}

func (r *run) Wait(ctx context.Context) (runner.Exit, error) {
	select {
	case <-r.watched:
	case <-ctx.Done():
	}
	if r.exit.Load() == nil {
		if err := r.watch(ctx); err != nil {
			return runner.Exit{}, err
		}
	}
	return *r.exit.Load(), nil
}

func (r *run) Close() error {
	r.stopWatching()
	r.stdio.Close()
	_, _ = r.stdout.Close(), r.listener.Close() // Either may be closed already.
	r.loops.Wait()
	return nil
}
