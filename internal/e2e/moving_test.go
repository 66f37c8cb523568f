package e2e

import (
	"archive/tar"
	"bytes"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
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
)

func folderOf(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o755))
	}
	return dir
}

func TestAConversationMovesInAndOnToAnotherInstallation(t *testing.T) {
	t.Parallel()
	h, other := hubtest.Start(t, runsCommands), hubtest.Start(t, runsCommands)
	transcript, facts := hubtest.Sample(t, sample.Spec{Bytes: 10 << 10, Started: time.Now().Add(-time.Hour)})
	source := folderOf(t, map[string]string{
		"s.jsonl": string(transcript), "s/custom-title.json": `{"customTitle":"From the sidecar"}`, "s/tool-results/a.txt": "long result",
		"work/bin/run": "echo it runs", "memory/MEMORY.md": "The mascot is a pangolin.", "old/0001.md": "an older chat", "outside": "private",
	})
	require.NoError(t, os.Symlink("../outside", source+"/work/link"))
	require.NoError(t, os.Chmod(source+"/work/bin", 0o555))
	t.Cleanup(func() { assert.NoError(t, os.Chmod(source+"/work/bin", 0o755)) })

	h.OK("import", "ops", source+"/s.jsonl", "--workspace", source+"/work", "--memory", source+"/memory", "--archives", source+"/old")
	assert.Equal(t, "From the sidecar", h.Show("ops").Title)
	const look = "$ bin/run; readlink link; cat conversations/imported/0001.md; touch bin/made && echo ' writable'"
	const seen = "it runs\n../outside\nan older chat writable"
	assert.Equal(t, seen, h.Reply("ops", look))
	holds(t, "the request", h.RequestFor(look), "The mascot is a pangolin.", facts.LastAnswer)
	assert.NoFileExists(t, source+"/work/bin/made")

	h.OK("rotate", "ops")
	h.OK("tag", "ops", "team")
	h.Reply("ops", "words about an axolotl")
	side := filepath.Join("projects/-workspace", h.Show("ops").Session.ID, "tool-results")
	tasks := filepath.Join("tasks", h.Show("ops").Session.ID)
	h.Reply("ops", "$ cd ~/.claude; mkdir -p "+side+" "+tasks+"; echo kept | tee "+side+"/b.txt "+tasks+"/note")
	h.OK("pause", "ops")
	h.Post("ops", "a queued quokka")
	folder := t.TempDir()
	require.NoError(t, os.Chmod(folder, 0o755))
	assert.Contains(t, h.OK("export", "ops", folder), "Ended generations: 1. Messages: 4.")
	info, err := os.Stat(folder)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o700), info.Mode().Perm())
	assert.Contains(t, h.OK("events"), "export")
	commandFails(t, h.Run("", "export", "ops", folder), "is not empty")
	commandFails(t, h.Run("", "import", "ops", folder), "has a session already")
	h.OK("import", "again", folder)
	h.OK("fork", "again", "forked")
	assert.FileExists(t, filepath.Join(h.Show("forked").Workspace, "../archive/imported/0001.md"))

	other.OK("import", "moved", folder)
	moved := other.Show("moved")
	assert.Equal(t, []any{"From the sidecar", "team", h.Show("ops").Session.ID, 2}, []any{moved.Title, moved.Tag, moved.Session.ID, moved.Session.Generation})
	assert.True(t, h.OK("archive", "cat", "ops", "1") == other.OK("archive", "cat", "moved", "1"))
	assert.Contains(t, other.OK("archive", "verify"), "1 of 1 generations are sound")
	assert.Contains(t, other.OK("search", facts.LastAnswer), "moved")
	assert.Contains(t, other.OK("search", "axolotl"), "moved")
	for _, file := range []string{side + "/b.txt", tasks + "/note"} {
		assert.Equal(t, "kept\n", hubtest.ReadFile(t, filepath.Join(other.ConfigDir("moved"), file)))
	}
	assert.Equal(t, seen, other.Reply("moved", look))
	holds(t, "the request", other.RequestFor(look), "The mascot is a pangolin.", "words about an axolotl")
	assert.NotContains(t, other.RequestFor(look), "a queued quokka")

	second := filepath.Join(t.TempDir(), "second")
	other.OK("export", "moved", second)
	messages := strings.Split(hubtest.ReadFile(t, second+"/messages.jsonl"), "\n")
	require.Len(t, messages, 6)
	assert.Regexp(t, `"text":"words about an axolotl".*"status":"answered"`, messages[1])
	assert.Regexp(t, `"text":"a queued quokka".*"status":"failed"`, messages[3])

	require.NoError(t, os.Truncate(second+"/archive/0001.jsonl.zst", 100))
	commandFails(t, other.Run("", "import", "damaged", second), "damaged")
	require.NoError(t, os.Truncate(second+"/messages.jsonl", int64(len(messages[0]))))
	commandFails(t, other.Run("", "import", "damaged", second), "has 1 of 5 messages")
	assert.NotContains(t, other.OK("ls"), "damaged")
}

func TestABadImportChangesNothing(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, scripted.Echo, "HUBKEEPER_READ_TOKEN=only-looks")
	first, facts := hubtest.Sample(t, sample.Spec{Seed: 1, Started: time.Now()})
	second, _ := hubtest.Sample(t, sample.Spec{Seed: 2, Started: time.Now()})
	dir := folderOf(t, map[string]string{
		"1.jsonl": string(first), "2.jsonl": string(second), "one/notes": "mine", "two/added": "new", "two/notes": "ours",
		"hidden/conversations/a.md": "a", "newer/manifest.json": `{"format":99}`,
	})
	for cause, args := range map[string][]string{
		"no such file": {dir + "/1.jsonl", "--workspace", dir + "/absent"}, "not a folder": {dir + "/1.jsonl", "--memory", dir + "/2.jsonl"},
		"would hide": {dir + "/1.jsonl", "--workspace", dir + "/hidden"}, "nobody": {dir + "/1.jsonl", "--agent", "nobody"}, "format 99": {dir + "/newer"},
	} {
		commandFails(t, h.Run("", append([]string{"import", "ops"}, args...)...), cause)
	}
	for name, cause := range map[string]string{"workspace/../../out": "leaves its folder", "workspace/link/out": "through a symlink", "other": "none of its files"} {
		var bundle bytes.Buffer
		w := tar.NewWriter(&bundle)
		require.NoError(t, w.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: "workspace/link", Linkname: dir}))
		require.NoError(t, w.WriteHeader(&tar.Header{Name: name}))
		_, err := h.API.Import(t.Context(), "ops", &bundle)
		assert.ErrorContains(t, err, cause)
	}
	assert.Equal(t, "[]\n", h.OK("ls", "--json"))

	h.OK("import", "ops", dir+"/1.jsonl", "--workspace", dir+"/one")
	commandFails(t, h.Run("", "import", "ops", dir+"/2.jsonl", "--workspace", dir+"/two"), `another "workspace/notes"`)
	ops := h.Show("ops")
	assert.Equal(t, facts.ID, ops.Session.ID)
	assert.Equal(t, "mine", hubtest.ReadFile(t, ops.Workspace+"/notes"))
	assert.NoFileExists(t, ops.Workspace+"/added")
	h.OK("import", "ops", dir+"/2.jsonl", "--workspace", dir+"/one")

	export, err := h.API.Export(t.Context(), "ops")
	require.NoError(t, err)
	defer export.Close()
	bundle, err := io.ReadAll(export)
	require.NoError(t, err)
	for _, end := range []int{512, len(bundle) / 2, bytes.LastIndex(bundle, []byte("manifest.json")), bytes.LastIndexByte(bundle, '}')} {
		_, err := h.API.Import(t.Context(), "cut", bytes.NewReader(bundle[:end]))
		assert.ErrorContains(t, err, "cut short", end)
	}
	assert.Len(t, commandJSON[[]api.Summary](t, h.OK("ls", "--json")), 1)
	hubtest.Eventually(t, "the uploads to go", func() bool {
		left, err := os.ReadDir(filepath.Join(h.Env["HUBKEEPER_DATA_DIR"], "incoming"))
		return err == nil && len(left) == 0
	})

	looker := client.At(h.API.Address(), "only-looks")
	defer looker.Close()
	_, err = looker.Export(t.Context(), "ops")
	assert.Equal(t, &client.Refusal{Status: http.StatusForbidden, Text: "this token is read-only"}, err)

	h.OK("pause")
	waiting := h.Post("unwoken", "first words")
	h.OK("export", "unwoken", dir+"/unwoken")
	assert.Contains(t, h.OK("import", "unwoken", dir+"/unwoken"), "no session yet")
	message, err := h.API.Message(t.Context(), waiting, 0)
	require.NoError(t, err)
	assert.Equal(t, store.Queued, message.Status, "a message that was there waits on, behind the imported ones")
}

func TestTheNanoClawPageMovesAGroup(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, runsCommands)
	transcript, facts := hubtest.Sample(t, sample.Spec{Started: time.Now().Add(-time.Hour)})
	checkout := folderOf(t, map[string]string{
		"data/v2-sessions/ag-1/.claude-shared/projects/-workspace-agent/" + facts.ID + ".jsonl": string(transcript),

		"groups/main/CLAUDE.md": "Composed boilerplate", "groups/main/CLAUDE.local.md": "Legacy notes on tapirs",
		"groups/main/instructions.prepend.md": "Speak like a lighthouse keeper", "groups/main/memory/index.md": "The boat is called Petrel",
		"groups/main/conversations/2026-01-02-plans.md": "old plans",
	})
	_, script, _ := strings.Cut(hubtest.ReadFile(t, "../../docs/nanoclaw.md"), "```sh\n")
	script, _, _ = strings.Cut(script, "```")
	sh := exec.CommandContext(t.Context(), "sh", "-ec", `hubkeeper() { "$BINARY" "$@"; }; `+script)
	sh.Dir, sh.Env = checkout, h.Command(t.Context()).Env
	sh.Env = append(sh.Env, "BINARY="+testbed.Binary(t), "FOLDER=main", "GROUP_ID=ag-1", "SESSION="+facts.ID)
	output, err := sh.CombinedOutput()
	require.NoError(t, err, string(output))

	const look = "$ cat /workspace/conversations/imported/*.md"
	assert.Equal(t, "old plans", h.Reply("main", look))
	holds(t, "the request", h.RequestFor(look), facts.LastAnswer, "Legacy notes on tapirs", "Speak like a lighthouse keeper", "The boat is called Petrel")
	assert.NotContains(t, h.RequestFor(look), "Composed boilerplate")
	assert.Equal(t, "Composed boilerplate", hubtest.ReadFile(t, checkout+"/groups/main/CLAUDE.md"))
}

func TestCopiesKeepTheirAgentAndALostTranscriptIsRescuedInTheCopy(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, scripted.Echo)
	transcript, _ := hubtest.Sample(t, sample.Spec{Started: time.Now().Add(-time.Hour)})
	dir := folderOf(t, map[string]string{"s.jsonl": string(transcript), "agents.yml": "agents:\n  writer:\n    instructions: Write.\n"})
	h.OK("agents", "apply", dir+"/agents.yml")
	h.OK("import", "ops", dir+"/s.jsonl", "--agent", "writer")
	h.OK("fork", "ops", "forked")
	h.Reply("ops", "words about a numbat")
	h.Sleep("ops")
	require.NoError(t, os.Remove(h.Show("ops").Session.Transcript))
	commandFails(t, h.Run("", "export", "ops", dir+"/out"), "transcript is lost")
	h.OK("import", "copy", dir+"/out")
	h.OK("import", "plain", dir+"/out", "--agent", "default")
	for name, agent := range map[string]string{"ops": "writer", "forked": "writer", "copy": "writer", "plain": "default"} {
		assert.Equal(t, agent, h.Show(name).Agent, name)
	}
	h.Reply("copy", "what was it?")
	holds(t, "the hand-off", h.RequestFor("what was it?"), "words about a numbat")
}
