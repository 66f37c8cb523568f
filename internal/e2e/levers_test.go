package e2e

import (
	"bufio"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/api"
	"hubkeeper/internal/client"
	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/store"
	"hubkeeper/internal/testdb"
)

// twice pulls a lever two times, as a tired operator does, and returns the second output.
func twice(h *hubtest.Hub, args ...string) string {
	h.OK(args...)
	return h.OK(args...)
}

func TestPauseKeepsMessagesUntilResume(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	h := eitherCLI.start(t, obey(release))
	running := postUntilModel(t, h, "ops", "hold on")
	assert.Contains(t, twice(h, "pause", "ops"), "until `hubkeeper resume ops`")
	kept := h.Post("ops", "while paused")
	close(release)
	requireAnswered(t, h, running)
	assert.Contains(t, awaitNotice(t, h, kept), "paused")
	assert.Equal(t, store.Paused, h.Show("ops").State)
	assert.Contains(t, h.OK("why", "ops"), "hubkeeper resume ops")
	assert.Equal(t, 1, h.Run("", "status").Status)
	h.Reply("other", "not paused")
	assert.Empty(t, requestsHolding(h, "while paused"))

	twice(h, "pause")
	fresh := h.Post("fresh", "while all are paused")
	assert.Contains(t, twice(h, "resume", "ops"), "paused all conversations")
	assert.Contains(t, awaitNotice(t, h, fresh), "paused")
	twice(h, "resume")
	requireAnswered(t, h, kept)
	requireAnswered(t, h, fresh)
	assert.Contains(t, h.OK("status"), "OK: no message is waiting")
	assert.Len(t, h.Show("ops").Runs, 1)
}

func TestLeversReachATurnThatIsBackingOff(t *testing.T) {
	t.Parallel()
	h := eitherCLI.prepare(t, scripted.Echo)
	engine := h.RelayDocker()
	h.Serve()
	engine.Cut()
	dropped, kept := h.Post("dropped", "hello"), h.Post("kept", "hello")
	awaitNotice(t, h, dropped)
	awaitNotice(t, h, kept)
	h.OK("cancel", dropped)
	requireFailed(t, h, dropped, "an operator stopped the agent")
	var again api.Message
	require.NoError(t, json.Unmarshal([]byte(h.OK("retry", dropped, "--json")), &again))
	h.OK("cancel", again.ID)
	assert.Contains(t, h.OK("retry", dropped), "`hubkeeper retry "+again.ID+"`")
	engine.Heal()
	assert.Regexp(t, "cut short|has been answered", h.OK("retry", kept))
	requireAnswered(t, h, kept)
}

func TestDrainEndsTurnsThenStopsEveryContainer(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	h := eitherCLI.start(t, obey(release))
	h.Reply("idle", "hello")
	running := postUntilModel(t, h, "busy", "hold on")
	assert.Contains(t, h.Run("", "drain", "--timeout", "1ms").Stderr, "still draining")
	kept := h.Post("idle", "during the drain")
	close(release)
	twice(h, "drain")
	requireAnswered(t, h, running)
	assert.Equal(t, "the host is draining", h.Show("busy").Runs[0].StopDetail)
	assert.Contains(t, h.OK("why", "idle"), "draining")
	assert.Contains(t, h.OK("resume", "idle"), "draining")
	h.OK("rotate", "busy")
	h.OK("resume")
	requireAnswered(t, h, kept)
}

func TestRmAsksFirstAndSaysWhatItKeeps(t *testing.T) {
	t.Parallel()
	h := eitherCLI.start(t, obey(nil))
	postUntilTool(t, h, "ops")
	before := h.Show("ops")
	folder := filepath.Dir(before.Workspace)
	refused := h.Run("", "rm", "ops")
	assert.Equal(t, 1, refused.Status)
	holds(t, refused.Stderr, refused.Stderr, "1 unanswered", folder, "nothing was removed")

	assert.Contains(t, h.Run("y\r\n", "rm", "ops").Stdout, folder)
	assert.Empty(t, containerOfRun(t, before.Runs[0].ID))
	assert.FileExists(t, filepath.Join(before.Workspace, "started"))
	assert.Contains(t, h.OK("rm", "ops"), "no conversation named ops")
	assert.Regexp(t, `lever rm`, h.OK("events", "ops"))

	assert.Empty(t, strings.TrimSpace(strings.TrimPrefix(h.Reply("ops", "run ls -I conversations; echo files:"), "files:")))
	again := filepath.Dir(h.Show("ops").Workspace)
	h.OK("rm", "ops", "--purge", "--yes")
	assert.NoDirExists(t, again)
	assert.DirExists(t, folder)
}

func TestTheTimelineSaysWhatHappenedAndWhoDidIt(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, obey(nil), "USER=night-shift")
	follower := h.Command(t.Context(), "events", "--follow", "--json")
	stream, err := follower.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, follower.Start())
	t.Cleanup(func() { _ = follower.Wait() }) // The test's end kills it.

	// The proxy refuses this before it dials.
	h.Reply("ops", `run for i in 1 2 3; do curl -s --noproxy '' -x "$HTTP_PROXY" `+h.Model.URL()+`; done; echo secret-words`)
	h.OK("rotate", "ops")
	want := []string{"wake ", "egress_refused ", "turn answered", "lever rotate", "stop rotation", "rotation manual"}
	var followed []string
	for lines := bufio.NewScanner(stream); len(followed) < len(want) && lines.Scan(); {
		var event store.Event
		require.NoError(t, json.Unmarshal(lines.Bytes(), &event))
		followed = append(followed, string(event.Kind)+" "+event.Reason)
	}
	assert.ElementsMatch(t, want, followed)

	listed := h.OK("events", "ops")
	assert.Contains(t, listed, "by night-shift from 127.0.0.1")
	assert.NotContains(t, listed, "secret-words")
	assert.Len(t, regexp.MustCompile("\n").FindAllString(h.OK("events", "--kind", "turn", "--since", "1h"), -1), 1)
	assert.Contains(t, h.Run("", "events", "--kind", "tern").Stderr, "kind takes one of")
	first, err := h.API.Events(t.Context(), url.Values{"limit": {"4"}})
	require.NoError(t, err)
	rest, err := h.API.Events(t.Context(), url.Values{"cursor": {first.Next}})
	require.NoError(t, err)
	assert.Len(t, rest.Items, len(want)-4)
}

func TestAReadOnlyTokenLooksButDoesNotAct(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, scripted.Echo, "HUBKEEPER_READ_TOKEN=look")
	reader := client.At(h.Env["HUBKEEPER_LISTEN"], "look")
	defer reader.Close()
	_, err := reader.Status(t.Context())
	require.NoError(t, err)
	_, err = reader.PullForAll(t.Context(), client.Pause)
	require.ErrorContains(t, err, "read-only")
	_, err = reader.Post(t.Context(), "ops", "hello", "", 0)
	require.ErrorContains(t, err, "read-only")
}

func TestWhyAndStatusNameADaemonThatIsNotRunning(t *testing.T) {
	t.Parallel()
	h := hubtest.New(t, scripted.Echo)
	delete(h.Env, "HUBKEEPER_API_TOKEN") // The data directory has none either, until the first start.
	holds(t, "why", h.OK("why", "ops"), "The daemon is not running", "hubkeeper serve")
	status := h.Run("", "status")
	assert.Equal(t, 2, status.Status)
	assert.Contains(t, status.Stdout, "The daemon is not running")

	h.Serve()
	assert.Contains(t, h.OK("status"), "OK")
	h.Env["HUBKEEPER_DATA_DIR"] = t.TempDir()
	assert.Contains(t, h.Run("", "why", "ops").Stderr, "no API token")
}

func TestLeversRefuseAndDrainStillWorksWithoutPostgres(t *testing.T) {
	t.Parallel()
	h := eitherCLI.prepare(t, scripted.Echo)
	database := h.RelayPostgres()
	h.Serve()
	h.OK("pause")
	kept := h.Post("ops", "hello")
	database.Cut()
	assert.Contains(t, h.OK("why", "ops"), "PostgreSQL does not answer")
	status := h.Run("", "status")
	assert.Equal(t, 2, status.Status)
	assert.NotContains(t, status.Stdout, "no message is waiting")
	h.OK("drain")
	for _, args := range [][]string{{"pause"}, {"resume"}, {"interrupt", "ops"}, {"cancel", kept}, {"retry", kept}, {"rm", "ops", "--yes"}} {
		assert.Equal(t, 1, h.Run("", args...).Status, args)
	}
	host, err := h.API.Status(t.Context())
	require.NoError(t, err)
	assert.True(t, host.Host.Draining, "a resume that was refused must not end the drain")

	database.Heal()
	hubtest.Eventually(t, "a resume", func() bool { return h.Run("", "resume").Status == 0 })
	requireAnswered(t, h, kept)
}

func TestALeverDoesNotHangOnTheTimeline(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, scripted.Echo)
	testdb.Exec(t, h.Env["DATABASE_URL"], `CREATE RULE hang AS ON INSERT TO events DO INSTEAD SELECT pg_sleep(600)`)
	assert.Contains(t, h.OK("drain"), "runs no container")
}
