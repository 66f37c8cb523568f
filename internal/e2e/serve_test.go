package e2e

import (
	"strings"
	"syscall"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/config"
	"hubkeeper/internal/daemon"
	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/runstate"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/testbed"
)

func TestServeAnswersEverythingAfterBeingKilled(t *testing.T) {
	t.Parallel()
	h := hubtest.New(t, obey(nil), "DATABASE_URL=", "HUBKEEPER_MAX_CONTAINERS=1")
	killed := h.Spawn()
	running := postUntilTool(t, h, "ops")
	queued, waiting := h.Post("ops", "queued"), h.Post("other", "waiting")
	orphan := h.Show("ops").Runs[0].ID
	require.NoError(t, killed.Kill())
	<-killed.Exited

	h.Spawn()
	assert.Equal(t, carriedOn, requireAnswered(t, h, running).Reply)
	assert.Equal(t, "You said: queued", requireAnswered(t, h, queued).Reply)
	assert.Equal(t, "You said: waiting", requireAnswered(t, h, waiting).Reply)
	assert.Empty(t, containerOfRun(t, orphan))
	assert.Equal(t, runstate.Orphaned, stopReasons(h.Show("ops"))[0])
}

func TestServeDrainsAndCarriesOnAtTheNextStart(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	h := eitherCLI.prepare(t, obey(release), "HUBKEEPER_DRAIN_TIMEOUT=1h")
	serving := h.Spawn()
	drained, undrained := postUntilModel(t, h, "drained", "hold on"), postUntilTool(t, h, "undrained")
	cutShort := h.Show("undrained").Runs[0].ID
	require.NoError(t, serving.Signal(syscall.SIGTERM))
	hubtest.Eventually(t, "the drain", func() bool { return strings.Contains(h.Log.String(), "a second signal stops at once") })
	close(release)
	assert.Equal(t, "You said: hold on", requireAnswered(t, h, drained).Reply)
	assert.Equal(t, []runstate.Reason{runstate.Shutdown}, stopReasons(awaitSleep(h, "drained")))
	late := h.Post("drained", "late")
	require.NoError(t, serving.Signal(syscall.SIGTERM))
	<-serving.Exited
	assert.Empty(t, containerOfRun(t, cutShort))

	h.Env["HUBKEEPER_DRAIN_TIMEOUT"] = "0s"
	serving = h.Spawn()
	assert.Equal(t, carriedOn, requireAnswered(t, h, undrained).Reply)
	assert.Equal(t, "You said: late", requireAnswered(t, h, late).Reply)
	overdue := postUntilModel(t, h, "drained", "hang past the drain timeout")
	require.NoError(t, serving.Signal(syscall.SIGTERM))
	<-serving.Exited

	h.Serve()
	assert.Equal(t, carriedOn, requireAnswered(t, h, overdue).Reply)
	assert.Equal(t, []runstate.Reason{runstate.Shutdown, runstate.Shutdown}, stopReasons(h.Show("undrained")))
	assertNothingSpent(t, h)
}

func TestServeSaysInOneLineWhatIsMissing(t *testing.T) {
	t.Parallel()
	empty := testbed.Dir(t)
	for remedy, settings := range map[string][]string{
		"set ANTHROPIC_API_KEY":      {"ANTHROPIC_API_KEY=", "OPENAI_API_KEY="},
		"start Docker":               {"DOCKER_HOST=unix://" + empty + "/docker.sock"},
		"hubkeeper image build":      {"HUBKEEPER_IMAGE=hubkeeper-absent:test"},
		"apt-get install postgresql": {"DATABASE_URL=", "HUBKEEPER_POSTGRES_BIN=" + empty},
		"correct DATABASE_URL":       {"DATABASE_URL=postgres://ops:hunter2@" + hubtest.FreeAddress(t) + "/hub"},
	} {
		t.Run(remedy, func(t *testing.T) {
			output := hubtest.New(t, scripted.Echo, settings...).Run("", "serve")
			assert.NotZero(t, output.Status)
			assert.Contains(t, output.Stderr, remedy)
			assert.Equal(t, 1, strings.Count(output.Stderr, "\n"), output.Stderr)
			assert.NotContains(t, output.Stderr, "hunter2")
		})
	}
	t.Run("a static shim", func(t *testing.T) {
		settings, err := config.Load(hubtest.New(t, scripted.Echo).Env)
		require.NoError(t, err)
		_, err = daemon.Start(t.Context(), settings, "/bin/bash", zerolog.Nop())
		require.ErrorContains(t, err, "CGO_ENABLED=0")
		assert.NotContains(t, err.Error(), "\n")
	})
}
