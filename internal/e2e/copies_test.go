package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/api"
	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/sample"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/testdb"
)

// importedHub has the conversation ops, with a session, a memory and a workspace. No CLI has run.
func importedHub(t *testing.T) *hubtest.Hub {
	h := hubtest.Start(t, scripted.Echo)
	transcript, _ := hubtest.Sample(t, sample.Spec{Started: time.Now().Add(-time.Hour)})
	dir := folderOf(t, map[string]string{"s.jsonl": string(transcript), "memory/MEMORY.md": "a pangolin", "work/notes": "shared"})
	h.OK("import", "ops", dir+"/s.jsonl", "--memory", dir+"/memory", "--workspace", dir+"/work")
	return h
}

func TestABackupThatLacksHistoryFailsAndSparesTheLastOne(t *testing.T) {
	t.Parallel()
	h, file := importedHub(t), filepath.Join(t.TempDir(), "backup")
	h.OK("rotate", "ops")
	h.OK("export", "ops", t.TempDir()) // It waits for the archiver.
	h.OK("schedule", "add", "yearly", "unwoken", "@yearly", "hello")
	assert.Empty(t, h.Run("", "backup", file).Stderr)
	whole := hubtest.ReadFile(t, file)

	require.NoError(t, os.Remove(filepath.Join(h.Show("ops").Workspace, "../archive/0001.jsonl.zst")))
	failed := h.Run("", "backup", file)
	assert.Equal(t, 1, failed.Status)
	assert.Regexp(t, `ops lacks history: 0001.jsonl.zst.*\n.*backup.incomplete holds all else`, failed.Stderr)
	assert.True(t, whole == hubtest.ReadFile(t, file), "the last backup is kept")
	restored := hubtest.New(t, scripted.Echo, hubtest.EmptyDatabase(t)).Run("", "restore", file+".incomplete")
	assert.Zero(t, restored.Status)
	assert.Contains(t, restored.Stderr, "0001.jsonl.zst")

	assert.Contains(t, h.OK("backup", file, "--allow-missing", "--json"), "0001.jsonl.zst")
	assert.False(t, whole == hubtest.ReadFile(t, file))
}

func TestAForkHasTheMemoryAndNoSchedule(t *testing.T) {
	t.Parallel()
	h := importedHub(t)
	h.OK("schedule", "add", "yearly", "ops", "@yearly", "hello")
	assert.Contains(t, h.OK("fork", "ops", "forked"), "Schedules that stay with ops: 1.")
	assert.Equal(t, "a pangolin", hubtest.ReadFile(t, h.ConfigDir("forked")+"/projects/-workspace/memory/MEMORY.md"))
	schedules, err := h.API.Schedules(t.Context(), "forked")
	require.NoError(t, err)
	assert.Empty(t, schedules)
}

func TestSchedulesMoveWithAnExportAndArrivePaused(t *testing.T) {
	t.Parallel()
	h, folder := importedHub(t), t.TempDir()
	h.OK("schedule", "add", "a", "ops", "@yearly", "count", "--fresh", "--tz", "Asia/Tokyo", "--check", "true", "--grace", "2h", "--to", "telegram:1")
	h.OK("schedule", "add", "b", "ops", "@in 100h", "remind them")
	testdb.Exec(t, h.Env["DATABASE_URL"], `UPDATE schedules SET by_agent = true WHERE name = 'b'`)
	h.OK("export", "ops", folder)
	assert.Contains(t, h.OK("import", "copy", folder), "Paused schedules: 2.")

	sources, err := h.API.Schedules(t.Context(), "ops")
	require.NoError(t, err)
	copies, err := h.API.Schedules(t.Context(), "copy")
	require.NoError(t, err)
	require.Len(t, copies, 2)
	meaning := func(s api.Schedule) []any {
		return []any{s.Fresh, s.ByAgent, s.Spec, s.Zone, s.Text, s.To, s.Grace, s.Check, s.CheckTimeout}
	}
	for i, copied := range copies {
		assert.Equal(t, meaning(sources[i]), meaning(copied))
		assert.Equal(t, "it was imported", copied.PausedFor)
	}
	assert.Equal(t, h.Show("copy").Workspace, h.Show(copies[0].RunsIn).Workspace)
	assert.NotContains(t, h.OK("why", "copy"), "paused itself")
	h.OK("schedule", "resume", copies[1].Name)
	resumed, err := h.API.Schedule(t.Context(), copies[1].Name)
	require.NoError(t, err)
	assert.Equal(t, sources[1].NextAt, resumed.Schedule.NextAt)
	assert.Equal(t, "active", resumed.Schedule.State)

	manifest := filepath.Join(folder, "manifest.json")
	require.NoError(t, os.WriteFile(manifest, []byte(strings.Replace(hubtest.ReadFile(t, manifest), "@yearly", "@never", 1)), 0o600))
	commandFails(t, h.Run("", "import", "damaged", folder), "bad schedule")
	assert.NotContains(t, h.OK("ls"), "damaged")
}

func TestASideConversationShowsAndExportsTheWorkspaceThatItUses(t *testing.T) {
	t.Parallel()
	h, folder := importedHub(t), t.TempDir()
	side := commandJSON[api.Schedule](t, h.OK("schedule", "add", "count", "ops", "@yearly", "count", "--fresh", "--json")).RunsIn
	assert.Equal(t, h.Show("ops").Workspace, h.Show(side).Workspace)
	h.OK("export", side, folder)
	assert.Equal(t, "shared", hubtest.ReadFile(t, folder+"/workspace/notes"))
	assert.Contains(t, h.Run("n\n", "rm", side).Stderr, "conversations/"+side)
}
