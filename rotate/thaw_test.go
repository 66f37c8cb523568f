package rotate_test

import (
	"bytes"
	"io/fs"
	"os"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/agentfs"
	"hubkeeper/internal/store"
	"hubkeeper/internal/testdb"
	"hubkeeper/provider"
	"hubkeeper/rotate"
)

// freezer is a log that holds its host at a step of the rotation, once, while another host works.
type freezer struct {
	step      string
	meanwhile func()
	thawed    bool
}

func (f *freezer) Write(line []byte) (int, error) {
	if !f.thawed && bytes.Contains(line, []byte(`"step":"`+f.step+`"`)) {
		f.meanwhile()
		f.thawed = true
	}
	return len(line), nil
}

func (f *freezer) guard() error {
	if f.thawed {
		return store.ErrLeaseLost
	}
	return nil
}

// tree describes each file. Any write of ours changes an inode or a size.
func tree(t *testing.T, dir string) map[string]fs.FileInfo {
	files := map[string]fs.FileInfo{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name], err = entry.Info()
		}
		return err
	}))
	return files
}

func assertUntouched(t *testing.T, before map[string]fs.FileInfo, dir string) {
	after := tree(t, dir)
	require.Len(t, after, len(before))
	for name, was := range before {
		assert.True(t, os.SameFile(was, after[name]) && was.Size() == after[name].Size(), name)
	}
}

func TestAnOwnerThatThawsInARotationChangesNoFile(t *testing.T) {
	for _, step := range []string{"planned", "summarised", "seeded"} {
		t.Run(step, func(t *testing.T) {
			url, dataDir := testdb.Migrated(t), t.TempDir()
			var files map[string]fs.FileInfo
			frozen := &freezer{step: step, meanwhile: func() {
				// The next owner stands between seed and switch, where an Undo would take its successor away.
				next := claim(t, url, dataDir, zerolog.New(&freezer{step: "seeded", meanwhile: func() { claimAlone(t, url) }}))
				require.ErrorIs(t, next.rotate(), store.ErrLeaseLost)
				require.NoError(t, next.Store.Rename(t.Context(), hubName, new("Renamed"), nil))
				files = tree(t, dataDir)
			}}
			old := claim(t, url, dataDir, zerolog.New(frozen))
			old.moveIn()
			old.subject.Site.Home.Guard = frozen.guard

			require.ErrorIs(t, old.rotate(), store.ErrLeaseLost)
			require.ErrorIs(t, old.Undo(t.Context(), old.subject), store.ErrLeaseLost)
			require.ErrorIs(t, old.WriteNames(t.Context(), old.subject, rotate.OutsidersAndCLI), store.ErrLeaseLost)
			require.ErrorIs(t, old.RefreshSummary(t.Context(), old.subject), store.ErrLeaseLost)
			assertUntouched(t, files, dataDir)
		})
	}
}

// claimAlone takes the lease away, and touches nothing else.
func claimAlone(t *testing.T, url string) {
	testdb.Exec(t, url, `UPDATE conversations SET epoch = epoch + 1`)
}

// lockLoser ends the archiver's transaction when it is about to read the original, as another host does with a frozen one's.
type lockLoser struct {
	provider.Provider
	lose func()
}

func (l lockLoser) SideFiles(home *agentfs.Dir, sessionID string) ([]string, error) {
	l.lose()
	return l.Provider.SideFiles(home, sessionID)
}

func TestAnArchiverThatHasLostItsLockChangesNoFile(t *testing.T) {
	for survived, step := range []string{"compress", "retire"} {
		t.Run(step, func(t *testing.T) {
			url, dataDir := testdb.Migrated(t), t.TempDir()
			r := claim(t, url, dataDir, zerolog.Nop())
			original, _ := r.moveIn()
			require.NoError(t, r.rotate())
			var files map[string]fs.FileInfo
			sound := r.Providers
			r.Providers = provider.Set{lockLoser{sound[0], func() {
				if survived--; survived == -1 {
					testdb.Exec(t, url, `SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity
						WHERE datname = current_database() AND backend_xid IS NOT NULL`)
					files = tree(t, dataDir)
				}
			}}}
			require.Error(t, r.Finish(t.Context(), r.generation(1)))
			assertUntouched(t, files, dataDir)

			r.Providers = sound
			require.NoError(t, r.Verify(t.Context(), r.generation(1)))
			r.requireOriginal(original)
		})
	}
}
