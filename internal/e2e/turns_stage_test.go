package e2e

import (
	"bytes"
	"context"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/api"
	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/runstate"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/store"
	"hubkeeper/internal/testbed"
	"hubkeeper/rotate"
)

const carriedOn = "carried on"

// obey plays what a prompt says: "run COMMAND" answers with the output, and "hang" gives no answer.
// A prompt that starts with "hold" is answered once release closes.
func obey(release <-chan struct{}) scripted.Script {
	return func(ctx context.Context, r *scripted.Request) scripted.Reply {
		command, runs := strings.CutPrefix(r.Prompt, "run ")
		switch {
		case r.Prompt == rotate.ContinuePrompt:
			return scripted.Say(carriedOn)
		case runs && r.AfterTool:
			return scripted.Say(r.ToolResult)
		case runs:
			return scripted.Bash(command)
		case strings.HasPrefix(r.Prompt, "hang"):
			<-ctx.Done()
		case strings.HasPrefix(r.Prompt, "hold"):
			select {
			case <-release:
			case <-ctx.Done():
			}
		}
		return scripted.Echo(ctx, r)
	}
}

func requestsHolding(h *hubtest.Hub, text string) []*scripted.Request {
	return slices.DeleteFunc(h.Model.Requests(), func(r *scripted.Request) bool { return !bytes.Contains(r.Body, []byte(text)) })
}

// postUntilModel returns a message's id once the model has it.
func postUntilModel(t *testing.T, h *hubtest.Hub, name, text string) string {
	t.Helper()
	id := h.Post(name, text)
	hubtest.Eventually(t, "the model to get "+text, func() bool { return len(requestsHolding(h, text)) > 0 })
	return id
}

// toolPrompt has the agent run a command that does not end.
const toolPrompt = "run touch started; sleep 600"

// postUntilTool returns the id of a toolPrompt once its command runs.
func postUntilTool(t *testing.T, h *hubtest.Hub, name string) string {
	t.Helper()
	id := h.Post(name, toolPrompt)
	marker := filepath.Join(h.Show(name).Workspace, "started")
	hubtest.Eventually(t, "the tool to start", func() bool {
		_, err := os.Stat(marker)
		return err == nil
	})
	// The CLI's writes lag in mid-turn. A prompt that is killed before they land is rightly sent again.
	hubtest.Eventually(t, "the call to reach the transcript", func() bool {
		transcript, _ := os.ReadFile(h.Show(name).Session.Transcript)
		return bytes.Count(transcript, []byte("touch started")) > bytes.Count(transcript, []byte("run touch started"))
	})
	return id
}

func requireAnswered(t *testing.T, h *hubtest.Hub, id string) api.Message {
	t.Helper()
	message := h.Ending(id)
	require.Equal(t, store.Answered, message.Status, message.Error)
	return message
}

func requireFailed(t *testing.T, h *hubtest.Hub, id, cause string) api.Message {
	t.Helper()
	message := h.Ending(id)
	require.Equal(t, store.Failed, message.Status, message.Reply)
	assert.Contains(t, message.Error, cause)
	return message
}

func awaitNotice(t *testing.T, h *hubtest.Hub, id string) (notice string) {
	t.Helper()
	hubtest.Eventually(t, "a notice", func() bool {
		message, err := h.API.Message(t.Context(), id, 0)
		require.NoError(t, err)
		notice = message.Notice
		return notice != "" || message.Status.Ended()
	})
	return notice
}

// stopReasons are oldest first, and empty for a run that is alive.
func stopReasons(conversation api.Conversation) (reasons []runstate.Reason) {
	for _, run := range slices.Backward(conversation.Runs) {
		reasons = append(reasons, run.StopReason)
	}
	return reasons
}

func awaitSleep(h *hubtest.Hub, name string) api.Conversation {
	return h.Until(name, func(c api.Conversation) bool { return len(c.Runs) > 0 && c.Runs[0].EndedAt != nil })
}

func testEngine(t *testing.T, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "docker", args...)
	cmd.Env = []string{"DOCKER_HOST=" + testbed.DockerHost(), "HOME=" + t.TempDir()}
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, string(output))
	return strings.TrimSpace(string(output))
}

// containerOfRun is empty once the container has been removed, or is in none of the given states.
// Tests poll it, so it asks the engine itself: the docker command is slow to start.
func containerOfRun(t *testing.T, runID string, states ...string) string {
	t.Helper()
	filters, err := json.Marshal(map[string][]string{"label": {"hubkeeper.run=" + runID}, "status": states})
	require.NoError(t, err)
	engine := http.Client{Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", testbed.DockerSocket())
	}}}
	response, err := engine.Get("http://engine/containers/json?all=true&filters=" + url.QueryEscape(string(filters)))
	require.NoError(t, err)
	defer response.Body.Close()
	require.Equal(t, http.StatusOK, response.StatusCode)
	var containers []struct {
		ID string `json:"Id"`
	}
	require.NoError(t, json.UnmarshalRead(response.Body, &containers))
	if len(containers) == 0 {
		return ""
	}
	require.Len(t, containers, 1)
	return containers[0].ID
}

func hubValue[T any](t *testing.T, url, sql string) (value T) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	defer conn.Close(t.Context())
	require.NoError(t, conn.QueryRow(t.Context(), sql).Scan(&value))
	return value
}

// wrapCLI has the hub use the process runner, on a shell script that finds the real CLI in $CLI.
func wrapCLI(t *testing.T, h *hubtest.Hub, script string) {
	t.Helper()
	dir := testbed.Dir(t)
	script = "#!/bin/sh\nCLI=" + filepath.Join(testbed.CLIDir(t), "claude") + "\n" + script + "\n"
	// A child writes it: a fork elsewhere in this process would hold our descriptor open, and the file could not be run.
	write := exec.CommandContext(t.Context(), "install", "-m", "755", "/dev/stdin", filepath.Join(dir, "claude"))
	write.Stdin = strings.NewReader(script)
	require.NoError(t, write.Run())
	h.Env["HUBKEEPER_RUNNER"], h.Env["PATH"] = "process", dir+":/usr/bin:/bin"
}
