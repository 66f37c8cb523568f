package hubtest

import (
	"bufio"
	"fmt"
	"io"
	"os/exec"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/agentfs"
	"hubkeeper/internal/tail"
	"hubkeeper/internal/testbed"
)

// Docker has no settings of the caller's, whose proxies it would pass into a container.
func Docker(args ...string) *exec.Cmd {
	cmd := exec.Command("docker", args...) //nolint:noctx // Its user ends it by closing its input, which also ends the container.
	cmd.Env = []string{"DOCKER_HOST=" + testbed.DockerHost(), "HOME=/nonexistent"}
	return cmd
}

// Bare is a CLI in a bare `docker run -i`, with no supervisor.
type Bare struct {
	t      testing.TB
	run    *exec.Cmd
	stdin  io.WriteCloser
	stdout *bufio.Reader
	stderr tail.Buffer
}

// StartBare runs a command on the folders home and workspace of dir. flags are for `docker run`.
func StartBare(t testing.TB, dir string, flags []string, command ...string) *Bare {
	t.Helper()
	uid, gid := agentfs.Owner()
	run := Docker("run", "-i", "--rm", "--log-driver=none", fmt.Sprintf("--user=%d:%d", uid, gid), "--workdir=/workspace",
		"-v", dir+"/home:/home/agent", "-v", dir+"/workspace:/workspace", "-e", "HOME=/home/agent")
	run.Args = append(append(append(run.Args, flags...), testbed.Image(t)), command...)
	return Attach(t, run)
}

// Attach starts a command whose stdio is a CLI's, and which ends when its input does.
func Attach(t testing.TB, run *exec.Cmd) *Bare {
	t.Helper()
	b := &Bare{t: t, run: run}
	stdout, err := b.run.StdoutPipe()
	require.NoError(t, err)
	b.stdin, err = b.run.StdinPipe()
	require.NoError(t, err)
	b.stdout, b.run.Stderr = bufio.NewReader(stdout), &b.stderr
	require.NoError(t, b.run.Start())
	t.Cleanup(b.Stop)
	return b
}

// Send writes a line of JSON.
func (b *Bare) Send(message any) {
	line, err := json.Marshal(message)
	require.NoError(b.t, err)
	_, err = b.stdin.Write(append(line, '\n'))
	require.NoError(b.t, err)
}

// Receive reads one.
func (b *Bare) Receive(into any) {
	defer time.AfterFunc(Patience, func() { _ = b.stdin.Close() }).Stop() // That ends the CLI, and so the read.
	line, err := b.stdout.ReadBytes('\n')
	require.NoError(b.t, err, &b.stderr)
	require.NoError(b.t, json.Unmarshal(line, into))
}

// Stop returns once the container is gone. It is safe to repeat.
func (b *Bare) Stop() {
	if run := b.run; run != nil {
		b.run = nil
		require.NoError(b.t, b.stdin.Close())
		require.NoError(b.t, run.Wait(), &b.stderr)
	}
}
