package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/api"
	"hubkeeper/internal/client"
	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/sample"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/store"
	"hubkeeper/internal/testbed"
	"hubkeeper/provider"
)

func TestContractA28MBSessionIsAnsweredFromASuccessorThatKeepsItsMemoryAndNames(t *testing.T) {
	t.Parallel()
	eachProvider(t, func(t *testing.T, p vendor) {
		h := p.prepare(t, runsCommands)
		h.Spawn() // The race detector would make so much data slow.
		transcript, facts := hubtest.Sample(t, sample.Spec{
			Provider: p.name, Seed: 7, Bytes: 28 << 20, Started: time.Now().Add(-9 * oneDay), Span: 9 * oneDay, ImageShare: 0.55, Title: "Release checklist", Tag: "release",
		})
		h.Import("ops", transcript)
		require.Equal(t, facts.ID, h.Show("ops").Session.ID)
		if p.name == provider.Codex { // A rollout holds no names.
			h.OK("rename", "ops", "Release checklist")
			h.OK("tag", "ops", "release")
		}

		assert.Equal(t, "You said: where were we?", h.Reply("ops", "where were we?"))
		for _, request := range h.Model.Requests() {
			assert.Less(t, len(request.Body), 300_000)
		}
		holds(t, "the request", h.RequestFor("where were we?"), facts.FirstQuestion, facts.LastQuestion, facts.LastAnswer, "/workspace/conversations")

		shown := h.Show("ops")
		require.Equal(t, []store.Reason{store.ReasonSize}, reasonsOf(shown))
		assert.Equal(t, 2, shown.Session.Generation)
		assert.Equal(t, facts.ID, shown.Archives[0].SessionID)
		assert.NotEqual(t, facts.ID, shown.Session.ID)
		holds(t, "the summary", hubtest.ReadFile(t, shown.Archives[0].Markdown), facts.FirstQuestion, facts.LastQuestion, facts.LastAnswer)

		inside := h.Reply("ops", "$ head -1 /workspace/conversations/*.md; touch /workspace/conversations/x")
		holds(t, inside, inside, "# Release checklist", "Read-only file system")

		h.Sleep("ops")
		p.assertTitled(t, h, "ops", "Release checklist")
		assert.Equal(t, "release", h.Show("ops").Tag)
		if p.name == provider.Claude {
			assert.Equal(t, testbed.SDKSession{ID: shown.Session.ID, Title: "Release checklist", Tag: "release"}, h.SeenBySDK("ops"))
		}
		assert.True(t, string(transcript) == h.OK("archive", "cat", "ops", "1"))
	})
}

func TestContractEachCapRotates(t *testing.T) {
	t.Parallel()
	eachProvider(t, func(t *testing.T, p vendor) {
		h := p.start(t, scripted.Echo)
		for reason, limit := range map[store.Reason]string{store.ReasonSize: "rotate_bytes: 200k", store.ReasonAge: "rotate_age_days: 0.000001"} {
			name := string(reason)
			h.Apply("agents: {" + name + ": {}}")
			h.ReplyAs(name, name, openingRequest)
			h.Reply(name, largeWrite)
			h.Sleep(name)
			require.Empty(t, h.Show(name).Archives)

			h.Apply("agents: {" + name + ": {" + limit + "}}")
			h.Reply(name, "past the "+name)
			request, archived := h.RequestFor("past the "+name), h.Show(name).Archives[0]
			assert.Equal(t, reason, archived.Reason)
			holds(t, name, request, handOffHeading, openingRequest)
			assert.Less(t, len(request), len(largeWrite))
			holds(t, "the summary", hubtest.ReadFile(t, archived.Markdown), "You said: "+openingRequest)
		}
		// A warm container is rotated after its turn, with no further message.
		h.Reply("size", largeWrite)
		h.Until("size", func(c api.Conversation) bool { return c.Session.Generation == 3 })
	})
}

func TestContractWhateverStandsInForTheTranscriptTheMessageIsAnswered(t *testing.T) {
	t.Parallel()
	eachProvider(t, func(t *testing.T, p vendor) {
		h := p.start(t, scripted.Echo)
		outside, secret := hubtest.Sample(t, sample.Spec{Bytes: 10 << 10, Started: time.Now().Add(-100 * oneDay)})
		outsidePath := filepath.Join(testbed.Dir(t), "other.jsonl")
		require.NoError(t, os.WriteFile(outsidePath, outside, 0o644))
		h.Reply("ops", "remember the blue heron")
		h.OK("rename", "ops", "Herons")

		var firstLine string
		for kind, replace := range map[string]func(path string) error{
			"nothing":       func(string) error { return nil },
			"a symlink":     func(path string) error { return os.Symlink(outsidePath, path) },
			"a FIFO":        func(path string) error { return syscall.Mkfifo(path, 0o666) },
			"an empty file": func(path string) error { return os.WriteFile(path, nil, 0o666) },
			"half a line":   func(path string) error { return os.WriteFile(path, []byte(firstLine[:len(firstLine)/2]), 0o666) },
			"metadata": func(path string) error {
				return os.WriteFile(path, []byte(`{"type":"mode","mode":"normal"}`+"\n"), 0o666)
			},
		} {
			h.Sleep("ops")
			before := h.Show("ops")
			firstLine, _, _ = strings.Cut(hubtest.ReadFile(t, before.Session.Transcript), "\n")
			require.NoError(t, os.Remove(before.Session.Transcript))
			require.NoError(t, replace(before.Session.Transcript))

			assert.Equal(t, "You said: after "+kind, h.Reply("ops", "after "+kind))
			request := h.RequestFor("after " + kind)
			holds(t, kind, request, "remember the blue heron")
			assert.NotContains(t, request, secret.FirstQuestion)
			after := h.Show("ops")
			assert.Equal(t, append(reasonsOf(before), store.ReasonMissing), reasonsOf(after), kind)
			assert.Equal(t, "Herons", after.Title)
		}
		assert.True(t, string(outside) == hubtest.ReadFile(t, outsidePath), "the symlink's target was written to")
	})
}

func TestContractATornFirstLineCostsNoMemory(t *testing.T) {
	t.Parallel()
	eachProvider(t, func(t *testing.T, p vendor) {
		h := p.start(t, scripted.Echo)
		h.Reply("ops", openingRequest)
		h.Reply("ops", "the latest words")
		h.Sleep("ops")
		path := h.Show("ops").Session.Transcript
		first, rest, _ := strings.Cut(hubtest.ReadFile(t, path), "\n")
		require.NoError(t, os.WriteFile(path, []byte(first[:len(first)/2]+"\n"+rest), 0o666))
		assert.Equal(t, "You said: still there?", h.Reply("ops", "still there?"))
		holds(t, "the request", h.RequestFor("still there?"), openingRequest, "You said: the latest words")
	})
}

func TestContractAPoisonedSessionIsRescued(t *testing.T) {
	t.Parallel()
	eachProvider(t, func(t *testing.T, p vendor) {
		var poisoned atomic.Value
		h := p.start(t, func(ctx context.Context, r *scripted.Request) scripted.Reply {
			if poisoned.Load() == r.SessionID {
				return p.refusal
			}
			return scripted.Echo(ctx, r)
		})
		h.Reply("ops", openingRequest)
		poisoned.Store(h.Show("ops").Session.ID)
		requireRescued(t, h, "ops", store.ReasonPoisoned)
	})
}

func TestContractNames(t *testing.T) {
	t.Parallel()
	eachProvider(t, func(t *testing.T, p vendor) {
		h := p.start(t, scripted.Echo)
		h.Reply("ops", "hello")
		h.OK("tag", "ops", "team")
		for _, step := range []struct {
			what, title string
			do          func()
		}{
			{"renamed awake", "Awake", func() { h.OK("rename", "ops", "Awake") }},
			{"renamed asleep", "Asleep", func() { h.OK("rename", "ops", "Asleep") }},
			{"renamed by an outsider", "Outside", func() { p.retitle(t, h, "Outside"); h.Reply("ops", "wake up") }},
			{"renamed by an outsider just before a rotation", "Latest", func() { p.retitle(t, h, "Latest"); h.OK("rotate", "ops") }},
			{"woken in the successor", "Latest", func() { h.Reply("ops", "wake up") }},
		} {
			t.Run(step.what, func(t *testing.T) {
				step.do()
				h.Sleep("ops")
				p.assertTitled(t, h, "ops", step.title)
			})
		}
		t.Run("cleared", func(t *testing.T) {
			h.OK("rename", "ops", "")
			h.Reply("ops", "wake up")
			h.Sleep("ops")
			assert.Empty(t, h.Show("ops").Title)
			h.OK("rotate", "ops")
			h.Reply("ops", "wake up")
			h.Sleep("ops")
			p.assertTitled(t, h, "ops", "")
			assert.Equal(t, "team", h.Show("ops").Tag)
		})
	})
}

func TestContractAGenerationIsRestoredForkedAndMovedToAnotherInstallation(t *testing.T) {
	t.Parallel()
	eachProvider(t, func(t *testing.T, p vendor) {
		h, other := p.start(t, scripted.Echo), p.start(t, scripted.Echo)
		h.Reply("ops", "first-generation")
		h.OK("rename", "ops", "Old title")
		h.Sleep("ops")
		first := h.Show("ops").Session
		original := hubtest.ReadFile(t, first.Transcript)
		h.OK("rotate", "ops")
		h.Reply("ops", "second-generation")
		h.OK("rename", "ops", "New title")
		h.Until("ops", firstArchiveIs(store.Retired))
		assert.NoFileExists(t, first.Transcript)
		assert.True(t, original == h.OK("archive", "cat", "ops", "1"))

		// resumes requires that a conversation goes on in the session that it has, and returns what the model was shown.
		resumes := func(h *hubtest.Hub, name, title string) string {
			before := h.Show(name).Session.ID
			h.Reply(name, "go on, "+name)
			h.Sleep(name)
			require.Equal(t, before, h.Show(name).Session.ID, name)
			p.assertTitled(t, h, name, title)
			return h.RequestFor("go on, " + name)
		}
		h.OK("fork", "ops", "trial")
		holds(t, "the fork", resumes(h, "trial", "New title (fork)"), handOffHeading, "You said: second-generation")

		folder := filepath.Join(t.TempDir(), "export")
		h.OK("export", "ops", folder)
		other.OK("import", "moved", folder)
		holds(t, "the copy", resumes(other, "moved", "New title"), "You said: second-generation")
		assert.True(t, original == other.OK("archive", "cat", "moved", "1"))
		other.OK("import", "bare", fileToSend(t, "session.jsonl", []byte(original)))
		other.OK("rename", "bare", "Bare")
		holds(t, "the bare transcript", resumes(other, "bare", "Bare"), "You said: first-generation")

		h.OK("archive", "restore", "ops", "1")
		assert.Equal(t, first.ID, h.Show("ops").Session.ID)
		restored := resumes(h, "ops", "New title")
		holds(t, "the restored session", restored, "You said: first-generation")
		assert.False(t, strings.Contains(restored, "second-generation"))
		assert.Contains(t, h.OK("archive", "verify", "ops"), "2 of 2 generations are sound")
	})
}

func TestContractABackupTakenUnderLoadRestoresPausedAtAnotherPath(t *testing.T) {
	t.Parallel()
	eachProvider(t, func(t *testing.T, p vendor) {
		h := p.start(t, runsCommands, "HUBKEEPER_READ_TOKEN=only-looks")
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

		restored := p.prepare(t, runsCommands)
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
	})
}
