package e2e

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/api"
	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/store"
	"hubkeeper/internal/testdb"
)

type recovery struct {
	Done       bool       `json:"done"`
	Counts     store.Loss `json:"counts"`
	LeftBehind []string   `json:"left_behind"`
}

func TestContractLostStorageIsRecoveredFromTheDatabase(t *testing.T) {
	t.Parallel()
	eachProvider(t, func(t *testing.T, p vendor) {
		h := p.start(t, handlesFiles)
		database := h.Env["DATABASE_URL"]
		h.Reply("ops", "the opening is aardvark")
		h.OK("rename", "ops", "Night shift")
		h.OK("rotate", "ops")
		h.Reply("ops", "run echo kept > note")
		sent := h.Ask("ops", `use send_file {"path":"note"}`).Posts[0]
		h.Reply("ops", "the latest is wombat")
		h.OK("pin", "set", "ops", "deploys", "never on a Friday")
		h.Reply("dozing", "the opening is quokka")
		h.OK("rotate", "dozing")
		h.Until("ops", func(c api.Conversation) bool { return c.Archives[0].State == store.Retired })
		assert.Contains(t, h.OK("search", "aardvark"), "aardvark")
		h.Sleep("ops")
		h.OK("pause", "ops")
		withFile := commandJSON[api.Message](t, h.OK("send", "--json", "--no-wait", "ops", "look at this", "--file", fileToSend(t, "plan.txt", []byte("plan")))).ID
		commandFails(t, h.Run("", "recover", "--yes"), "nothing to recover")

		oldDiskIsBack := emptyMountPoint(t, dataDirOf(h))
		h.OK("resume", "ops")
		assert.Contains(t, awaitNotice(t, h, withFile), "cannot reach its storage")
		hubtest.Eventually(t, "the host to own up", func() bool { return h.Run("", "recover", "--dry-run").Status == 0 })
		// A file is on its way to another agent, and every rescue of the hour is spent.
		testdb.Exec(t, database, `UPDATE posts SET pending = true, destination = 'conversation:reader' WHERE file_path <> '';
			INSERT INTO conversations (name, dir) VALUES ('reader', 'conversations/reader-a');
			INSERT INTO rotations (conversation_id, generation, session_id, successor_id, state, reason, rescue, bytes, title, tag)
			SELECT id, -n, '', '', 'retired', 'missing', true, 0, '', '' FROM conversations, generate_series(1, 6) n WHERE name = 'ops'`)
		want := commandJSON[recovery](t, h.OK("recover", "--dry-run", "--json"))
		assert.Equal(t, store.Loss{
			Conversations: 3, Sessions: 2, Generations: 2, ArchiveBytes: want.Counts.ArchiveBytes, SentFiles: 1, UnsentFiles: 1,
			Unanswered: 1, UnansweredWithFiles: 1, Pins: 1,
		}, want.Counts)
		declined := h.Run("\n", "recover")
		assert.Regexp(t, `(?s)workspaces.*transcripts.*archived.*sent files.*the CA.*\[y/N\] .*nothing was changed`, declined.Stderr)
		require.Empty(t, namesIn(t, dataDirOf(h)))
		got := commandJSON[recovery](t, h.Run("y\n", "recover", "--json").Stdout)
		assert.Equal(t, []bool{false, true}, []bool{want.Done, got.Done})

		assert.Contains(t, requireAnswered(t, h, withFile).Reply, "the files of this message were lost")
		requests := requestsHolding(h, "look at this")
		for _, words := range []string{"aardvark", "the latest is wombat", "never on a Friday", "every earlier file was lost"} {
			holds(t, "the first request", string(requests[0].Body), words)
		}
		testdb.Exec(t, database, `DELETE FROM rotations WHERE generation < 0`)
		assert.Equal(t, []store.Reason{store.ReasonManual, store.ReasonLost}, reasonsOf(h.Show("ops")))
		assert.Zero(t, hubValue[int](t, database, `SELECT count(*) FROM rotations WHERE rescue`))
		h.Sleep("ops")
		p.assertTitled(t, h, "ops", "Night shift")
		hubtest.Eventually(t, "the reader to be told", func() bool { return len(requestsHolding(h, "its file note could not be copied")) > 0 })
		code, _ := paged{h, t}.get("/readyz")
		assert.Equal(t, 200, code)
		_, err := h.API.PostFile(t.Context(), sent.ID)
		assert.ErrorContains(t, err, "is gone")

		// The other conversation has not been woken, so it has no folder yet.
		assert.Regexp(t, `dozing +1 .*was missing`, h.OK("archive", "ls"))
		h.OK("archive", "verify")
		assert.Contains(t, h.OK("search", "aardvark"), "aardvark")
		commandFails(t, h.Run("", "archive", "cat", "ops", "1"), "has no file")
		commandFails(t, h.Run("", "fork", "dozing", "early"), "lost with the storage.*hubkeeper rotate dozing")
		h.OK("fork", "ops", "forked")
		backup, exported := filepath.Join(t.TempDir(), "backup"), filepath.Join(t.TempDir(), "export")
		assert.Empty(t, h.Run("", "backup", backup).Stderr)
		h.OK("export", "dozing", exported)
		h.OK("import", "copy", exported)
		restored := p.prepare(t, handlesFiles, hubtest.EmptyDatabase(t))
		restored.OK("restore", backup)
		restored.Serve()
		restored.OK("resume")
		for name, h := range map[string]*hubtest.Hub{"copy": h, "dozing": restored} {
			h.Reply(name, "which opening?")
			holds(t, name, h.RequestFor("which opening?"), "quokka")
			h.OK("archive", "verify")
		}

		oldDiskIsBack()
		assert.Contains(t, awaitNotice(t, h, h.Post("dozing", "hello")), "cannot reach its storage")
		assert.Len(t, h.Show("dozing").Archives, 1)
		assertRefusesToServe(t, h, "`hubkeeper recover` has put another directory in its place")
	})
}
