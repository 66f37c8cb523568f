package claude

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/agentfs"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/testbed"
	"hubkeeper/provider"
)

// livePatience is how long a test waits for an event before it gives up.
const livePatience = time.Minute

// liveBed is a home and a scripted model for the real CLI.
type liveBed struct {
	t       testing.TB
	model   *scripted.Model
	options provider.Options
	env     []string
}

func newLiveBed(t testing.TB, script scripted.Script) *liveBed {
	t.Helper()
	model, err := scripted.Start(script)
	require.NoError(t, err)
	t.Cleanup(model.Close)
	home := testbed.Dir(t)
	uid, gid := agentfs.Owner()
	require.NoError(t, os.Chown(home, uid, gid))
	return &liveBed{t: t, model: model, options: provider.Options{Home: home, GatewayURL: model.URL(), GatewayKey: scripted.Key}}
}

// liveRun is a session under test, with every event that has been read from it.
type liveRun struct {
	provider.Session
	t    testing.TB
	seen []provider.Event
	stop func()
}

type liveStdio struct {
	io.Reader
	io.Writer
}

func (b *liveBed) start() *liveRun {
	b.t.Helper()
	var process *exec.Cmd
	session, err := Provider{}.Start(b.t.Context(), b.options, func(_ context.Context, command provider.Command) (io.ReadWriter, error) {
		process = b.command(command)
		stdin, err := process.StdinPipe()
		require.NoError(b.t, err)
		stdout, err := process.StdoutPipe()
		require.NoError(b.t, err)
		return liveStdio{stdout, stdin}, process.Start()
	})
	require.NoError(b.t, err)
	run := &liveRun{Session: session, t: b.t, stop: func() {
		_ = process.Process.Signal(syscall.SIGTERM) // It may have ended already.
		for range session.Events() {
		}
		_ = process.Wait() // The signal is its exit status.
	}}
	b.t.Cleanup(run.stop)
	return run
}

func (b *liveBed) command(command provider.Command) *exec.Cmd {
	home := b.options.Home
	process := exec.Command(filepath.Join(testbed.CLIDir(b.t), command.Argv[0]), command.Argv[1:]...)
	process.Dir, process.Stderr = home, b.t.Output()
	process.Env = append([]string{"PATH=/usr/bin:/bin", "HOME=" + home, "TMPDIR=" + home, "CLAUDE_CODE_TMPDIR=" + home}, command.Env...)
	process.Env = append(process.Env, b.env...)
	if uid, gid := agentfs.Owner(); uid != os.Getuid() {
		process.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}
	}
	return process
}

func (r *liveRun) send(text string) string {
	id := uuid.NewString()
	r.Send(provider.Prompt{ID: id, Text: text})
	return id
}

// ask runs one turn, whose result must name its prompt.
func (r *liveRun) ask(text string) provider.Result {
	r.t.Helper()
	id := r.send(text)
	result := liveAwait[provider.Result](r)
	require.Equal(r.t, []string{id}, result.PromptIDs)
	return result
}

// liveAwait reads events up to the next one of type T.
func liveAwait[T provider.Event](r *liveRun) T {
	r.t.Helper()
	deadline := time.After(livePatience)
	for {
		var wanted T
		select {
		case event, open := <-r.Events():
			require.True(r.t, open, "the output ended before a %T, after %+v", wanted, r.seen)
			r.seen = append(r.seen, event)
			if wanted, ok := event.(T); ok {
				return wanted
			}
		case <-deadline:
			require.FailNow(r.t, "timed out", "no %T after %+v", wanted, r.seen)
		}
	}
}

func (b *liveBed) lastBody() string {
	requests := b.model.Requests()
	require.NotEmpty(b.t, requests)
	return string(requests[len(requests)-1].Body)
}
