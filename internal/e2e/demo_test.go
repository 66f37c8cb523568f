package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/testbed"
)

func TestTheDemoTellsItsStoryAndLeavesNothing(t *testing.T) {
	t.Parallel()
	scratch := testbed.Dir(t)
	caller := hubtest.New(t, scripted.Echo, "TMPDIR="+scratch)
	assert.Regexp(t, `(?s)model is scripted.*My shell says: user [1-9].*28 MiB.*The last thing you asked was.*`+
		`Generation 2 .*"Release checklist".*release is asleep \(idle for 3s\).*removed all that it started`, caller.OK("demo"))

	assert.Empty(t, caller.Model.Requests(), "the caller's endpoint is not the demo's")
	assert.NoDirExists(t, caller.Env["HUBKEEPER_DATA_DIR"])
	left, err := os.ReadDir(scratch)
	require.NoError(t, err)
	assert.Empty(t, left)
	assert.NotContains(t, dockerCommand(t, "ps", "--all", "--no-trunc", "--format={{.Mounts}}"), scratch)
	// Its one child is PostgreSQL, whose processes all work in their data folder.
	workingDirs, err := filepath.Glob("/proc/[0-9]*/cwd")
	require.NoError(t, err)
	for _, link := range workingDirs {
		dir, _ := os.Readlink(link) // The process may have ended, or be another user's.
		assert.NotContains(t, dir, scratch, link)
	}
}
