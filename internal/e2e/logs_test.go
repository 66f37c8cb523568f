package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/tail"
	"hubkeeper/internal/testbed"
)

func TestLogsShowTheEndOfStandardErrorLiveAndAfterwards(t *testing.T) {
	t.Parallel()
	bin := testbed.Dir(t)
	noisy := "#!/bin/bash\nseq 100000 >&2\nprintf 'last \\033[2Jwords\\0\\n' >&2\nexec " + filepath.Join(testbed.CLIDir(t), "claude") + ` "$@"`
	require.NoError(t, os.WriteFile(filepath.Join(bin, "claude"), []byte(noisy), 0o755))
	h := hubtest.New(t, scripted.Echo, "HUBKEEPER_RUNNER=process", "PATH="+bin+":/usr/bin:/bin")
	h.Spawn()
	h.Reply("ops", "hello")
	hubtest.Eventually(t, "the live run's log", func() bool { return strings.Contains(h.OK("logs", "ops"), "  | last [2Jwords") })

	h.Sleep("ops")
	holds(t, "the log", h.OK("logs", "ops"), "operator: an operator asked", "  | 100000\n")
	logs, err := h.API.Logs(t.Context(), "ops", 1)
	require.NoError(t, err)
	assert.InDelta(t, tail.Limit, len(logs[0].Stderr), 10)
}
