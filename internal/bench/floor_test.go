package bench

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"hubkeeper/internal/agentfs"
	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/testbed"
	"hubkeeper/provider"
)

// newFloor is the bare CLI in a bare `docker run -i`: the least that any supervisor of containers could take.
// Its reply resumes the session first, if its container is stopped.
func newFloor(b *testing.B, cli provider.Name, model *scripted.Model) contender {
	dir := testbed.Dir(b)
	uid, gid := agentfs.Owner()
	for _, name := range []string{"home", "workspace"} {
		require.NoError(b, os.Mkdir(filepath.Join(dir, name), 0o700))
		require.NoError(b, os.Chown(filepath.Join(dir, name), uid, gid))
	}
	socket := filepath.Join(dir, "model.sock")
	relay(b, socket, strings.TrimPrefix(model.URL(), "http://"))
	if cli == provider.Codex {
		return codexFloor(b, dir, socket)
	}
	return claudeFloor(b, dir, socket)
}

var bareClaudeEnv = []string{"CLAUDE_CONFIG_DIR=/home/agent/.claude", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "ANTHROPIC_API_KEY=" + scripted.Key}

func claudeFloor(b *testing.B, dir, modelSocket string) contender {
	flags := []string{"--network=none", "-v", modelSocket + ":/model.sock", "-e", "ANTHROPIC_UNIX_SOCKET=/model.sock", "-e", "ANTHROPIC_BASE_URL=http://localhost"}
	for _, variable := range bareClaudeEnv {
		flags = append(flags, "-e", variable)
	}
	return bareClaude(func(command []string) *hubtest.Bare { return hubtest.StartBare(b, dir, flags, command...) })
}

// bareClaude gives the CLI only the flags without which it cannot hold a conversation.
func bareClaude(start func(command []string) *hubtest.Bare) contender {
	command := []string{"claude", "-p", "--verbose", "--input-format=stream-json", "--output-format=stream-json", "--permission-mode=bypassPermissions"}
	var cli *hubtest.Bare
	var resume []string
	reply := func() string {
		if cli == nil {
			cli = start(slices.Concat(command, resume))
		}
		cli.Send(map[string]any{"type": "user", "message": map[string]string{"role": "user", "content": question}})
		for {
			var event struct {
				Type    string `json:"type"`
				Result  string `json:"result"`
				Session string `json:"session_id"`
			}
			if cli.Receive(&event); event.Type == "result" {
				resume = []string{"--resume", event.Session}
				return event.Result
			}
		}
	}
	return contender{reply, func() { cli.Stop(); cli = nil }}
}

func codexFloor(b *testing.B, dir, modelSocket string) contender {
	cli := hubtest.StartCodex(b, dir, modelSocket)
	thread := cli.Call("thread/start", map[string]any{"cwd": "/workspace"}).ID
	reply := func() string {
		if cli == nil {
			cli = hubtest.StartCodex(b, dir, modelSocket)
			cli.Resume(thread)
		}
		return cli.Reply(thread, question)
	}
	return contender{reply, func() { cli.Stop(); cli = nil }}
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

func dockerOutput(b *testing.B, args ...string) string {
	output, err := hubtest.Docker(args...).CombinedOutput()
	require.NoError(b, err, string(output))
	return strings.TrimSpace(string(output))
}
