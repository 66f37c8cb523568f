package rotate_test

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/archive"
	"hubkeeper/internal/layout"
	"hubkeeper/internal/store"
	"hubkeeper/internal/testbed"
	"hubkeeper/internal/testdb"
	"hubkeeper/provider"
	"hubkeeper/rotate"
)

func newRig(t *testing.T) *rig { return claim(t, testdb.Migrated(t), t.TempDir(), zerolog.Nop()) }

func TestAFullDiskLosesNothingAtAnyStep(t *testing.T) {
	dataDir := t.TempDir()
	resize := testbed.SmallDisk(t, dataDir, "8m")
	r := claim(t, testdb.Migrated(t), dataDir, zerolog.Nop())
	original, facts := r.moveIn()
	require.ErrorIs(t, os.WriteFile(filepath.Join(dataDir, "ballast"), make([]byte, 8<<20), 0o600), syscall.ENOSPC)

	require.ErrorIs(t, r.rotate(), syscall.ENOSPC)
	assert.Equal(t, facts.ID, r.conversation().Session.ID)

	resize("8232k") // Room for a seed, but for no summary.
	require.NoError(t, r.rotate())
	require.ErrorIs(t, r.Finish(t.Context(), r.generation(1)), syscall.ENOSPC)
	assert.Empty(t, r.files(layout.Archive))
	r.requireOriginal(original)
	r.requireSideFiles(facts.ID)

	resize("16m")
	require.NoError(t, r.Verify(t.Context(), r.generation(1)))
	r.requireOriginal(original)
	summary, err := os.ReadFile(r.Data.Path(r.generation(1).Markdown))
	require.NoError(t, err)
	assert.True(t, bytes.Contains(summary, []byte(facts.LastAnswer)))
}

// atStep is a log that acts once, at a step of the rotation.
type atStep struct {
	step string
	act  func()
}

func (a *atStep) Write(line []byte) (int, error) {
	if act := a.act; act != nil && bytes.Contains(line, []byte(`"step":"`+a.step+`"`)) {
		a.act = nil
		act()
	}
	return len(line), nil
}

func TestWhatIsAppendedAfterTheCopyIsArchivedToo(t *testing.T) {
	hook := &atStep{step: "archived"}
	r := claim(t, testdb.Migrated(t), t.TempDir(), zerolog.New(hook))
	original, facts := r.moveIn()
	longer := []byte(string(original) + `{"type":"tag","tag":"late"}` + "\n")
	hook.act = func() {
		require.NoError(t, r.subject.Site.Home.WriteFile(".claude/projects/-workspace/"+facts.ID+".jsonl", longer, 0o600))
	}
	require.NoError(t, r.rotate())
	require.NoError(t, r.Finish(t.Context(), r.generation(1)))
	r.requireOriginal(longer)
}

func TestAnAgentsSymlinkIsNeitherArchivedNorRemovedThrough(t *testing.T) {
	r := newRig(t)
	_, facts := r.moveIn()
	outside, home := t.TempDir(), r.subject.Site.Home
	secret := filepath.Join(outside, facts.ID, "secret")
	require.NoError(t, os.Mkdir(filepath.Dir(secret), 0o700))
	require.NoError(t, os.WriteFile(secret, []byte("not the agent's"), 0o600))
	side := ".claude/projects/-workspace/" + facts.ID
	require.NoError(t, home.Symlink(secret, side+"/file"))
	require.NoError(t, home.Symlink(outside, side+"/folder"))
	require.NoError(t, home.Symlink(outside, ".claude/session-env"))
	require.NoError(t, syscall.Mkfifo(filepath.Join(home.Name(), side, "fifo"), 0o600))

	require.NoError(t, r.rotate())
	g := r.generation(1)
	require.NoError(t, r.Finish(t.Context(), g))
	assert.FileExists(t, secret)
	dir, err := r.Data.Open(layout.Archive(g.Dir))
	require.NoError(t, err)
	defer dir.Close()
	packed, err := archive.Decompress(dir, archive.SideFilesName(1), g.SideSHA256)
	require.NoError(t, err)
	defer packed.Close()
	tar, err := io.ReadAll(packed)
	require.NoError(t, err)
	assert.True(t, bytes.Contains(tar, []byte("a sub-agent's history")))
	assert.False(t, bytes.Contains(tar, []byte("not the agent's")))
}

func TestDamageIsFoundAndNeverRestored(t *testing.T) {
	r := newRig(t)
	r.moveIn()
	require.NoError(t, r.rotate())
	g := r.generation(1)
	require.NoError(t, r.Verify(t.Context(), g))
	file := filepath.Join(r.Data.Path(layout.Archive(g.Dir)), archive.OriginalName(1))
	sound, err := os.ReadFile(file)
	require.NoError(t, err)
	flipped := bytes.Clone(sound)
	flipped[len(flipped)/2] ^= 1

	for _, damaged := range [][]byte{flipped, sound[:len(sound)/2], nil} {
		require.NoError(t, os.WriteFile(file, damaged, 0o600))
		require.ErrorIs(t, r.Verify(t.Context(), g), archive.ErrDamaged)
		require.ErrorIs(t, r.Restore(t.Context(), r.subject, 1), archive.ErrDamaged)
		assert.Equal(t, 2, r.conversation().Session.Generation)
	}
}

func TestARestoredSessionKeepsThePresentNamesAndItsCapsStartOver(t *testing.T) {
	r := newRig(t)
	original, facts := r.moveIn()
	require.NoError(t, r.rotate())
	require.NoError(t, r.Store.Rename(t.Context(), hubName, new("Renamed"), new("")))

	for range 2 {
		require.NoError(t, r.Restore(t.Context(), r.subject, 1))
	}
	restored, err := r.AbsorbNames(t.Context(), r.subject)
	require.NoError(t, err)
	assert.Equal(t, []any{facts.ID, 3, "Renamed", ""},
		[]any{restored.Session.ID, restored.Session.Generation, restored.Names.ShownTitle(), restored.Names.Tag.Value})
	snapshot, err := r.Measure(r.subject.Site.Home, restored.Session)
	require.NoError(t, err)
	caps := rotate.Caps{Bytes: 1000, Age: 10 * time.Minute}
	assert.Empty(t, caps.Due(snapshot, time.Now()))
	assert.Equal(t, store.ReasonAge, caps.Due(snapshot, time.Now().Add(11*time.Minute)))
	snapshot.Bytes += 1000
	assert.Equal(t, store.ReasonSize, caps.Due(snapshot, time.Now()))

	// Its id now stands for two generations, and archiving one must not touch the other.
	require.NoError(t, r.rotate())
	require.NoError(t, r.Restore(t.Context(), r.subject, 1))
	r.requireOriginal(original)
	r.requireSideFiles(facts.ID)
	for generation := 1; generation <= 4; generation++ {
		require.NoError(t, r.Verify(t.Context(), r.generation(generation)))
	}
	snapshot, err = r.Measure(r.subject.Site.Home, r.conversation().Session)
	require.NoError(t, err)
	assert.True(t, snapshot.Resumable)
}

func TestPruningTakesOnlyOldOriginals(t *testing.T) {
	url := testdb.Migrated(t)
	r := claim(t, url, t.TempDir(), zerolog.Nop())
	original, _ := r.moveIn()
	for generation := 1; generation <= 2; generation++ {
		require.NoError(t, r.rotate())
		require.NoError(t, r.Finish(t.Context(), r.generation(generation)))
	}
	testdb.Exec(t, url, `UPDATE rotations SET rotated_at = now() - interval '2 hours' WHERE generation = 1`)

	would, err := r.Prune(t.Context(), "", time.Hour, true)
	require.NoError(t, err)
	require.Len(t, would, 1)
	r.requireOriginal(original)

	pruned, err := r.Prune(t.Context(), "", time.Hour, false)
	require.NoError(t, err)
	assert.Equal(t, would, pruned)
	assert.Equal(t, []string{"0001.md", "0002.jsonl.zst", "0002.md"}, r.files(layout.Archive))
	require.NoError(t, r.Verify(t.Context(), r.generation(1)))
	require.ErrorIs(t, r.Restore(t.Context(), r.subject, 1), provider.ErrNoTranscript)
}
