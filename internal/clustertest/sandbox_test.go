//go:build cluster

package clustertest

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/testbed"
)

// runPrompt has the agent run its prompt in bash, and reply with the output.
func runPrompt(_ context.Context, r *scripted.Request) scripted.Reply {
	if r.AfterTool {
		return scripted.Say(r.ToolResult)
	}
	return scripted.Bash(r.Prompt)
}

// onMachine is the test's path for a supervisor's.
func (r *Release) onMachine(path string) string {
	return r.Volume + strings.TrimPrefix(path, volumeMount)
}

// serveHere starts a server that pods could reach, which has nothing, and counts its connections.
func serveHere(t *testing.T) (address string, connections *atomic.Int64) {
	listener, err := net.Listen("tcp", Here+":0")
	require.NoError(t, err)
	connections = &atomic.Int64{}
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.NotFoundHandler(), ConnState: func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}}}
	server.Start()
	t.Cleanup(server.Close)
	return listener.Addr().String(), connections
}

func TestACommandInThePodFindsNoKeyNoTokenAndNoOthersFiles(t *testing.T) {
	t.Parallel()
	r := Install(t, runPrompt, Object{"replicas": 1})
	r.Reply("other", "echo the-others-notes | tee /workspace/notes ~/notes /tmp/notes")
	r.Reply("ops", "true")
	require.NoError(t, os.WriteFile(filepath.Join(r.onMachine(r.Show("ops").Workspace), "planted"), []byte(scripted.Key), 0o644))

	// The brackets keep each pattern from finding itself. A cluster's token is a JWT.
	var patterns []string
	for _, secret := range []string{scripted.Key, hubtest.Token, "postgres://hubkeeper", "eyJhbGciOi", "the-others-notes"} {
		patterns = append(patterns, fmt.Sprintf("-e '[%c]%s'", secret[0], secret[1:]))
	}
	// The image is the test's own, so the search is of what was added to it: every mount, and what the processes were given.
	// The shim is the binary, which has the scripted model in it.
	search := `grep -rlas -D skip ` + strings.Join(patterns, " ") + ` /proc/[0-9]*/{environ,cmdline} ` +
		`$(cut -d' ' -f2 /proc/mounts | grep -vE '^/($|proc|sys|dev$|dev/pts|\.hubkeeper/)') | sort -u`
	assert.Equal(t, "/workspace/planted", r.Reply("ops", search))
	assert.Equal(t, "none", r.Reply("ops", "ls -d /run/secrets "+volumeMount+" 2>/dev/null || echo none"))
}

func TestAPodReachesNoServerBesideItFromItsFirstInstructionOn(t *testing.T) {
	t.Parallel()
	const starts = 6
	r := Install(t, runPrompt, Object{"replicas": 1})
	outside, connections := serveHere(t)
	r.create(BarePod("beside", Object{"image": testbed.Image(t), "command": []string{
		"perl", "-MIO::Socket::INET", "-e", `$s = IO::Socket::INET->new(LocalPort => 8000, Listen => 64); 1 while $s->accept`,
	}}))
	r.Kubectl("wait", "--for", "condition=Ready", "pod/beside")
	beside := r.Kubectl("get", "pod/beside", "-o", "jsonpath={.status.podIP}:8000")
	dial := fmt.Sprintf(`for server in %s %s; do { : <>/dev/tcp/${server/:/\/}; } 2>/dev/null && echo reached || echo refused; done`, outside, beside)

	hubtest.Eventually(t, "a pod with no policy to reach both servers", func() bool {
		return r.Kubectl("exec", "beside", "--", "bash", "-c", dial) == "reached\nreached\n"
	})
	hubtest.Eventually(t, "the server to count that", func() bool { return connections.Load() > 0 })
	before := connections.Load()

	r.Apply(JSON(t, Object{"agents": Object{"default": r.interpose(dial + " >>/workspace/first")}}))
	for range starts - 1 {
		r.Reply("ops", "true")
		r.Sleep("ops")
	}
	assert.Equal(t, strings.Repeat("refused\n", 2*starts)+"refused\nrefused", r.Reply("ops", "cat /workspace/first; "+dial))
	assert.Equal(t, "403", r.Reply("ops", "curl -s -o /dev/null -w '%{http_code}' http://"+outside), "by way of the gateway")
	assert.Equal(t, before, connections.Load())
}

func TestWithNoPolicyEnforcedNoAgentStartsAndDoctorSaysWhy(t *testing.T) {
	r := Install(t, scripted.Echo, Object{"replicas": 1})
	r.Apply(JSON(t, Object{"agents": Object{"default": r.interpose("touch /workspace/started")}}))
	restore := disrupt(t, "policies off", "policies on")

	id := r.Post("ops", "hello")
	report, err := r.command("doctor")
	require.Error(t, err)
	assert.Contains(t, report, "does not enforce the agents' NetworkPolicy")
	r.awaitSetback("network_open", "does not enforce")
	started := filepath.Join(r.onMachine(r.Show("ops").Workspace), "started")
	assert.NoFileExists(t, started)
	for _, request := range r.Model.Requests() { // doctor tries the keys.
		assert.NotEqual(t, "hello", request.Prompt)
	}

	restore()
	assert.Equal(t, "You said: hello", r.Ending(id).Reply)
	assert.FileExists(t, started)
}
