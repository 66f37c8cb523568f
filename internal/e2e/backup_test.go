package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/api"
	"hubkeeper/internal/client"
	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/store"
)

func TestABackupTakenUnderLoadRestoresPausedAtAnotherPath(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, runsCommands, "HUBKEEPER_READ_TOKEN=only-looks")
	outside, file := filepath.Join(t.TempDir(), "outside"), filepath.Join(t.TempDir(), "hub.tar.zst")
	require.NoError(t, os.WriteFile(outside, []byte("the host's own"), 0o600))
	names := []string{"ada", "bob"}
	for _, name := range names {
		h.Reply(name, "$ echo wombat-of-"+name+" > note; ln -s "+outside+" link; mkfifo pipe; echo done")
		h.OK("rename", name, "Title of "+name)
		h.OK("rotate", name)
	}
	h.OK("pause", "bob")
	waiting := h.Post("bob", "sent before the backup")

	// ada takes turns and rotates, with the archiver behind her, until the backup is over.
	over := make(chan struct{})
	var load sync.WaitGroup
	stopLoad := sync.OnceFunc(func() { close(over); load.Wait() })
	defer stopLoad()
	load.Go(func() {
		for i := 0; ; i++ {
			_, askErr := h.API.Ask(t.Context(), "ada", fmt.Sprint("load ", i), "", func(string) {})
			_, rotateErr := h.API.Rotate(t.Context(), "ada")
			assert.NoError(t, askErr)
			assert.NoError(t, rotateErr)
			select {
			case <-over:
				return
			default:
			}
		}
	})
	h.Until("ada", func(c api.Conversation) bool { return len(c.Archives) > 1 && c.Archives[0].State == store.Retired })
	h.OK("backup", file)
	stopLoad()
	info, err := os.Stat(file)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
	assert.Contains(t, h.OK("events", "--kind", "lever"), "backup")
	assert.Contains(t, h.Run("", "restore", file).Stderr, "not empty")

	looker := client.At(h.API.Address(), "only-looks")
	defer looker.Close()
	var refusal *client.Refusal
	_, err = looker.Backup(t.Context())
	require.ErrorAs(t, err, &refusal)
	assert.Equal(t, http.StatusForbidden, refusal.Status)

	restored := hubtest.New(t, runsCommands)
	delete(restored.Env, "DATABASE_URL")
	restored.OK("restore", file)
	restored.Serve()
	for _, name := range names {
		assert.Equal(t, store.Paused, restored.Show(name).State)
	}
	assert.Empty(t, restored.Model.Requests())
	restored.OK("resume")
	restored.OK("resume", "bob")
	assert.Equal(t, "You said: sent before the backup", restored.Ending(waiting).Reply)
	for _, name := range names {
		prompt := "$ cat note; readlink link; ls"
		assert.Equal(t, []string{"wombat-of-" + name, outside, "conversations", "link", "note"}, strings.Fields(restored.Reply(name, prompt)))
		holds(t, "the history", restored.RequestFor(prompt), "echo wombat-of-"+name)
		c := restored.Until(name, func(c api.Conversation) bool { return c.Archives[len(c.Archives)-1].State == store.Retired })
		assert.Equal(t, "Title of "+name, c.Title)
		assert.NotContains(t, reasonsOf(c), store.ReasonMissing)
		original, err := restored.API.Original(t.Context(), name, 1)
		require.NoError(t, err)
		text, err := io.ReadAll(original)
		require.NoError(t, err)
		require.NoError(t, original.Close())
		holds(t, "the first generation", string(text), "wombat-of-"+name)
		hubtest.Eventually(t, "a hit", func() bool {
			return strings.Contains(restored.Run("", "search", "wombat", "--conversation", name).Stdout, "wombat-of-"+name)
		})
	}
	restored.OK("archive", "verify")
}
