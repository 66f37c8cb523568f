package hubtest

import (
	"context"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/stretchr/testify/require"

	"hubkeeper/internal/testbed"
)

// Output is what a command left.
type Output struct {
	Stdout, Stderr string
	Status         int
}

// Command prepares the binary to run in the hub's environment.
func (h *Hub) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, testbed.Binary(h.t), args...)
	cmd.Env = h.environ()
	return cmd
}

// Run runs a command to its end, as an operator would.
func (h *Hub) Run(stdin string, args ...string) Output {
	h.t.Helper()
	ctx, cancel := context.WithTimeout(h.t.Context(), Patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := h.Command(ctx, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil || ctx.Err() != nil {
		require.NoError(h.t, err, stderr.String())
	}
	return Output{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// OK runs a command, requires success and returns its output.
func (h *Hub) OK(args ...string) string {
	h.t.Helper()
	output := h.Run("", args...)
	require.Zero(h.t, output.Status, output.Stderr)
	return output.Stdout
}

// Process is `hubkeeper serve`, for tests that signal it and benchmarks that measure it.
type Process struct {
	*os.Process
	// Exited closes when it has ended.
	Exited chan struct{}
}

// Spawn starts the binary, and returns once it serves.
func (h *Hub) Spawn() *Process {
	h.t.Helper()
	cmd := h.Command(context.Background(), "serve")
	cmd.Stderr = &h.Log
	require.NoError(h.t, cmd.Start())
	p := &Process{Process: cmd.Process, Exited: make(chan struct{})}
	go func() {
		defer close(p.Exited)
		_ = cmd.Wait() // Tests kill it on purpose.
	}()
	h.t.Cleanup(func() {
		// Two different signals cannot be merged into one.
		_, _ = p.Signal(syscall.SIGTERM), p.Signal(syscall.SIGINT)
		<-p.Exited
	})
	Eventually(h.t, "the supervisor to listen", func() bool {
		select {
		case <-p.Exited:
			require.FailNow(h.t, "the supervisor exited", h.Log.String())
		default:
		}
		conn, err := net.Dial("tcp", h.Env["HUBKEEPER_LISTEN"])
		if err != nil || conn.Close() != nil {
			return false
		}
		// This is answered once start-up is over. The socket that was dialled may have been a killed supervisor's,
		// which a child that it had just forked keeps open for a moment.
		listed := h.Run("", "ls")
		if strings.Contains(listed.Stderr, "no daemon answers") {
			return false
		}
		require.Zero(h.t, listed.Status, listed.Stderr)
		return true
	})
	return p
}
