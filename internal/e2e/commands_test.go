package e2e

import (
	"bytes"
	"context"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/api"
	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/sample"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/store"
	"hubkeeper/internal/testbed"
)

// commandFails requires status 1, no output, and one line that matches cause.
func commandFails(t *testing.T, output hubtest.Output, cause string) {
	t.Helper()
	assert.Equal(t, 1, output.Status)
	assert.Empty(t, output.Stdout)
	assert.Regexp(t, `^hubkeeper: .*`+cause+`.*\n$`, output.Stderr)
}

func commandJSON[T any](t *testing.T, stdout string) (result T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(stdout), &result))
	return result
}

func dockerCommand(t *testing.T, args ...string) string {
	t.Helper()
	cmd := exec.Command("docker", args...)
	cmd.Env = []string{"DOCKER_HOST=" + testbed.DockerHost(), "HOME=/nonexistent"}
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, string(output))
	return string(output)
}

func TestSendAndChatCommands(t *testing.T) {
	t.Parallel()
	const controls = "a\x1b[2J\x1b]0;title\x07\u009b2J\u202eb"
	release := make(chan struct{})
	hub := hubtest.Start(t, func(ctx context.Context, r *scripted.Request) scripted.Reply {
		switch r.Prompt {
		case "controls":
			return scripted.Say(controls)
		case "slow":
			select {
			case <-release:
			case <-ctx.Done():
			}
		case "refuse":
			return scripted.Fail(400, "invalid_request_error", "no such parameter")
		}
		return scripted.Echo(ctx, r)
	})

	assert.Equal(t, hubtest.Output{Stdout: "You said: two words\n"}, hub.Run("", "send", "ops", "two", "words"))
	assert.Equal(t, "You said: --force it\n", hub.OK("send", "ops", "--", "--force it"))
	assert.Equal(t, "You said: one\ntwo\n", hub.Run("\uFEFFone\r\ntwo\r\n", "send", "ops").Stdout)
	assert.Equal(t, "You said: dash\n", hub.Run("dash", "send", "ops", "-").Stdout)
	assert.Equal(t, hubtest.Output{Stdout: "You said: a\nYou said: b\nc\nYou said: d\n"}, hub.Run("a\r\n\r\nb\\\r\nc\r\nd", "chat", "ops"))

	assert.Equal(t, "a[2J]0;title2Jb\n", hub.OK("send", "ops", "controls"))
	asJSON := hub.OK("send", "--json", "ops", "controls")
	assert.Equal(t, controls, commandJSON[api.Message](t, asJSON).Reply)
	assert.Regexp(t, `^[ -~\n]*$`, asJSON)

	id := strings.TrimSpace(hub.OK("send", "--no-wait", "--key=k", "ops", "slow"))
	commandFails(t, hub.Run("", "send", "--timeout=200ms", "--key=k", "ops", "slow"), "no reply within 200ms.*--key=k")
	close(release)
	assert.Equal(t, id, commandJSON[api.Message](t, hub.OK("send", "--json", "--key=k", "ops", "slow")).ID)

	commandFails(t, hub.Run("", "send", "ops"), "empty")
	commandFails(t, hub.Run("", "send", "../x", "hello"), "bad conversation name")
	commandFails(t, hub.Run(strings.Repeat("a", api.MaxBodyBytes+1), "send", "ops"), "limit of 1 MiB")
	commandFails(t, hub.Run("half\\\n"+strings.Repeat("a", api.MaxBodyBytes+1), "chat", "ops"), "limit of 1 MiB")
	commandFails(t, hub.Run("", "send", "--key=f", "ops", "refuse"), "no such parameter")
	failed := hub.Run("", "send", "--json", "--key=f", "ops", "refuse")
	assert.Equal(t, 1, failed.Status)
	assert.Equal(t, store.Failed, commandJSON[api.Message](t, failed.Stdout).Status)
}

func TestConversationCommands(t *testing.T) {
	t.Parallel()
	hub := hubtest.Start(t, scripted.Echo)
	assert.Contains(t, hub.OK("ls"), "No conversations yet")
	assert.Equal(t, "[]\n", hub.OK("ls", "--json"))
	for _, args := range [][]string{{"show", "ops"}, {"stop", "ops"}, {"rotate", "ops"}, {"rename", "ops", "x"}, {"tag", "ops", "x"}} {
		commandFails(t, hub.Run("", args...), `no conversation is named "ops"`)
	}

	hub.Reply("ops", "hello")
	assert.Equal(t, "ops has the title \"Night shift\".\n", hub.OK("rename", "ops", "Night shift"))
	assert.Equal(t, "ops has the tag \"prod\".\n", hub.OK("tag", "ops", "prod"))
	commandFails(t, hub.Run("", "rename", "ops", "a\x1b[2J"), "no control characters")
	assert.Regexp(t, `ops +idle +1 .* prod +Night shift\n`, hub.OK("ls"))

	run := hub.Show("ops").Runs[0].ID
	for range 2 {
		assert.Contains(t, hub.OK("stop", "ops"), "ops is stopped")
	}
	assert.Empty(t, dockerCommand(t, "ps", "--all", "--quiet", "--filter=label=hubkeeper.run="+run))

	assert.Regexp(t, `generation 2\.\nSummary: /.*0001\.md\n`, hub.OK("rotate", "ops"))
	assert.Regexp(t, `(?s)Title +Night shift\nTag +prod\nState +asleep\n.* manual .*`+run+`.* operator `, hub.OK("show", "ops"))
	assert.Empty(t, commandJSON[api.Conversation](t, hub.OK("tag", "--json", "ops", "")).Tag)
	assert.Equal(t, "Night shift", commandJSON[api.Conversation](t, hub.OK("show", "--json", "ops")).Title)
	assert.Len(t, commandJSON[[]api.Summary](t, hub.OK("ls", "--json")), 1)

	hub.Env["HUBKEEPER_API_TOKEN"] = "wrong"
	commandFails(t, hub.Run("", "ls"), "refuses the API token")
}

func TestImportCommand(t *testing.T) {
	t.Parallel()
	hub, dir := hubtest.Start(t, scripted.Echo), t.TempDir()
	file := func(name string, contents []byte) string {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), contents, 0o600))
		return filepath.Join(dir, name)
	}
	require.NoError(t, syscall.Mkfifo(filepath.Join(dir, "fifo"), 0o600))
	for path, cause := range map[string]string{
		file("empty", nil): "empty", file("notes", []byte("# Notes\n")): "not a transcript",
		dir: "not a regular file", filepath.Join(dir, "fifo"): "not a regular file", filepath.Join(dir, "absent"): "no such file",
	} {
		commandFails(t, hub.Run("", "import", "ops", path), cause)
	}
	assert.Equal(t, "[]\n", hub.OK("ls", "--json"))

	var session bytes.Buffer
	facts, err := sample.Session(&session, sample.Spec{Seed: 1, Started: time.Now()})
	require.NoError(t, err)
	path := file("session.jsonl", session.Bytes())
	assert.Contains(t, hub.OK("import", "ops", path), facts.ID)
	commandFails(t, hub.Run("", "import", "ops", path), "already has the session")
	copied, err := os.ReadFile(hub.Show("ops").Session.Transcript)
	require.NoError(t, err)
	assert.Equal(t, session.Bytes(), copied)

	hub.OK("import", "titled", path)
	hub.OK("rename", "titled", "Heading")
	hub.OK("tag", "titled", "a-long-tag")
	lines := strings.Split(hub.OK("ls"), "\n")
	assert.Equal(t, strings.Index(lines[0], "TITLE"), strings.Index(lines[2], "Heading"), "a row with no names keeps the columns aligned")
}

func TestCommandsWithNoDaemon(t *testing.T) {
	t.Parallel()
	hub := hubtest.New(t, scripted.Echo)
	assert.Regexp(t, `^hubkeeper \S+ \(go`, hub.OK("version"))
	assert.NotEmpty(t, commandJSON[map[string]string](t, hub.OK("version", "--json"))["version"])
	assert.Contains(t, hub.OK(), "Usage: hubkeeper")
	assert.Equal(t, 80, hub.Run("", "send").Status)
	for _, args := range [][]string{{"ls"}, {"send", "ops", "hello"}, {"chat", "ops"}, {"stop", "ops"}} {
		commandFails(t, hub.Run("hello\n", args...), "no daemon answers at "+regexp.QuoteMeta(hub.Env["HUBKEEPER_LISTEN"])+".*start `hubkeeper serve`")
	}
	delete(hub.Env, "HUBKEEPER_API_TOKEN")
	commandFails(t, hub.Run("", "ls"), "no API token.*start `hubkeeper serve`")
	hub.Env["HUBKEEPER_LEASE"], hub.Env["HUBKEEPER_RUNNER"] = "soon", "podman"
	commandFails(t, hub.Run("", "serve"), "HUBKEEPER_RUNNER.*HUBKEEPER_LEASE")
}

func TestImageBuildCommand(t *testing.T) {
	t.Parallel()
	tag := "hubkeeper-scratch:" + strings.ToLower(rand.Text())
	hub, cliDir := hubtest.New(t, scripted.Echo, "HUBKEEPER_IMAGE="+tag), t.TempDir()
	build := []string{"image", "build", "--base", testbed.Image(t), "--cli-dir", cliDir}
	commandFails(t, hub.Run("", build...), "must hold an executable file named claude")

	// The test bed's own image is built this way from the vendor's binary, which takes too long to copy here.
	require.NoError(t, os.WriteFile(filepath.Join(cliDir, "claude"), []byte("#!/bin/sh\necho from the folder\n"), 0o700))
	assert.Equal(t, "Built "+tag+". Each conversation takes it up at its next wake.\n", hub.OK(build...))
	t.Cleanup(func() { dockerCommand(t, "rmi", tag) })
	assert.Equal(t, "from the folder\n", dockerCommand(t, "run", "--rm", "--network=none", tag, "claude"))
}
