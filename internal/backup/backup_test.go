package backup

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/layout"
	"hubkeeper/internal/sample"
	"hubkeeper/internal/store"
	"hubkeeper/internal/testdb"
	"hubkeeper/internal/treetar"
	"hubkeeper/provider"
	"hubkeeper/provider/claude"
	"hubkeeper/rotate"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func newTarget(t *testing.T) Target {
	return Target{Data: layout.At(filepath.Join(t.TempDir(), "data")), DatabaseURL: testdb.URL(t)}
}

func restore(t *testing.T, file []byte, to Target) error {
	_, err := Restore(t.Context(), bytes.NewReader(file), to, func(string) io.Writer { return io.Discard })
	return err
}

func archivesOf(t *testing.T, at Target) rotate.Archives {
	return rotate.Archives{Store: testdb.Open(t, at.DatabaseURL), Providers: provider.Set{claude.Provider{}}, Data: at.Data}
}

func write(t *testing.T, b *Backup) []byte {
	var file bytes.Buffer
	require.NoError(t, b.Write(t.Context(), &file))
	require.NoError(t, b.Close(t.Context()))
	return file.Bytes()
}

func put(t *testing.T, name, text string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o700))
	require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
}

func TestWhatTheSnapshotNamesIsWholeWhateverIsRemovedAfterIt(t *testing.T) {
	t.Parallel()
	for _, after := range []string{"prune", "purge"} {
		ctx, from, to := t.Context(), newTarget(t), newTarget(t)
		r := rotate.Rotator{Archives: archivesOf(t, from)}
		_, err := r.Store.Enqueue(ctx, "ops", "tab\there\nand a \\. line", "")
		require.NoError(t, err)
		leases, err := r.Store.ClaimMail(ctx, store.Claimant{Host: "host", Term: time.Hour}, 1)
		require.NoError(t, err)
		lease := leases[0]
		require.NoError(t, from.Data.Prepare(lease.Dir))
		home, err := from.Data.Open(layout.Home(lease.Dir))
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, home.Close()) })
		subject := rotate.Subject{Lease: lease, Site: provider.Site{Home: home}}
		end := func() { require.NoError(t, r.Rotate(ctx, subject, rotate.Occasion{Reason: store.ReasonSize})) }
		finish := func(number int) {
			g, err := r.Store.Generation(ctx, "ops", number)
			require.NoError(t, err)
			require.NoError(t, r.Finish(ctx, &g))
		}
		original := func(a rotate.Archives, number int) []byte {
			c, err := a.Store.Conversation(ctx, "ops")
			require.NoError(t, err)
			content, err := a.Original(ctx, c, number)
			require.NoError(t, err)
			defer content.Close()
			text, err := io.ReadAll(content)
			require.NoError(t, err)
			return text
		}

		// Generation 1 is retired, 2 has only just ended, and 3 is live.
		var transcript bytes.Buffer
		_, err = sample.Session(&transcript, sample.Spec{Bytes: 200 << 10, Started: time.Now().Add(-time.Hour), Title: "T"})
		require.NoError(t, err)
		require.NoError(t, r.Import(ctx, subject, bytes.NewReader(transcript.Bytes()), int64(transcript.Len())))
		end()
		finish(1)
		end()
		want := [][]byte{transcript.Bytes(), original(r.Archives, 2), original(r.Archives, 3)}
		before, err := r.Store.Conversation(ctx, "ops")
		require.NoError(t, err)
		sideFile := path.Join(layout.Home(lease.Dir), ".claude/file-history", before.Session.ID, "v1")
		put(t, from.Data.Path(sideFile), "side")
		put(t, from.Data.Path("authority/key"), "key")
		put(t, from.Data.Path("api-token"), "token")
		require.NoError(t, r.Store.BeginRun(ctx, lease, "run", "host"))
		asked, err := r.Store.Ask(ctx, "ops", store.RequestRemove, "")
		require.NoError(t, err)

		taken, err := Take(ctx, r.Store, from.Data, r.Providers)
		require.NoError(t, err)
		_, err = Take(ctx, r.Store, from.Data, r.Providers)
		require.ErrorIs(t, err, store.ErrBackupRunning)
		end()
		finish(2)
		finish(3)
		pruned, err := r.Prune(ctx, "", time.Microsecond, false)
		require.NoError(t, err)
		require.Len(t, pruned, 3)
		if after == "purge" {
			require.NoError(t, r.Store.Delete(ctx, lease))
			require.NoError(t, os.RemoveAll(from.Data.Path(lease.Dir)))
		}
		require.NoError(t, restore(t, write(t, taken), to))
		assert.NoDirExists(t, from.Data.Path(pinsFolder))

		restored := archivesOf(t, to)
		for i, text := range want {
			assert.True(t, bytes.Equal(text, original(restored, i+1)), "generation %d after a %s", i+1, after)
		}
		transcripts, err := filepath.Glob(to.Data.Path(layout.Home(lease.Dir) + "/.claude/projects/*/*.jsonl"))
		require.NoError(t, err)
		assert.Len(t, transcripts, 2, "the later successor is left out")
		assert.FileExists(t, to.Data.Path(sideFile))
		assert.NoFileExists(t, to.Data.Path("api-token"))
		key, err := os.Stat(to.Data.Path("authority/key"))
		require.NoError(t, err)
		assert.EqualValues(t, os.Getuid(), key.Sys().(*syscall.Stat_t).Uid)

		assert.NotEqual(t, r.Store.Installation, restored.Store.Installation)
		c, err := restored.Store.Conversation(ctx, "ops")
		require.NoError(t, err)
		assert.Equal(t, []any{store.Paused, "", before.Session, true}, []any{c.State, c.Host, c.Session, c.Waiting})
		upkeep, err := restored.Store.ClaimUpkeep(ctx, store.Claimant{Host: "host", Term: time.Hour}, 1)
		require.NoError(t, err)
		assert.Empty(t, upkeep, "no lease, open run or request is left")
		next, err := restored.Store.Ask(ctx, "ops", store.RequestStop, "")
		require.NoError(t, err)
		assert.Greater(t, next, asked)
	}
}

type entry struct {
	tar.Header
	text string
}

// firstSchema is a backup from before any later migration, with a correct checksum.
func firstSchema(t testing.TB, change func(*opening), dir string, files ...entry) []byte {
	var file bytes.Buffer
	compressed, err := zstd.NewWriter(&file)
	require.NoError(t, err)
	digest := sha256.New()
	tw := tar.NewWriter(io.MultiWriter(compressed, digest))
	open := opening{Format: 1, Database: store.Catalog{Schema: 1, Tables: []store.Table{
		{Name: "installation", Columns: []string{"singleton"}}, {Name: "conversations", Columns: []string{"name", "dir"}},
	}}}
	change(&open)
	require.NoError(t, writeJSON(tw, openingEntry, open))
	rows := []entry{{tar.Header{Name: "database/0/1"}, "t\n"}, {tar.Header{Name: "database/1/1"}, "old\t" + dir + "\n"}}
	for _, e := range append(rows, files...) {
		e.Size = int64(len(e.text))
		require.NoError(t, tw.WriteHeader(&e.Header))
		_, err := io.WriteString(tw, e.text)
		require.NoError(t, err)
	}
	require.NoError(t, writeJSON(tw, closingEntry, closing{SHA256: hex.EncodeToString(digest.Sum(nil))}))
	require.NoError(t, tw.Close())
	require.NoError(t, compressed.Close())
	return file.Bytes()
}

func recompressed(t *testing.T, file []byte, old, replacement string) []byte {
	decoder, err := zstd.NewReader(nil)
	require.NoError(t, err)
	defer decoder.Close()
	plain, err := decoder.DecodeAll(file, nil)
	require.NoError(t, err)
	return zstd.EncodeTo(nil, bytes.Replace(plain, []byte(old), []byte(replacement), 1))
}

func TestBadBackupsChangeNothingAndAnOlderSchemaThenRestores(t *testing.T) {
	t.Parallel()
	const dir = "conversations/old-abcdefgh"
	same := func(*opening) {}
	file := func(name string) entry { return entry{tar.Header{Name: name, Mode: 0o600}, "precious"} }
	link := func(name string) entry {
		return entry{Header: tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: t.TempDir()}}
	}
	good := firstSchema(t, same, dir, file(dir+"/workspace/note"))
	to := newTarget(t)
	for name, bad := range map[string]struct {
		file []byte
		want error
	}{
		"empty":              {nil, ErrForeign},
		"text":               {[]byte("not a backup at all"), ErrForeign},
		"other zstd":         {zstd.EncodeTo(nil, []byte(strings.Repeat("x", 2000))), ErrForeign},
		"halved":             {good[:len(good)/2], ErrDamaged},
		"a byte short":       {good[:len(good)-1], ErrDamaged},
		"edited":             {recompressed(t, good, "precious", "spurious"), ErrDamaged},
		"newer format":       {firstSchema(t, func(o *opening) { o.Format = formatVersion + 1 }, dir), ErrNewer},
		"newer schema":       {firstSchema(t, func(o *opening) { o.Database.Schema = 9999 }, dir), ErrNewer},
		"dots":               {firstSchema(t, same, dir, file(dir+"/workspace/../../../../x")), treetar.ErrUnsafe},
		"absolute":           {firstSchema(t, same, dir, file(filepath.Join(t.TempDir(), "x"))), treetar.ErrUnsafe},
		"the token":          {firstSchema(t, same, dir, file("api-token")), treetar.ErrUnsafe},
		"behind a symlink":   {firstSchema(t, same, dir, link(dir+"/home/l"), file(dir+"/home/l/x")), treetar.ErrUnsafe},
		"a linked workspace": {firstSchema(t, same, dir, link(dir+"/workspace")), treetar.ErrUnsafe},
		"a linked outbox":    {firstSchema(t, same, dir, link(dir+"/outbox")), treetar.ErrUnsafe},
		"a stored folder":    {firstSchema(t, same, "conversations/../..", file(dir+"/home/x")), treetar.ErrUnsafe},
	} {
		require.ErrorIs(t, restore(t, bad.file, to), bad.want, name)
		left, err := filepath.Glob(to.Data.Path("*"))
		require.NoError(t, err)
		require.Empty(t, left, name)
	}

	put(t, to.Data.Path(stagingFolder+"/conversations/stale"), "left by a restore that was killed")
	require.NoError(t, restore(t, good, to))
	assert.NoFileExists(t, to.Data.Path("conversations/stale"))
	c, err := testdb.Open(t, to.DatabaseURL).Conversation(t.Context(), "old")
	require.NoError(t, err)
	assert.Equal(t, []any{store.Paused, "default"}, []any{c.State, c.Agent.Name})

	require.ErrorIs(t, restore(t, good, Target{Data: to.Data, DatabaseURL: testdb.URL(t)}), ErrInUse)
	require.ErrorIs(t, restore(t, good, Target{Data: layout.At(t.TempDir()), DatabaseURL: to.DatabaseURL}), store.ErrNotEmpty)
	assert.FileExists(t, to.Data.Path(dir+"/workspace/note"))
}

func TestSentFilesComeBackAsTheSupervisorsOwn(t *testing.T) {
	t.Parallel()
	from, to := newTarget(t), newTarget(t)
	s := testdb.Open(t, from.DatabaseURL)
	dir, err := s.WorkspaceOwner(t.Context(), "ops")
	require.NoError(t, err)
	put(t, from.Data.Path(layout.Outbox(dir)+"/copy"), "report")
	taken, err := Take(t.Context(), s, from.Data, claude.Provider{})
	require.NoError(t, err)
	require.NoError(t, restore(t, write(t, taken), to))

	outbox := to.Data.Path(layout.Outbox(dir))
	text, err := os.ReadFile(outbox + "/copy")
	require.NoError(t, err)
	assert.Equal(t, "report", string(text))
	for _, name := range []string{outbox, outbox + "/copy"} {
		info, err := os.Stat(name)
		require.NoError(t, err)
		assert.EqualValues(t, os.Getuid(), info.Sys().(*syscall.Stat_t).Uid, name)
		assert.Zero(t, info.Mode().Perm()&0o077, name)
	}
}

func TestAStoredSummaryMustBeInItsOwnArchive(t *testing.T) {
	const dir = "conversations/a-b"
	require.NoError(t, checkStoredPaths(dir, dir+"/archive/0001.md"))
	for _, summary := range []string{"api-token", dir + "/archive/../../../api-token", "/" + dir + "/archive/0001.md"} {
		assert.ErrorIs(t, checkStoredPaths(dir, summary), treetar.ErrUnsafe, summary)
	}
}

func TestNoMigrationCanRewriteATableThatIsYetToBeCopied(t *testing.T) {
	t.Parallel()
	ctx, from := t.Context(), newTarget(t)
	require.NoError(t, os.Mkdir(from.Data.String(), 0o700))
	taken, err := Take(ctx, testdb.Open(t, from.DatabaseURL), from.Data, claude.Provider{})
	require.NoError(t, err)
	migrator, err := pgx.Connect(ctx, from.DatabaseURL)
	require.NoError(t, err)
	defer migrator.Close(ctx)
	_, err = migrator.Exec(ctx, `SET lock_timeout = '10ms'; ALTER TABLE posts ADD x int GENERATED ALWAYS AS (1) STORED`)
	assert.ErrorContains(t, err, "55P03")
	write(t, taken)
}

func TestMissingHistoryIsNamed(t *testing.T) {
	t.Parallel()
	ctx, from := t.Context(), newTarget(t)
	r := rotate.Rotator{Archives: archivesOf(t, from)}
	_, err := r.Store.Enqueue(ctx, "ops", "hello", "")
	require.NoError(t, err)
	leases, err := r.Store.ClaimMail(ctx, store.Claimant{Host: "host", Term: time.Hour}, 1)
	require.NoError(t, err)
	lease := leases[0]
	require.NoError(t, from.Data.Prepare(lease.Dir))
	home, err := from.Data.Open(layout.Home(lease.Dir))
	require.NoError(t, err)
	defer home.Close()
	lacks := func(what ...string) {
		t.Helper()
		taken, err := Take(ctx, r.Store, from.Data, r.Providers)
		require.NoError(t, err)
		summary, err := Verify(ctx, bytes.NewReader(write(t, taken)))
		require.NoError(t, err)
		assert.Equal(t, len(what) > 0, summary.Incomplete)
		require.Len(t, summary.Warnings, len(what))
		for i, words := range what {
			assert.Contains(t, summary.Warnings[i], words)
		}
	}
	importSession := func(seed uint64) string {
		var transcript bytes.Buffer
		_, err := sample.Session(&transcript, sample.Spec{Seed: seed, Started: time.Now()})
		require.NoError(t, err)
		subject := rotate.Subject{Lease: lease, Site: provider.Site{Home: home}}
		require.NoError(t, r.Import(ctx, subject, bytes.NewReader(transcript.Bytes()), int64(transcript.Len())))
		c, err := r.Store.Conversation(ctx, "ops")
		require.NoError(t, err)
		return filepath.Join(home.Name(), ".claude/projects/-workspace", c.Session.ID+".jsonl")
	}

	require.NoError(t, r.Store.StartSession(ctx, lease, "5c5a7d0e-3c1b-4f0e-9a55-0d6c1c8f2b11"))
	lacks()
	ended, live := importSession(1), importSession(2)
	lacks()
	require.NoError(t, os.Truncate(live, 0))
	lacks("the transcript of generation 3")
	require.NoError(t, os.Remove(ended))
	lacks("the transcript of generation 2", "the transcript of generation 3")
	require.NoError(t, os.RemoveAll(from.Data.Path(lease.Dir)))
	lacks("the transcript of generation 2", "0002.md", "the transcript of generation 3")
}
