package e2e

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"hubkeeper/internal/agentfs"
	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/sample"
	"hubkeeper/internal/testbed"
	"hubkeeper/internal/transcripts"
)

// runTranscripts has no daemon, no home, and a bad value in a setting that does not concern it.
func runTranscripts(t *testing.T, args ...string) hubtest.Output {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), testbed.Binary(t), append([]string{"transcripts"}, args...)...)
	cmd.Env = []string{"CLAUDE_TRANSCRIPT_ROTATE_BYTES=1MiB", "HUBKEEPER_RUNNER=none", "TMPDIR=" + t.TempDir()}
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		require.NoError(t, err)
	}
	return hubtest.Output{Stdout: stdout.String(), Stderr: stderr.String(), Status: cmd.ProcessState.ExitCode()}
}

func listTranscripts(t *testing.T, dir string) map[string]transcripts.Session {
	t.Helper()
	output := runTranscripts(t, "ls", dir, "--json")
	require.Zero(t, output.Status, output.Stderr)
	byID := map[string]transcripts.Session{}
	for _, session := range commandJSON[[]transcripts.Session](t, output.Stdout) {
		byID[session.ID] = session
	}
	return byID
}

func repairTranscripts(t *testing.T, args ...string) map[string]transcripts.Outcome {
	t.Helper()
	output := runTranscripts(t, append([]string{"repair", "--json"}, args...)...)
	require.Zero(t, output.Status, output.Stderr)
	byID := map[string]transcripts.Outcome{}
	for _, repair := range commandJSON[[]transcripts.Repair](t, output.Stdout) {
		byID[repair.ID] = repair.Outcome
	}
	return byID
}

const (
	spokenLine = `{"type":"user","uuid":"u","timestamp":"2027-01-02T16:00:00.000Z","message":{"role":"user","content":"hello"}}` + "\n"
	decoyLine  = `{"type":"progress","data":{"type":"custom-title","customTitle":"decoy","tag":"decoy"}}` + "\n"
)

func fillerLine(size int) string {
	return `{"type":"filler","text":"` + strings.Repeat("x", size-len(`{"type":"filler","text":""}`+"\n")) + "\"}\n"
}

func nameLine(kind, value string) string {
	member := map[string]string{"custom-title": "customTitle", "ai-title": "aiTitle", "tag": "tag", "summary": "summary"}[kind]
	return fmt.Sprintf(`{"type":%q,%q:%q,"sessionId":%q}`+"\n", kind, member, value, uuid.Nil)
}

// writeSession writes an old session, which opens with a message, and returns its id and its path.
func writeSession(t *testing.T, config string, lines ...string) (id, path string) {
	t.Helper()
	id = uuid.NewString()
	path = filepath.Join(config, "projects", "-srv", id+".jsonl")
	writeWithFolders(t, path, spokenLine+strings.Join(lines, ""))
	require.NoError(t, os.Chtimes(path, time.Time{}, time.Now().Add(-oneDay)))
	return id, path
}

func writeWithFolders(t *testing.T, path, text string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o640))
}

// standing is all that a repair must keep of a file, or may change.
type standing struct {
	text     string
	modified time.Time
	mode     os.FileMode
	uid      uint32
}

func standingOf(t *testing.T, path string) standing {
	t.Helper()
	info, err := os.Stat(path)
	require.NoError(t, err)
	return standing{hubtest.ReadFile(t, path), info.ModTime(), info.Mode(), info.Sys().(*syscall.Stat_t).Uid}
}

func TestTranscriptsAreListedExactlyAndRepairedForTheSDK(t *testing.T) {
	t.Parallel()
	far, title, tag := fillerLine(70<<10), nameLine("custom-title", "T"), nameLine("tag", "G")
	cases := []struct {
		name, sidecar                string
		lines                        []string
		title, source, tag, appended string
	}{
		{name: "no names", lines: []string{decoyLine}},
		{name: "in the tail", lines: []string{far, title, tag, decoyLine}, title: "T", source: "person", tag: "G"},
		{name: "in the head", lines: []string{title, tag, far}, title: "T", source: "person", tag: "G", appended: tag},
		{name: "mid-file, with no final newline", lines: []string{far, title, tag, far, strings.TrimSpace(decoyLine)}, title: "T", source: "person", tag: "G", appended: "\n" + title + tag},
		{name: "renamed", lines: []string{nameLine("custom-title", "old"), far, title, far}, title: "T", source: "person", appended: title},
		{name: "renamed after a torn line", lines: []string{far, nameLine("custom-title", "old"), far, `{"type":"us`, title}, title: "T", source: "person"},
		{name: "a person's beats a newer one", lines: []string{far, title, far, nameLine("ai-title", "A")}, title: "T", source: "person", appended: title},
		{name: "generated", lines: []string{far, nameLine("ai-title", "A"), far}, title: "A", source: "generated", appended: nameLine("ai-title", "A")},
		{name: "cleared", lines: []string{far, title, tag, nameLine("custom-title", ""), nameLine("tag", ""), far}},
		{name: "cleared, with a stale sidecar", sidecar: "old", lines: []string{far, nameLine("custom-title", ""), far}, appended: nameLine("custom-title", "")},
		{name: "only a sidecar", sidecar: "S", lines: []string{nameLine("ai-title", "A")}, title: "S", source: "sidecar"},
		{name: "a stale sidecar", sidecar: "old", lines: []string{title, far}, title: "T", source: "person", appended: title},
		{name: "a tag that the title would push out", lines: []string{far, title, tag, fillerLine(64<<10 - len(tag))}, title: "T", source: "person", tag: "G", appended: title + tag},
	}
	config := t.TempDir()
	ids, paths, before := make([]string, len(cases)), make([]string, len(cases)), make([]standing, len(cases))
	for i, c := range cases {
		ids[i], paths[i] = writeSession(t, config, c.lines...)
		uid, gid := agentfs.Owner()
		require.NoError(t, os.Chown(paths[i], uid, gid))
		before[i] = standingOf(t, paths[i])
		if c.sidecar != "" {
			writeWithFolders(t, filepath.Join(filepath.Dir(paths[i]), ids[i], "custom-title.json"), `{"customTitle":"`+c.sidecar+`"}`)
		}
	}
	fresh, err := sample.Corpus(config, 30, 20e6)
	require.NoError(t, err)

	listed := listTranscripts(t, config)
	seen, _ := testbed.SDKSessions(t, config)
	require.Len(t, listed, len(seen))
	for id, session := range listed {
		assert.Equal(t, seen[id].Title != session.Title, strings.Contains(fmt.Sprint(session.SDKMisses), "title"), session)
		assert.Equal(t, seen[id].Tag != session.Tag, strings.Contains(fmt.Sprint(session.SDKMisses), "tag"), session)
	}
	planned := repairTranscripts(t, config, "--dry-run")
	for i, c := range cases {
		session := listed[ids[i]]
		assert.Equal(t, []string{c.title, c.source, c.tag}, []string{session.Title, string(session.TitleSource), session.Tag}, c.name)
		assert.Equal(t, c.appended != "", planned[ids[i]] == transcripts.WouldRepair, c.name)
		assert.True(t, before[i] == standingOf(t, paths[i]), "the dry run changed %s", c.name)
	}

	assert.Len(t, repairTranscripts(t, config), len(planned))
	assert.Empty(t, repairTranscripts(t, config))
	seen, _ = testbed.SDKSessions(t, config)
	for i, c := range cases {
		assert.Equal(t, testbed.SDKSession{ID: ids[i], Title: c.title, Tag: c.tag}, seen[ids[i]], c.name)
		after := standingOf(t, paths[i])
		assert.Equal(t, strings.ReplaceAll(c.appended, uuid.Nil.String(), ids[i]), strings.TrimPrefix(after.text, before[i].text), c.name)
		after.text, before[i].text = "", ""
		assert.Equal(t, before[i], after, c.name)
	}
	for _, session := range fresh {
		assert.Equal(t, testbed.SDKSession{ID: session.ID, Title: session.Title, Tag: session.Tag}, seen[session.ID])
		assert.Equal(t, session.Bytes, listed[session.ID].Bytes)
	}
}

func TestRepairLeavesAloneWhatIsInUseOrBeyondIt(t *testing.T) {
	t.Parallel()
	config, far := t.TempDir(), fillerLine(70<<10)
	lost := []string{far, nameLine("tag", "G"), far}
	running, _ := writeSession(t, config, lost...)
	killed, _ := writeSession(t, config, lost...)
	open, openPath := writeSession(t, config, lost...)
	growing, growingPath := writeSession(t, config, lost...)
	cleared, _ := writeSession(t, config, nameLine("custom-title", "old"), far, nameLine("custom-title", ""))
	writeWithFolders(t, filepath.Join(config, "sessions", "1.json"), fmt.Sprintf(`{"pid":%d,"sessionId":%q}`, os.Getpid(), running))
	writeWithFolders(t, filepath.Join(config, "sessions", "2.json"), fmt.Sprintf(`{"pid":%d,"sessionId":%q,"procStart":"1"}`, os.Getpid(), killed))
	file, err := os.OpenFile(openPath, os.O_WRONLY|os.O_APPEND, 0)
	require.NoError(t, err)
	defer file.Close()
	writer := exec.CommandContext(t.Context(), "sh", "-c", `while :; do echo '{}' >>"$0"; sleep 0.1; done`, growingPath)
	require.NoError(t, writer.Start())
	t.Cleanup(func() { _ = writer.Wait() }) // The test's end kills it.
	hubtest.Eventually(t, "the first write", func() bool { return strings.HasSuffix(hubtest.ReadFile(t, growingPath), "{}\n") })

	assert.Equal(t, map[string]transcripts.Outcome{
		running: transcripts.InUse, open: transcripts.InUse, growing: transcripts.InUse,
		killed: transcripts.Repaired, cleared: transcripts.Unrepairable,
	}, repairTranscripts(t, config))
	for id, session := range listTranscripts(t, config) {
		assert.Equal(t, id == killed, len(session.SDKMisses) == 0, session)
	}
}

func TestListingReportsOddFilesCapsAndImages(t *testing.T) {
	t.Parallel()
	config := t.TempDir()
	hub, err := sample.Store(config, "-srv", sample.Spec{Bytes: 6 << 20, Started: time.Now().Add(-20 * oneDay), ImageShare: 0.5, Title: "a\x1b[2J\u009bb"})
	require.NoError(t, err)
	project := filepath.Dir(hub.Path)
	named := func() string { return filepath.Join(project, uuid.NewString()+".jsonl") }
	require.NoError(t, syscall.Mkfifo(named(), 0o600))
	require.NoError(t, os.Symlink(hub.Path, named()))
	writeWithFolders(t, named(), "")
	writeWithFolders(t, named(), "a shopping list\n")
	writeWithFolders(t, filepath.Join(project, "agent-a1.jsonl"), spokenLine)
	writeWithFolders(t, filepath.Join(project, hub.ID, "subagents", "agent-a2.jsonl"), spokenLine)

	for _, dir := range []string{config, filepath.Dir(project), project} {
		listed := listTranscripts(t, dir)
		require.Len(t, listed, 1)
		assert.Equal(t, hub.Title, listed[hub.ID].Title)
		assert.Equal(t, []string{"size", "age"}, listed[hub.ID].PastCaps)
		assert.InDelta(t, 0.52, listed[hub.ID].ImageShare, 0.06)
	}
	output := runTranscripts(t, "ls", config)
	assert.Regexp(t, hub.ID+` +6\.\d MiB +\d\d% +2 weeks ago +size, age +title +- +a\[2Jb\n`, output.Stdout)
	assert.Equal(t, 4, strings.Count(output.Stderr, "\n"), output.Stderr)
	holds(t, "the warnings", output.Stderr, "not a regular file", "a symlink", "the file is empty", "no line is a message")
	commandFails(t, runTranscripts(t, "ls", t.TempDir()), "no sessions: Claude Code keeps them as")
	commandFails(t, runTranscripts(t, "repair", hub.Path), "not a directory")
}

func TestExportCommand(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "session")
	export := func(contents []byte) hubtest.Output {
		writeWithFolders(t, path, string(contents))
		return runTranscripts(t, "export", path)
	}
	transcript, facts := hubtest.Sample(t, sample.Spec{Bytes: 300 << 10, Started: time.Now(), ImageShare: 0.5, Title: "Release\x1b", Tag: "ops"})
	plain := export(transcript)
	assert.Equal(t, hubtest.Output{Stdout: plain.Stdout}, plain)
	holds(t, "the export", plain.Stdout, "# Release\n", "**Tag:** ops", facts.FirstQuestion, facts.LastAnswer, "*[image]*")

	compressed := zstd.EncodeTo(nil, transcript)
	assert.Equal(t, plain, export(compressed))
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(transcript)
	require.NoError(t, err)
	assert.Equal(t, plain, export(wide))

	oversized := []byte(`{"rows":[` + strings.Repeat("1,", 4<<20) + "1]}\n")
	damaged := export(bytes.Join([][]byte{[]byte("{torn\n"), oversized, transcript}, nil))
	assert.Zero(t, damaged.Status)
	holds(t, "the warnings", damaged.Stderr, "corrupt lines skipped: 1\n", "over the limit of 6 MiB")
	holds(t, "the export", damaged.Stdout, facts.LastAnswer)

	commandFails(t, export(nil), "the file is empty")
	commandFails(t, export([]byte(`{"name":"package"}`)), "not a transcript: no line is a message")
	commandFails(t, export(oversized), "over the limit of 6 MiB")
	commandFails(t, export(compressed[:len(compressed)/2]), "unpack it: unexpected EOF")
	require.NoError(t, syscall.Mkfifo(path+".fifo", 0o600))
	commandFails(t, runTranscripts(t, "export", path+".fifo"), "not a regular file")
}
