package e2e

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/api"
	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/sample"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/store"
	"hubkeeper/internal/testbed"
)

func firstArchiveIs(state store.RotationState) func(api.Conversation) bool {
	return func(c api.Conversation) bool { return len(c.Archives) > 0 && c.Archives[0].State == state }
}

func TestAnArchivedGenerationIsReadRestoredAndForked(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, runsCommands, "CLAUDE_TRANSCRIPT_ROTATE_BYTES=512k")
	transcript, facts := hubtest.Sample(t, sample.Spec{Bytes: 600 << 10, Started: time.Now().Add(-oneDay), Title: "Old title", Tag: "team"})
	h.Import("ops", transcript)
	imported := h.Show("ops").Session.Transcript
	h.Reply("ops", "the second generation's own words")
	h.OK("rename", "ops", "New title")

	archived := h.Until("ops", firstArchiveIs(store.Retired)).Archives[0]
	assert.NoFileExists(t, imported)
	assert.Less(t, archived.StoredBytes, archived.Bytes)
	assert.True(t, string(transcript) == h.OK("archive", "cat", "ops", "1"))
	assert.True(t, hubtest.ReadFile(t, archived.Markdown) == h.OK("archive", "cat", "ops", "1", "--markdown"))
	assert.Regexp(t, `ops +1 .* size .* compressed +Old title`, h.OK("archive", "ls"))
	assert.Contains(t, h.OK("archive", "verify"), "1 of 1 generations are sound")
	assert.Contains(t, h.Run("", "archive", "cat", "ops", "9").Stderr, "has archived none numbered 9")

	h.OK("fork", "ops", "trial")
	assert.Contains(t, h.Reply("trial", "$ ls /workspace/conversations"), "0001.md")
	holds(t, "the fork", h.RequestFor("$ ls /workspace/conversations"), "the second generation's own words")
	h.Sleep("trial")
	assert.Equal(t, testbed.SDKSession{ID: h.Show("trial").Session.ID, Title: "New title (fork)", Tag: "team"}, h.SeenBySDK("trial"))
	assert.True(t, string(transcript) == h.OK("archive", "cat", "trial", "1"))
	assert.Contains(t, h.Run("", "fork", "ops", "trial").Stderr, "has a session already")
	h.OK("fork", "ops", "earlier", "--generation", "1", "--title", "From the first")
	assert.Equal(t, testbed.SDKSession{ID: facts.ID, Title: "From the first", Tag: "team"}, h.SeenBySDK("earlier"))

	h.OK("archive", "restore", "ops", "1")
	h.Reply("ops", "back again")
	assert.NotContains(t, h.RequestFor("back again"), "Hand-off from your previous session")
	holds(t, "the restored session", h.RequestFor("back again"), facts.FirstQuestion, facts.LastAnswer)
	h.Sleep("ops")
	assert.Equal(t, testbed.SDKSession{ID: facts.ID, Title: "New title", Tag: "team"}, h.SeenBySDK("ops"))
	assert.Equal(t, []store.Reason{store.ReasonSize, store.ReasonRestore}, reasonsOf(h.Show("ops")))
	assert.Contains(t, h.OK("archive", "cat", "ops", "2"), "the second generation's own words")

	assert.Contains(t, h.OK("archive", "prune", "trial", "--older-than-days", "1e-9", "--dry-run"), "Would delete the originals of 1 ")
	h.OK("archive", "cat", "trial", "1")
	h.OK("archive", "prune", "trial", "--older-than-days", "1e-9")
	assert.Contains(t, h.Run("", "archive", "cat", "trial", "1").Stderr, "was pruned")
	h.OK("archive", "verify")

	require.NoError(t, os.Truncate(archived.Original, archived.StoredBytes/2))
	for _, args := range [][]string{{"archive", "verify", "ops"}, {"archive", "cat", "ops", "1"}} {
		assert.Equal(t, 1, h.Run("", args...).Status, args)
	}
}

func TestAFailedArchiveSilencesNobodyAndIsTriedAgain(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, scripted.Echo, "CLAUDE_TRANSCRIPT_ROTATE_BYTES=512k", "HUBKEEPER_ARCHIVE_RETENTION_DAYS=30")
	transcript, facts := hubtest.Sample(t, sample.Spec{Bytes: 600 << 10, Started: time.Now().Add(-oneDay)})
	h.Import("ops", transcript)
	resize := testbed.SmallDisk(t, filepath.Join(filepath.Dir(h.Show("ops").Workspace), "archive"), "4k")

	h.Reply("ops", "anyone there?")
	holds(t, "the request", h.RequestFor("anyone there?"), "Hand-off from your previous session", facts.LastAnswer)
	failed := h.Until("ops", func(c api.Conversation) bool { return c.Archives[0].Error != "" })
	assert.Contains(t, failed.Archives[0].Error, "no space left on device")
	assert.True(t, string(transcript) == h.OK("archive", "cat", "ops", "1"))

	resize("8m")
	healed := h.Until("ops", firstArchiveIs(store.Retired)).Archives[0]
	assert.Empty(t, healed.Error)
	holds(t, "the summary", hubtest.ReadFile(t, healed.Markdown), facts.FirstQuestion)
}

func TestRetentionPrunesOriginalsAndKeepsSummaries(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, scripted.Echo, "HUBKEEPER_ARCHIVE_RETENTION_DAYS=0.00001")
	transcript, facts := hubtest.Sample(t, sample.Spec{Bytes: 10 << 10, Started: time.Now().Add(-oneDay)})
	h.Import("ops", transcript)
	h.OK("rotate", "ops")
	pruned := h.Until("ops", firstArchiveIs(store.Pruned)).Archives[0]
	assert.Empty(t, pruned.Original)
	holds(t, "the summary", hubtest.ReadFile(t, pruned.Markdown), facts.LastAnswer)
}
