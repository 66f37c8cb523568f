package tools

import (
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/files"
	"hubkeeper/internal/layout"
	"hubkeeper/internal/store"
	"hubkeeper/internal/testdb"
)

// poster is a conversation in mid-turn, whose workspace has out/report.txt.
type poster struct {
	call
	t   *testing.T
	url string
}

func newPoster(t *testing.T) poster {
	t.Parallel()
	url := testdb.Migrated(t)
	kit := &Kit{Store: testdb.Open(t, url), Data: layout.At(t.TempDir())}
	_, err := kit.Store.Send(t.Context(), store.Mail{Conversation: "ops", Text: "work"})
	require.NoError(t, err)
	leases, err := kit.Store.ClaimMail(t.Context(), store.Claimant{Host: "host", Term: time.Hour}, 1)
	require.NoError(t, err)
	_, err = kit.Store.NextTurn(t.Context(), leases[0])
	require.NoError(t, err)
	p := poster{call{kit, Caller{Lease: leases[0], Workspace: kit.Data.Path(layout.Workspace(leases[0].Dir))}}, t, url}
	require.NoError(t, os.MkdirAll(p.at("out"), 0o700))
	require.NoError(t, os.WriteFile(p.at("out/report.txt"), []byte("as sent"), 0o600))
	return p
}

func (p poster) at(name string) string { return filepath.Join(p.Workspace, name) }

func (p poster) send(tool, field, value string) error {
	_, err := p.Call(p.t.Context(), tool, fmt.Appendf(nil, `{%q:%q}`, field, value))
	return err
}

func (p poster) posts() []store.Post {
	posts, err := p.Store.Posts(p.t.Context(), p.Lease.ID, math.MaxInt64, 100)
	require.NoError(p.t, err)
	return posts
}

func (p poster) copies() []string {
	names, err := filepath.Glob(p.Data.Path(layout.Outbox(p.Lease.Dir) + "/*"))
	require.NoError(p.t, err)
	return names
}

func TestASentFileIsACopyThatTheAgentCannotChange(t *testing.T) {
	p := newPoster(t)
	for _, name := range []string{"out/report.txt", "./out/../out/report.txt", "/workspace/out/report.txt", p.at("out/report.txt")} {
		require.NoError(t, p.send("send_file", "path", name))
	}
	require.NoError(t, os.WriteFile(p.at("out/report.txt"), []byte("changed"), 0o600))
	posts := p.posts()
	require.Len(t, posts, 4)
	for _, post := range posts {
		file, err := files.Open(p.Data, p.Lease.Dir, post.File)
		require.NoError(t, err)
		content, err := io.ReadAll(file)
		require.NoError(t, err)
		require.NoError(t, file.Close())
		assert.Equal(t, []any{"report.txt", int64(7), "as sent"}, []any{post.File.Name, post.File.Bytes, string(content)})
	}
}

func TestOutboundPathsCannotLeaveTheWorkspace(t *testing.T) {
	p := newPoster(t)
	private := p.at("../private")
	require.NoError(t, os.WriteFile(private, []byte("the host's"), 0o600))
	require.NoError(t, os.Symlink(private, p.at("link")))
	require.NoError(t, os.Symlink("..", p.at("up")))
	require.NoError(t, os.Symlink(filepath.Dir(private), p.at("absolute")))
	require.NoError(t, syscall.Mkfifo(p.at("fifo"), 0o600))
	require.NoError(t, os.WriteFile(p.at("huge"), nil, 0o600))
	require.NoError(t, os.Truncate(p.at("huge"), files.MaxBytes+1))
	for name, advice := range map[string]string{
		"../private": "outside", private: "outside", "/workspace/../private": "outside", "/workspace-2/out/report.txt": "outside",
		"up/private": "copy it there", "absolute/private": "copy it there", "missing": "no such file", "fifo/x": "copy it there",
		"link": "not a link", "fifo": "not a regular file", "out": "pack a folder", "": "not a regular file", "huge": "100 MiB",
	} {
		assert.ErrorContains(t, p.send("send_file", "path", name), advice, name)
	}
	assert.Empty(t, p.posts())
	assert.Empty(t, p.copies())
}

func TestInterimPostsAreBoundedAndARefusedFileIsNotKept(t *testing.T) {
	p, limits := newPoster(t), interimLimits()
	require.ErrorContains(t, p.send("send_message", "text", " \n"), "empty")
	require.ErrorContains(t, p.send("send_message", "text", strings.Repeat("x", maxInterimBytes+1)), "send it as a file")
	for sent := range limits.PerTurn {
		if sent > 0 && sent%limits.PerMinute == 0 {
			require.ErrorContains(t, p.send("send_file", "path", "out/report.txt"), "final reply")
			testdb.Exec(t, p.url, `UPDATE posts SET created_at = created_at - interval '2 minutes'`)
		}
		require.NoError(t, p.send("send_message", "text", "update"))
	}
	require.ErrorIs(t, p.send("send_message", "text", "one more"), store.ErrPostLimit)
	assert.Len(t, p.posts(), int(limits.PerTurn))

	testdb.Exec(t, p.url, `DELETE FROM posts`)
	require.NoError(t, p.Store.PostWithin(t.Context(), p.Lease, "", store.PostedFile{Bytes: limits.FileBytesPerDay}, limits))
	require.ErrorIs(t, p.send("send_file", "path", "out/report.txt"), store.ErrPostLimit)
	require.NoError(t, p.send("send_message", "text", "words still pass"))
	assert.Empty(t, p.copies())
}
