package bench

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/agentfs"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/tail"
	"hubkeeper/internal/testbed"
)

// floor is the bare CLI in a bare `docker run -i`: the least that any supervisor of containers could take.
type floor struct {
	b       *testing.B
	dir     string
	session string

	run    *exec.Cmd
	stdin  io.WriteCloser
	stdout *bufio.Reader
	stderr tail.Buffer
}

func newFloor(b *testing.B, model *scripted.Model) *floor {
	f := &floor{b: b, dir: testbed.Dir(b)}
	uid, gid := agentfs.Owner()
	for _, name := range []string{"home", "workspace"} {
		require.NoError(b, os.Mkdir(filepath.Join(f.dir, name), 0o700))
		require.NoError(b, os.Chown(filepath.Join(f.dir, name), uid, gid))
	}
	relay(b, filepath.Join(f.dir, "model.sock"), strings.TrimPrefix(model.URL(), "http://"))
	b.Cleanup(f.stop)
	return f
}

// start gives the CLI only the flags without which it cannot hold a conversation.
func (f *floor) start() {
	uid, gid := agentfs.Owner()
	f.run = docker("run", "-i", "--rm", "--network=none", "--log-driver=none", fmt.Sprintf("--user=%d:%d", uid, gid), "--workdir=/workspace",
		"-v", f.dir+"/home:/home/agent", "-v", f.dir+"/workspace:/workspace", "-v", f.dir+"/model.sock:/model.sock",
		"-e", "HOME=/home/agent", "-e", "CLAUDE_CONFIG_DIR=/home/agent/.claude", "-e", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
		"-e", "ANTHROPIC_UNIX_SOCKET=/model.sock", "-e", "ANTHROPIC_BASE_URL=http://localhost", "-e", "ANTHROPIC_API_KEY="+scripted.Key,
		testbed.Image(f.b), "claude", "-p", "--verbose", "--input-format=stream-json", "--output-format=stream-json",
		"--permission-mode=bypassPermissions")
	if f.session != "" {
		f.run.Args = append(f.run.Args, "--resume", f.session)
	}
	stdout, err := f.run.StdoutPipe()
	require.NoError(f.b, err)
	f.stdin, err = f.run.StdinPipe()
	require.NoError(f.b, err)
	f.stdout, f.run.Stderr = bufio.NewReader(stdout), &f.stderr
	require.NoError(f.b, f.run.Start())
}

// reply resumes the session first, if its container is stopped.
func (f *floor) reply(text string) string {
	if f.run == nil {
		f.start()
	}
	message, err := json.Marshal(map[string]any{"type": "user", "message": map[string]string{"role": "user", "content": text}})
	require.NoError(f.b, err)
	_, err = f.stdin.Write(append(message, '\n'))
	require.NoError(f.b, err)
	for {
		line, err := f.stdout.ReadBytes('\n')
		require.NoError(f.b, err, &f.stderr)
		var event struct {
			Type    string `json:"type"`
			Result  string `json:"result"`
			Session string `json:"session_id"`
		}
		require.NoError(f.b, json.Unmarshal(line, &event))
		if event.Type == "result" {
			f.session = event.Session
			return event.Result
		}
	}
}

func (f *floor) stop() {
	if run := f.run; run != nil {
		f.run = nil
		require.NoError(f.b, f.stdin.Close())
		require.NoError(f.b, run.Wait(), &f.stderr)
	}
}

// relay copies bytes between a socket that a container can mount and the scripted model.
func relay(b *testing.B, socket, address string) {
	listener, err := net.Listen("unix", socket)
	require.NoError(b, err)
	require.NoError(b, os.Chmod(socket, 0o666))
	var copying sync.WaitGroup
	pour := func(to, from net.Conn) {
		defer to.Close()
		_, _ = io.Copy(to, from) // The CLI reports a broken connection.
	}
	copying.Go(func() {
		for {
			cli, err := listener.Accept()
			if err != nil {
				return
			}
			model, err := net.Dial("tcp", address)
			if err != nil {
				b.Error(err, cli.Close())
				continue
			}
			copying.Go(func() { pour(model, cli) })
			copying.Go(func() { pour(cli, model) })
		}
	})
	b.Cleanup(func() {
		require.NoError(b, listener.Close())
		copying.Wait()
	})
}

// docker has no settings of the caller's, whose proxies it would pass into a container.
func docker(args ...string) *exec.Cmd {
	cmd := exec.Command("docker", args...)
	cmd.Env = []string{"DOCKER_HOST=" + testbed.DockerHost(), "HOME=/nonexistent"}
	return cmd
}

func dockerOutput(b *testing.B, args ...string) string {
	output, err := docker(args...).CombinedOutput()
	require.NoError(b, err, string(output))
	return strings.TrimSpace(string(output))
}
