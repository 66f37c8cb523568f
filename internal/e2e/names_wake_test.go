package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/testbed"
)

// Codex is told its title at every start, and is run to seed a successor, which is when this rename comes.
func TestARenameDuringAWakesRotationIsKept(t *testing.T) {
	t.Parallel()
	dir := testbed.Dir(t)
	h := hubtest.New(t, scripted.Echo, "HUBKEEPER_PROVIDER=codex", "HUBKEEPER_RUNNER=process", "PATH="+dir+":/usr/bin:/bin")
	armed := filepath.Join(dir, "armed")
	// A child writes it, for the reason that wrapCLI gives.
	write := exec.CommandContext(t.Context(), "install", "-m", "755", "/dev/stdin", filepath.Join(dir, "codex"))
	write.Stdin = strings.NewReader(fmt.Sprintf(`#!/bin/sh
if [ -e %s ] && mkdir "$HOME/renamed" 2>/dev/null; then
  curl -q -s -o /dev/null -m 2 --noproxy '*' -X PATCH -H 'Authorization: Bearer %s' -H 'Content-Type: application/json' -d '{"title":"new"}' http://%s/v1/conversations/ops </dev/null
fi
exec %s/codex "$@"
`, armed, hubtest.Token, h.Env["HUBKEEPER_LISTEN"], testbed.CLIDir(t)))
	require.NoError(t, write.Run())
	first := h.Serve()
	h.Reply("ops", "hello")
	h.OK("rename", "ops", "old")
	h.Sleep("ops")
	first.Shutdown(t.Context())

	require.NoError(t, os.WriteFile(armed, nil, 0o644))
	h.Env["CLAUDE_TRANSCRIPT_ROTATE_BYTES"] = "1"
	h.Serve()
	h.Reply("ops", "again")
	h.Sleep("ops")
	require.NotEmpty(t, h.Show("ops").Archives)
	assert.Equal(t, "new", h.Show("ops").Title)
}
