package hubtest

import (
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"hubkeeper/internal/standin"
	"hubkeeper/internal/testbed"
)

// builtStandIn spares all but a process's first hub the go command.
var builtStandIn struct {
	sync.Mutex
	program []byte
}

// BuildStandIn returns a folder that holds the stand-in agent as `claude`. It is static, so a container can mount it.
func BuildStandIn(t testing.TB) string {
	t.Helper()
	builtStandIn.Lock()
	defer builtStandIn.Unlock()
	if builtStandIn.program == nil {
		dir := testbed.BuildStatic(t, "hubkeeper/internal/standin/claude")
		builtStandIn.program = []byte(ReadFile(t, filepath.Join(dir, "claude")))
		return dir
	}
	dir := testbed.Dir(t)
	// A child forked meanwhile would hold the copy open for writing, and nothing can execute such a file.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "claude"), builtStandIn.program, 0o755))
	return dir
}

// NewOnStandIn is New, with the stand-in agent under the process runner.
func NewOnStandIn(t testing.TB, settings ...string) *Hub {
	t.Helper()
	return New(t, nil, append([]string{"HUBKEEPER_RUNNER=process", "PATH=" + BuildStandIn(t) + ":/usr/bin:/bin"}, settings...)...)
}

// Ran returns the text of each prompt that the stand-in agent has run in a conversation, in order.
func (h *Hub) Ran(name string) (texts []string) {
	h.t.Helper()
	prompts, err := standin.Ran(h.Show(name).Workspace)
	require.NoError(h.t, err)
	for _, prompt := range prompts {
		texts = append(texts, prompt.Text)
	}
	return texts
}

// Crash kills the supervisor, and returns once it is gone.
func (p *Process) Crash(t testing.TB) {
	require.NoError(t, p.Kill())
	<-p.Exited
}
