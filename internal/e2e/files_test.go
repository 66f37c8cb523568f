package e2e

import (
	"bytes"
	"context"
	"encoding/base64"
	"image"
	"image/png"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/api"
	"hubkeeper/internal/files"
	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/scripted"
)

// handlesFiles plays a prompt's first line, "read PATH", "run COMMAND" or "use TOOL ARGUMENTS", and repeats the result.
func handlesFiles(ctx context.Context, r *scripted.Request) scripted.Reply {
	line, _, _ := strings.Cut(r.Prompt, "\n")
	verb, rest, _ := strings.Cut(line, " ")
	switch {
	case r.AfterTool:
		return scripted.Say("Result: " + r.ToolResult)
	case verb == "read":
		return scripted.Reply{Tool: "Read", Input: map[string]any{"file_path": "/workspace/" + rest}}
	case verb == "run":
		return scripted.Bash(rest)
	case verb == "use":
		tool, arguments, _ := strings.Cut(rest, " ")
		return scripted.Call(tool, arguments)
	}
	return scripted.Echo(ctx, r)
}

func fileToSend(t *testing.T, name string, content []byte) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

func grayPNG(t *testing.T, width, height int) []byte {
	var out bytes.Buffer
	require.NoError(t, (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&out, image.NewGray(image.Rect(0, 0, width, height))))
	return out.Bytes()
}

// imagesInLastRequest requires each to be whole, and returns their sizes.
func imagesInLastRequest(t *testing.T, h *hubtest.Hub) (sizes []image.Point) {
	t.Helper()
	requests := h.Model.Requests()
	inEitherAPI := regexp.MustCompile(`(?:"source":{[^}]*"data":"|"image_url":"data:image/\w+;base64,)([^"]*)`)
	for _, match := range inEitherAPI.FindAllSubmatch(requests[len(requests)-1].Body, -1) {
		decoded, _, err := image.Decode(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(match[1])))
		require.NoError(t, err)
		sizes = append(sizes, decoded.Bounds().Size())
	}
	return sizes
}

func TestFilesGoInAndComeOutThroughSend(t *testing.T) {
	t.Parallel()
	h := eitherCLI.start(t, handlesFiles)
	notes := fileToSend(t, "notes, final.txt", []byte("from outside"))
	assert.Equal(t, "You said: [hubkeeper: attached, in your workspace: inbox/notes_final.txt (12B)]\n", h.OK("send", "ops", "--file", notes))
	piped := h.Run("run cat inbox/notes_final-2.txt; mv inbox old; mkfifo inbox; ln -s ../home up", "send", "ops", "--file", notes)
	assert.Equal(t, hubtest.Output{Stdout: "Result: from outside\n"}, piped)
	assert.Equal(t, "Result: from outside\n", h.OK("send", "ops", "--steer", "--file", notes, "run cat inbox-2/notes_final.txt"))

	for path, name := range map[string]string{"-": "dash", "/dev/stdin": "device"} {
		assert.Equal(t, "You said: [hubkeeper: attached, in your workspace: inbox/stdin (3B)]\n", h.Run("\xff\x00\n", "send", name, "--file", path).Stdout)
	}
	assert.Contains(t, h.Run("words", "send", "ops", "-", "--file", "-").Stderr, "both the message and a file")

	assert.Equal(t, hubtest.Output{Stdout: "Result: Sent.\n", Stderr: "ops> half[2J way\nops> there\n"},
		h.Run("", "send", "ops", `use send_message {"text":"half\u001b[2J way\nthere"}`))
	const sendBack = `use send_file {"path":"/workspace/old/notes_final.txt","text":"yours"}`
	told := h.Run("", "send", "ops", "--key=k", sendBack)
	assert.Equal(t, "Result: Sent notes_final.txt (12 bytes).\n", told.Stdout)
	assert.Regexp(t, `^ops> yours\nhubkeeper: the agent sent notes_final.txt \(12 B\): .* --key=k --save=DIR, or GET /v1/posts/\S+/file\n$`, told.Stderr)
	mine := fileToSend(t, "notes_final.txt", []byte("mine"))
	assert.Equal(t, told.Stdout, h.OK("send", "ops", "--key=k", "--save", filepath.Dir(mine), sendBack))
	assert.Equal(t, "mine", hubtest.ReadFile(t, mine))
	assert.Equal(t, "from outside", hubtest.ReadFile(t, filepath.Join(filepath.Dir(mine), "notes_final-2.txt")))

	for _, path := range []string{"../home/.claude.json", "up/.claude.json", "inbox"} {
		refused := h.Ask("ops", `use send_file {"path":"`+path+`"}`)
		assert.Contains(t, refused.Reply, "cannot send")
		assert.Empty(t, refused.Posts)
	}

	require.NoError(t, os.RemoveAll(filepath.Join(h.Show("ops").Workspace, "../outbox")))
	lost := h.Run("", "send", "ops", "--key=k", "--save", t.TempDir(), sendBack)
	assert.Equal(t, []any{1, told.Stdout}, []any{lost.Status, lost.Stdout})
	assert.Contains(t, lost.Stderr, "is not saved")
}

func TestSendRefusesFilesBeforeItCallsTheDaemon(t *testing.T) {
	t.Parallel()
	h := hubtest.New(t, scripted.Echo)
	small, half := fileToSend(t, "small", nil), fileToSend(t, "half", nil)
	require.NoError(t, os.Truncate(half, files.MaxBytes/2+1))
	for cause, flags := range map[string]string{
		"100 MiB": "--file " + half + " --file " + half, "at most 10": strings.Repeat(" --file "+small, files.MaxFiles+1),
		"is a folder": "--file " + t.TempDir(), "no such file": "--file " + small + "er",
		"not a directory": "--save " + small, "can't be used together": "--no-wait --save " + t.TempDir(),
	} {
		output := h.Run("", append([]string{"send", "ops", "hello"}, strings.Fields(flags)...)...)
		assert.NotZero(t, output.Status)
		assert.Contains(t, output.Stderr, cause)
	}
}

func TestAnImageReachesTheModelAndABrokenOrHugeOneNeverDoes(t *testing.T) {
	t.Parallel()
	h := hubtest.New(t, handlesFiles)
	h.Spawn() // The race detector would make so much data slow.
	whole := grayPNG(t, 9000, 900)
	reply := h.OK("send", "ops", "look", "--file", fileToSend(t, "cut.png", whole[:len(whole)/2]),
		"--file", fileToSend(t, "huge.png", grayPNG(t, 8000, 7000)), "--file", fileToSend(t, "page.jpg", []byte("<html>404</html>")))
	assert.Equal(t, 3, strings.Count(reply, "It is not shown"))
	for _, name := range []string{"cut.png.bin", "huge.png.bin", "page.jpg.bin"} {
		require.FileExists(t, filepath.Join(h.Show("ops").Workspace, "inbox", name))
		assert.Contains(t, h.Reply("ops", "read inbox/"+name), "cannot read binary files")
		assert.Empty(t, imagesInLastRequest(t, h), name)
	}

	h.OK("send", "ops", "--file", fileToSend(t, "wide.png", whole))
	assert.Equal(t, []image.Point{{1568, 156}}, imagesInLastRequest(t, h))
	// The CLI shrinks the original itself.
	h.Reply("ops", "read inbox/wide.png")
	sizes := imagesInLastRequest(t, h)
	require.Len(t, sizes, 2)
	assert.LessOrEqual(t, sizes[1].X, 2000)
	assert.Equal(t, 1, h.Show("ops").Session.Generation)
	assert.Zero(t, hubValue[int](t, h.Env["DATABASE_URL"], `SELECT count(image) FROM attachments`))

	h.OK("pause", "ops")
	id := strings.TrimSpace(h.OK("send", "ops", "--no-wait", "--file", fileToSend(t, "small.png", grayPNG(t, 30, 20))))
	h.OK("cancel", id)
	h.OK("resume", "ops")
	var again api.Message
	require.NoError(t, json.Unmarshal([]byte(h.OK("retry", id, "--json")), &again))
	assert.Contains(t, requireAnswered(t, h, again.ID).Reply, "inbox/small.png")
	assert.Equal(t, append(sizes, image.Pt(30, 20)), imagesInLastRequest(t, h))
}

func TestAnImageThatTheModelRejectsCostsNoAnswerAndNoMemory(t *testing.T) {
	t.Parallel()
	var rejected atomic.Bool
	h := hubtest.Start(t, func(ctx context.Context, r *scripted.Request) scripted.Reply {
		if bytes.Contains(r.Body, []byte(`"media_type":"image/`)) {
			rejected.Store(true)
			return scripted.Fail(http.StatusBadRequest, "invalid_request_error", "Could not process image")
		}
		return scripted.Echo(ctx, r)
	})
	h.Reply("ops", "the door code is 4711")
	assert.Contains(t, h.OK("send", "ops", "look", "--file", fileToSend(t, "a.png", grayPNG(t, 30, 20))), "You said: look")
	require.True(t, rejected.Load())
	assert.Equal(t, "You said: still there?", h.Reply("ops", "still there?"))
	assert.Contains(t, h.RequestFor("still there?"), "the door code is 4711")
}

func TestFilesOfASideConversationUseTheWorkspaceThatItShares(t *testing.T) {
	t.Parallel()
	h := eitherCLI.start(t, handlesFiles)
	h.OK("schedule", "add", "nightly", "ops", "@in 24h", "report", "--fresh")
	side := hubValue[string](t, h.Env["DATABASE_URL"], `SELECT name FROM conversations WHERE side_of IS NOT NULL`)
	saved := t.TempDir()
	h.OK("send", side, "--file", fileToSend(t, "a.txt", []byte("shared")), "--save", saved, `use send_file {"path":"inbox/a.txt"}`)
	assert.Equal(t, "shared", hubtest.ReadFile(t, filepath.Join(h.Show("ops").Workspace, "inbox/a.txt")))
	assert.Equal(t, "shared", hubtest.ReadFile(t, filepath.Join(saved, "a.txt")))
}
