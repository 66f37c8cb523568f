// Package hubtest runs a whole installation for tests and benchmarks: real PostgreSQL, Docker and CLI, and a scripted model.
package hubtest

import (
	"context"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/api"
	"hubkeeper/internal/client"
	"hubkeeper/internal/config"
	"hubkeeper/internal/daemon"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/store"
	"hubkeeper/internal/tail"
	"hubkeeper/internal/testbed"
	"hubkeeper/internal/testdb"
)

// Patience bounds every wait. It is a way to fail, never a measure of speed.
const Patience = 90 * time.Second

// Token is every hub's API token.
const Token = "test-token-of-full-length"

// Hub is one installation. Its environment is built from scratch.
type Hub struct {
	API   *client.Client
	Model *scripted.Model
	// Env may be changed between starts.
	Env config.Environment
	// Log has the end of the supervisor's log, and is printed if the test fails.
	Log tail.Buffer

	t testing.TB
}

// New prepares a hub that is not serving yet. settings are NAME=value pairs.
// Both providers lead to the one model: HUBKEEPER_PROVIDER=codex picks Codex.
// Its database has the schema already. For a first start or a restore, add EmptyDatabase to the settings.
func New(t testing.TB, script scripted.Script, settings ...string) *Hub {
	t.Helper()
	model, err := scripted.Start(script)
	require.NoError(t, err)
	t.Cleanup(model.Close)
	dir := testbed.Dir(t)
	h := &Hub{t: t, Model: model, Env: config.Environment{
		"PATH": testbed.CLIDir(t) + ":/usr/bin:/bin", "HOME": filepath.Join(dir, "home"),
		"ANTHROPIC_API_KEY": scripted.Key, "ANTHROPIC_BASE_URL": model.URL(),
		"OPENAI_API_KEY": scripted.Key, "OPENAI_BASE_URL": model.OpenAIURL(),
		"DOCKER_HOST": testbed.DockerHost(), "HUBKEEPER_IMAGE": testbed.Image(t),
		"HUBKEEPER_DATA_DIR": filepath.Join(dir, "data"), "HUBKEEPER_RUN_DIR": filepath.Join(dir, "run"),
		"HUBKEEPER_LISTEN": FreeAddress(t), "HUBKEEPER_API_TOKEN": Token,
	}}
	maps.Copy(h.Env, config.ParseEnvironment(settings))
	if !slices.ContainsFunc(settings, func(pair string) bool { return strings.HasPrefix(pair, "DATABASE_URL=") }) {
		h.Env["DATABASE_URL"] = newDatabase(t)
	}
	h.API = client.At(h.Env["HUBKEEPER_LISTEN"], Token)
	t.Cleanup(func() {
		h.API.Close()
		if t.Failed() {
			t.Log("the supervisor's log ends:\n" + h.Log.String())
		}
	})
	return h
}

// newDatabase leaves a benchmark's supervisor to migrate, as a user's does.
func newDatabase(t testing.TB) string {
	t.Helper()
	if _, measured := t.(*testing.B); measured {
		return testdb.URL(t)
	}
	return testdb.Migrated(t)
}

// EmptyDatabase is the setting for a database that nothing has migrated.
func EmptyDatabase(t testing.TB) string { return "DATABASE_URL=" + testdb.URL(t) }

// Start is New, then Serve.
func Start(t testing.TB, script scripted.Script, settings ...string) *Hub {
	t.Helper()
	h := New(t, script, settings...)
	h.Serve()
	return h
}

// Serve runs the supervisor in this process, where the race detector and the leak check see it.
func (h *Hub) Serve() *daemon.Daemon {
	h.t.Helper()
	settings, err := config.Load(h.Env)
	require.NoError(h.t, err)
	log := zerolog.New(&h.Log).Level(settings.LogLevel).With().Timestamp().Logger()
	d, err := daemon.Start(h.t.Context(), settings, testbed.Binary(h.t), log)
	require.NoError(h.t, err)
	h.t.Cleanup(func() { d.Shutdown(h.t.Context()) }) // The context has ended by then, so this stops at once.
	return d
}

// portsTried keeps two hubs of one process from being given the same port.
var portsTried atomic.Int64

// FreeAddress returns a loopback address on which nothing listens. Its port is below those that the kernel hands out,
// one of which another socket could get before it is used.
func FreeAddress(t testing.TB) string {
	const first, count, perProcess = 20_000, 12_000, 499
	for range count {
		address := fmt.Sprint("127.0.0.1:", first+(int64(os.Getpid())*perProcess+portsTried.Add(1))%count)
		if listener, err := net.Listen("tcp", address); err == nil {
			require.NoError(t, listener.Close())
			return address
		}
	}
	require.FailNow(t, "no port is free")
	return ""
}

func (h *Hub) environ() []string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(h.Env)) {
		pairs = append(pairs, name+"="+h.Env[name])
	}
	return pairs
}

// Ask sends a message and returns its ending.
func (h *Hub) Ask(name, text string) api.Message {
	h.t.Helper()
	ctx, cancel := context.WithTimeout(h.t.Context(), Patience)
	defer cancel()
	message, err := h.API.Ask(ctx, name, text, "", func(string) {})
	require.NoError(h.t, err, "last seen: %+v", message)
	return message
}

// Reply sends a message and requires an answer.
func (h *Hub) Reply(name, text string) string {
	h.t.Helper()
	message := h.Ask(name, text)
	require.Equal(h.t, store.Answered, message.Status, message.Error)
	return message.Reply
}

// Post queues a message and returns its id.
func (h *Hub) Post(name, text string) string {
	h.t.Helper()
	message, err := h.API.Post(h.t.Context(), name, text, "", 0)
	require.NoError(h.t, err)
	return message.ID
}

// Ending waits for a message's.
func (h *Hub) Ending(id string) api.Message {
	h.t.Helper()
	message, err := h.API.Message(h.t.Context(), id, Patience)
	require.NoError(h.t, err)
	require.True(h.t, message.Status.Ended(), "the message has not ended: %+v", message)
	return message
}

// Show returns a conversation as it stands.
func (h *Hub) Show(name string) api.Conversation {
	h.t.Helper()
	conversation, err := h.API.Conversation(h.t.Context(), name)
	require.NoError(h.t, err)
	return conversation
}

// Until waits for a conversation to be as wanted, and returns it.
func (h *Hub) Until(name string, wanted func(api.Conversation) bool) (conversation api.Conversation) {
	h.t.Helper()
	Eventually(h.t, "the state of "+name, func() bool {
		conversation = h.Show(name)
		return wanted(conversation)
	})
	return conversation
}

// Eventually waits, on the test's own goroutine, for something that sends no event.
// It looks less often as the wait grows, since each look takes the processor from what is awaited.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	const shortestPause, longestPause = 20 * time.Millisecond, 200 * time.Millisecond
	for began := time.Now(); !holds(); {
		waited := time.Since(began)
		require.Less(t, waited, Patience, "gave up waiting for %s", what)
		time.Sleep(min(max(waited/10, shortestPause), longestPause))
	}
}
