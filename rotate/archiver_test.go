package rotate_test

import (
	"context"
	"os"
	"path"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/archive"
	"hubkeeper/internal/layout"
	"hubkeeper/internal/store"
	"hubkeeper/rotate"
)

const onlyMetadata = `{"type":"tag","tag":"late"}` + "\n"

func transcriptPath(sessionID string) string {
	return ".claude/projects/-workspace/" + sessionID + ".jsonl"
}

// stopOnceCopied rotates, and leaves the first generation as a shutdown between its copy and its removal does.
func (r *rig) stopOnceCopied() *store.Generation {
	require.NoError(r.t, r.rotate())
	ctx, stop := context.WithCancel(r.t.Context())
	defer stop()
	r.Log = zerolog.New(&atStep{step: "archived", act: stop})
	require.ErrorIs(r.t, r.Finish(ctx, r.generation(1)), context.Canceled)
	return r.generation(1)
}

func TestARewrittenTranscriptNeverReplacesItsArchivedCopy(t *testing.T) {
	r := newRig(t)
	original, facts := r.moveIn()
	g, home := r.stopOnceCopied(), r.subject.Site.Home
	require.NoError(t, home.WriteFile(transcriptPath(facts.ID), []byte(onlyMetadata), 0o600))

	require.ErrorContains(t, r.Finish(t.Context(), g), "rewritten")
	r.requireOriginal(original)

	require.NoError(t, home.Remove(transcriptPath(facts.ID)))
	require.NoError(t, r.Verify(t.Context(), g))
	r.requireOriginal(original)
}

func TestACopyThatIsLostBeforeTheRemovalIsMadeAgain(t *testing.T) {
	for name, lose := range map[string]func(string) error{
		archive.OriginalName(1):  func(file string) error { return os.Truncate(file, 100) },
		archive.SideFilesName(1): os.Remove,
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			original, _ := r.moveIn()
			g := r.stopOnceCopied()
			require.NoError(t, lose(r.Data.Path(path.Join(layout.Archive(g.Dir), name))))
			require.NoError(t, r.Verify(t.Context(), g))
			r.requireOriginal(original)
		})
	}
}

func TestAnArchiverThatARestoreOvertookReportsNoFault(t *testing.T) {
	r := newRig(t)
	r.moveIn()
	stale := r.stopOnceCopied()
	require.NoError(t, r.Restore(t.Context(), r.subject, 1))
	require.NoError(t, r.Finish(t.Context(), stale))
	require.NoError(t, r.Store.DeferArchive(t.Context(), *stale, "too late", time.Minute))
	assert.Empty(t, r.generation(1).ArchiveError)
}

func TestTheEarlySummaryOfALostTranscriptIsKept(t *testing.T) {
	r := newRig(t)
	_, facts := r.moveIn()
	require.NoError(t, r.rotate())
	require.NoError(t, r.RefreshSummary(t.Context(), r.subject))
	require.NoError(t, r.subject.Site.Home.WriteFile(transcriptPath(r.conversation().Session.ID), []byte(onlyMetadata), 0o600))

	require.NoError(t, r.Restore(t.Context(), r.subject, 1))
	require.NoError(t, r.Verify(t.Context(), r.generation(2)))
	summary, err := os.ReadFile(r.Data.Path(r.generation(2).Markdown))
	require.NoError(t, err)
	assert.Contains(t, string(summary), facts.LastAnswer)
}

func TestRestoringAgainBringsBackALostTranscript(t *testing.T) {
	r := newRig(t)
	_, facts := r.moveIn()
	require.NoError(t, r.rotate())
	require.NoError(t, r.Restore(t.Context(), r.subject, 1))
	require.NoError(t, r.subject.Site.Home.Remove(transcriptPath(facts.ID)))

	require.NoError(t, r.Restore(t.Context(), r.subject, 1))
	snapshot, err := r.Measure(r.subject.Site.Home, r.conversation().Session)
	require.NoError(t, err)
	assert.True(t, snapshot.Resumable)
}

func TestTheCLIIsFollowedAfterASwitchThatFailed(t *testing.T) {
	r := newRig(t)
	r.moveIn()
	ctx, cut := context.WithCancel(t.Context())
	defer cut()
	r.Log = zerolog.New(&atStep{step: "seeded", act: cut})
	require.ErrorIs(t, r.Rotate(ctx, r.subject, rotate.Occasion{Reason: store.ReasonSize}), context.Canceled)

	moved := uuid.NewString()
	require.NoError(t, r.FollowCLI(t.Context(), r.subject, moved))
	assert.Equal(t, moved, r.conversation().Session.ID)
}
