package e2e

import (
	"context"
	"crypto/rand"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/api"
	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/testbed"
	"hubkeeper/internal/testdb"
)

// paged is a hub as its on-call sees it: through `why`, and what needs no token.
type paged struct {
	*hubtest.Hub
	t *testing.T
}

func (p paged) get(path string) (status int, body string) {
	p.t.Helper()
	request, err := http.NewRequestWithContext(p.t.Context(), http.MethodGet, "http://"+p.Env["HUBKEEPER_LISTEN"]+path, nil)
	require.NoError(p.t, err)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	require.NoError(p.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(p.t, err)
	return response.StatusCode, string(text)
}

func (p paged) scrape() string {
	p.t.Helper()
	status, body := p.get("/metrics")
	require.Equal(p.t, http.StatusOK, status, body)
	return body
}

// metric reads one series, which must be there.
func (p paged) metric(series string) float64 {
	p.t.Helper()
	_, rest, found := strings.Cut(p.scrape(), "\nhubkeeper_"+series+" ")
	require.True(p.t, found, "there is no series %s", series)
	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(text, 64)
	require.NoError(p.t, err)
	return value
}

func (p paged) awaitMetric(series string, wanted float64) {
	p.t.Helper()
	hubtest.Eventually(p.t, series+" to settle", func() bool { return p.metric(series) == wanted })
}

func (p paged) awaitMetricAbove(series string, least float64) {
	p.t.Helper()
	hubtest.Eventually(p.t, series+" to rise", func() bool { return p.metric(series) > least })
}

// awaitWhy waits until the command says all of words. It asks the API first, which costs no process.
func (p paged) awaitWhy(name, cause string, words ...string) {
	p.t.Helper()
	var said string
	defer func() { p.t.Logf("why %s:\n%s", name, said) }()
	hubtest.Eventually(p.t, "why to name "+cause, func() bool {
		why, err := p.API.Why(p.t.Context(), name)
		require.NoError(p.t, err)
		if said = why.Cause + ": " + why.Summary; !namesCause(why, cause) {
			return false
		}
		said = p.OK("why", name)
		for _, word := range words {
			if !strings.Contains(said, word) {
				return false
			}
		}
		return true
	})
}

func namesCause(why api.Why, cause string) bool {
	for _, also := range why.Also {
		if also.Cause == cause {
			return true
		}
	}
	return why.Cause == cause
}

// requireRecovered waits for the answer, and for the metrics to say that nobody is waiting.
func (p paged) requireRecovered(id string) {
	p.t.Helper()
	requireAnswered(p.t, p.Hub, id)
	assert.Zero(p.t, p.metric("oldest_unanswered_seconds"))
	assert.Zero(p.t, p.metric("oldest_stalled_seconds"))
}

// failingWhile is a model that gives failure for as long as broken is set.
func failingWhile(broken *atomic.Bool, failure scripted.Reply) scripted.Script {
	broken.Store(true)
	return func(ctx context.Context, r *scripted.Request) scripted.Reply {
		if broken.Load() {
			return failure
		}
		return scripted.Echo(ctx, r)
	}
}

func TestOnCallSeesARefusedKey(t *testing.T) {
	t.Parallel()
	var refused atomic.Bool
	p := paged{hubtest.Start(t, failingWhile(&refused, scripted.Fail(http.StatusUnauthorized, "authentication_error", "invalid x-api-key"))), t}
	assert.Zero(t, p.metric(`breaker_open{agent="default"}`))
	id := p.Post("ops", "hello")
	p.awaitWhy("ops", "key_refused", "ops: The model API refuses the key", "ANTHROPIC_API_KEY")
	p.awaitMetric(`breaker_open{agent="default"}`, 1)
	assert.Positive(t, p.metric(`provider_errors_total{agent="default",class="key_refused"}`))
	assert.Positive(t, p.metric("oldest_stalled_seconds"))
	refused.Store(false)
	p.requireRecovered(id)
	assert.Zero(t, p.metric(`breaker_open{agent="default"}`))
}

func TestOnCallSeesARateLimit(t *testing.T) {
	t.Parallel()
	var limited atomic.Bool
	p := paged{hubtest.Start(t, failingWhile(&limited, scripted.Fail(http.StatusTooManyRequests, "rate_limit_error", "slow down"))), t}
	id := p.Post("ops", "hello")
	p.awaitWhy("ops", "rate_limited", "ops: The model API is rate-limiting", "tries again")
	assert.Positive(t, p.metric(`provider_errors_total{agent="default",class="rate_limited"}`))
	assert.Zero(t, p.metric(`breaker_open{agent="default"}`))
	p.awaitMetric(`runs{phase="retrying"}`, 1)
	waited := p.metric("oldest_unanswered_seconds")
	assert.GreaterOrEqual(t, p.metric("oldest_stalled_seconds"), waited, "a refused request is no progress")
	limited.Store(false)
	p.requireRecovered(id)
	assert.Zero(t, p.metric(`runs{phase="retrying"}`))
}

func TestOnCallSeesAHungModel(t *testing.T) {
	t.Parallel()
	var hung atomic.Bool
	p := paged{hubtest.Start(t, failingWhile(&hung, scripted.Reply{Stall: true}), "HUBKEEPER_IDLE_CEILING=5s"), t}
	id := postUntilModel(t, p.Hub, "ops", "hello")
	p.awaitWhy("ops", "model", "waiting for the model", "hubkeeper interrupt ops")
	p.awaitMetricAbove(`progress_age_seconds{phase="model"}`, 1)
	hung.Store(false)
	p.requireRecovered(id)
	assert.Positive(t, p.metric(`stops_total{reason="silent"}`))
}

func TestOnCallSeesAHungToolAndWhoWaitsForItsSlot(t *testing.T) {
	t.Parallel()
	p := paged{hubtest.Start(t, obey(nil), "HUBKEEPER_MAX_CONTAINERS=1"), t}
	const holder, waiter = "secret-holder", "secret-waiter"
	assert.EqualValues(t, 1, p.metric("slots_free"))
	hung := p.Post(holder, "run until test -e go-on; do sleep 0.1; done")
	p.awaitWhy(holder, "tool", "waiting for the tool Bash", "hubkeeper interrupt "+holder)
	p.awaitMetricAbove(`progress_age_seconds{phase="tool"}`, 1)
	assert.Positive(t, p.metric(`deadline_used_ratio{phase="tool"}`))
	hubtest.Eventually(t, "the tool call to count as progress", func() bool {
		return p.metric("oldest_unanswered_seconds") > p.metric("oldest_stalled_seconds")
	})

	queued := p.Post(waiter, "hello")
	p.awaitWhy(waiter, "no_slot", "waiting for a free slot", "HUBKEEPER_MAX_CONTAINERS")
	assert.Zero(t, p.metric("slots_free"))
	assert.EqualValues(t, 2, p.metric("unanswered_messages"))
	assert.Greater(t, p.metric("oldest_unanswered_seconds"), 1.0)

	require.NoError(t, os.WriteFile(filepath.Join(p.Show(holder).Workspace, "go-on"), nil, 0o644))
	requireAnswered(t, p.Hub, hung)
	p.requireRecovered(queued)
	assert.Zero(t, p.metric(`runs{phase="tool"}`))
	assert.EqualValues(t, 1, p.metric(`stops_total{reason="gave_way"}`))
	assert.Positive(t, p.metric("transcript_max_bytes"))
	assert.NotContains(t, p.scrape(), "secret", "no metric names a conversation")
}

func TestOnCallSeesAMissingImage(t *testing.T) {
	t.Parallel()
	tag := "hubkeeper-scratch:" + strings.ToLower(rand.Text())
	testEngine(t, "tag", testbed.Image(t), tag)
	defer testEngine(t, "rmi", "--force", tag)
	p := paged{eitherCLI.start(t, scripted.Echo, "HUBKEEPER_IMAGE="+tag), t}
	testEngine(t, "rmi", tag)
	id := p.Post("ops", "hello")
	p.awaitWhy("ops", "image_missing", tag, "hubkeeper image build")
	p.awaitMetricAbove(`setbacks_total{cause="image_missing"}`, 0)
	p.awaitMetric(`dependency_up{dependency="runner"}`, 0)
	testEngine(t, "tag", testbed.Image(t), tag)
	p.requireRecovered(id)
	p.awaitMetric(`dependency_up{dependency="runner"}`, 1)
}

func TestOnCallSeesDockerDown(t *testing.T) {
	t.Parallel()
	p := paged{eitherCLI.prepare(t, scripted.Echo), t}
	engine := p.RelayDocker()
	p.Serve()
	engine.Cut()
	id := p.Post("ops", "hello")
	p.awaitWhy("ops", "engine_down", "no Docker engine answers", "Start Docker")
	p.awaitMetricAbove(`setbacks_total{cause="engine_down"}`, 0)
	p.awaitMetric(`dependency_up{dependency="runner"}`, 0)
	engine.Heal()
	p.requireRecovered(id)
	p.awaitMetric(`dependency_up{dependency="runner"}`, 1)
}

func TestOnCallSeesPostgresDown(t *testing.T) {
	t.Parallel()
	p := paged{eitherCLI.prepare(t, scripted.Echo), t}
	database := p.RelayPostgres()
	p.Serve()
	p.OK("pause")
	id := p.Post("ops", "hello")
	database.Cut()
	p.awaitWhy("ops", "postgres_down", "PostgreSQL does not answer", "Start PostgreSQL")
	p.awaitMetric(`dependency_up{dependency="postgres"}`, 0)
	assert.Zero(t, p.metric("database_read_ok"))
	assert.NotContains(t, p.scrape(), "hubkeeper_oldest_unanswered_seconds", "what is unknown is not 0")
	status, _ := p.get("/readyz")
	assert.Equal(t, http.StatusServiceUnavailable, status)

	database.Heal()
	p.awaitMetric(`dependency_up{dependency="postgres"}`, 1)
	p.awaitMetric("database_read_ok", 1)
	assert.Positive(t, p.metric("oldest_paused_seconds"))
	assert.Zero(t, p.metric("oldest_stalled_seconds"), "a pause is no stall")
	p.OK("resume")
	p.requireRecovered(id)
}

func TestOnCallSeesAContainerRunOutOfMemory(t *testing.T) {
	t.Parallel()
	var fed atomic.Bool
	release := make(chan struct{})
	p := paged{hubtest.Start(t, func(ctx context.Context, _ *scripted.Request) scripted.Reply {
		if !fed.Swap(true) {
			// A file in memory belongs to no process, so the kernel kills the largest, which is the CLI.
			return scripted.Bash("cat /dev/zero > /tmp/hoard")
		}
		select {
		case <-release:
		case <-ctx.Done():
		}
		return scripted.Say("smaller this time")
	}, "HUBKEEPER_MEMORY_LIMIT=512MiB"), t}
	id := p.Post("ops", "hello")
	p.awaitMetricAbove(`stops_total{reason="out_of_memory"}`, 0)
	p.awaitWhy("ops", "out_of_memory", "ran out of memory", "HUBKEEPER_MEMORY_LIMIT")
	close(release)
	p.requireRecovered(id)
}

func TestOnCallSeesADiskNearlyFull(t *testing.T) {
	t.Parallel()
	const size, floor = 256 << 20, 16 << 20
	data := testbed.Dir(t)
	resize := testbed.SmallDisk(t, data, strconv.Itoa(size))
	p := paged{eitherCLI.start(t, scripted.Echo, "HUBKEEPER_DATA_DIR="+data, "HUBKEEPER_DISK_FLOOR="+strconv.Itoa(floor)), t}
	assert.EqualValues(t, floor, p.metric("disk_floor_bytes"))
	used := size - int(p.metric("disk_free_bytes"))
	resize(strconv.Itoa(used + floor/2))
	p.requireRecovered(p.Post("ops", "hello"))
	p.awaitWhy("ops", "disk_low", "The disk is nearly full", "archive prune")
	assert.Less(t, p.metric("disk_free_bytes"), float64(floor))
	assert.Equal(t, 2, p.Run("", "status").Status)
	resize(strconv.Itoa(size))
	assert.Greater(t, p.metric("disk_free_bytes"), float64(floor))
	assert.NotContains(t, p.OK("why", "ops"), "disk")
}

func TestReadinessFollowsAStalledLoop(t *testing.T) {
	t.Parallel()
	p := paged{hubtest.Start(t, scripted.Echo, "HUBKEEPER_LEASE=2s"), t}
	awaitReadiness := func(status int, words string) {
		hubtest.Eventually(t, "/readyz to say "+words, func() bool {
			got, body := p.get("/readyz")
			return got == status && strings.Contains(body, words)
		})
	}
	awaitReadiness(http.StatusOK, "ok")
	// PostgreSQL still answers, but no claim can succeed.
	testdb.Exec(t, p.Env["DATABASE_URL"], `ALTER TABLE conversations RENAME TO hidden`)
	awaitReadiness(http.StatusServiceUnavailable, "the poll loop")
	assert.EqualValues(t, 1, p.metric(`loop_stale{loop="poll"}`))
	assert.EqualValues(t, 1, p.metric(`dependency_up{dependency="postgres"}`))
	testdb.Exec(t, p.Env["DATABASE_URL"], `ALTER TABLE hidden RENAME TO conversations`)
	awaitReadiness(http.StatusOK, "ok")
	assert.Zero(t, p.metric(`loop_stale{loop="poll"}`))
}
