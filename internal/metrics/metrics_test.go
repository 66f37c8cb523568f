package metrics

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/hostsweep"
	"hubkeeper/internal/health"
	"hubkeeper/internal/oncall"
	"hubkeeper/internal/runstate"
	"hubkeeper/internal/spend"
	"hubkeeper/internal/store"
	"hubkeeper/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

var limits = hostsweep.Limits{Ceiling: 10 * time.Minute, Start: 100 * time.Second, Turn: 10 * time.Hour}

// rig is every collector on a real database, in which the conversation ops has one message waiting.
type rig struct {
	t        testing.TB
	url      string
	store    *store.Store
	registry *prometheus.Registry
	runs     []runstate.Snapshot
}

func newRig(t testing.TB) *rig {
	r := &rig{t: t, url: testdb.Migrated(t), registry: prometheus.NewRegistry()}
	r.store = testdb.Open(t, r.url)
	monitor := &health.Monitor{DataDir: t.TempDir()}
	monitor.Watch("poll", time.Minute)
	monitor.Probe(health.Postgres, nil)
	monitor.Probe(health.Runner, nil)
	monitor.Probe(health.Storage, nil)
	Register(r.registry, Sources{
		Store: r.store, Runs: func() []runstate.Snapshot { return r.runs }, Orphans: new(hostsweep.Sweeper).Orphans,
		Host:  func() oncall.Host { return oncall.Host{Report: monitor.Report(), Limits: limits} },
		Sends: NewSends(),
	})
	ledger, err := spend.Open(t.Context(), spend.Options{Store: r.store, Agents: []spend.Agent{{Name: "default"}}})
	require.NoError(t, err)
	r.registry.MustRegister(ledger.Collectors()...)
	require.NoError(t, r.store.SetChatAccounts(t.Context(), "host", []store.ChatAccount{{Channel: "telegram", Account: "1"}, {Channel: "telegram", Account: "2"}}))
	_, err = r.store.Enqueue(t.Context(), "ops", "hello", "")
	require.NoError(t, err)
	return r
}

func (r *rig) exec(sql string) { testdb.Exec(r.t, r.url, sql) }

// scrape returns each series's value, by its name without the prefix.
func (r *rig) scrape() map[string]float64 {
	response := httptest.NewRecorder()
	Handler(r.registry, zerolog.Nop()).ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	require.Equal(r.t, http.StatusOK, response.Code)
	values := map[string]float64{}
	for line := range strings.Lines(response.Body.String()) {
		if sample, isSample := strings.CutPrefix(strings.TrimSpace(line), prefix); isSample {
			series, text, _ := strings.Cut(sample, " ")
			value, err := strconv.ParseFloat(text, 64)
			require.NoError(r.t, err)
			values[series] = value
		}
	}
	return values
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile("../../" + path)
	require.NoError(t, err)
	return string(text)
}

// captures returns the first group of each match, of which there must be some.
func captures(t *testing.T, pattern, text string) (found []string) {
	t.Helper()
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	require.NotEmpty(t, found, pattern)
	return found
}

func TestEveryReasonHasACounterThatStartsAtZero(t *testing.T) {
	values := newRig(t).scrape()
	for _, vocabulary := range []struct{ file, kind, series string }{
		{"internal/runstate/runstate.go", "Reason", `stops_total{reason=%q}`},
		{"internal/runstate/runstate.go", "Reason", `setbacks_total{cause=%q}`},
		{"internal/runstate/cause.go", "Cause", `setbacks_total{cause=%q}`},
		{"runner/error.go", "Cause", `setbacks_total{cause=%q}`},
		{"provider/live.go", "FailureClass", `setbacks_total{cause=%q}`},
		{"internal/store/rotations.go", "Reason", `rotations_total{reason=%q}`},
	} {
		for _, value := range captures(t, ` `+vocabulary.kind+` = "(\w+)"`, read(t, vocabulary.file)) {
			assert.Subset(t, values, map[string]float64{fmt.Sprintf(vocabulary.series, value): 0})
		}
	}
}

func TestEventsAreCountedAndAddNoSeries(t *testing.T) {
	r := newRig(t)
	before := r.scrape()
	for _, reason := range []string{"idle", "idle", "anything at all"} {
		for _, kind := range store.EventKinds() {
			require.NoError(t, r.store.Record(t.Context(), store.Event{Conversation: "ops", Kind: kind, Reason: reason}))
		}
	}
	after := r.scrape()
	assert.Len(t, after, len(before))
	assert.Subset(t, after, map[string]float64{`stops_total{reason="idle"}`: 2, `stops_total{reason="other"}`: 1, "wakes_total": 3, "levers_total": 3})
}

func TestOnlyWaitingWithoutProgressIsAStall(t *testing.T) {
	const hour, slack = 3600, 30
	r := newRig(t)
	r.exec(`UPDATE messages SET created_at = now() - interval '1h';
		UPDATE conversations SET waiting_since = now() - interval '1h', host = 'a', lease_until = now() + interval '1h';
		INSERT INTO runs (id, conversation_id, host) SELECT 'run', id, host FROM conversations`)
	ago := func(minutes int) time.Time { return time.Now().Add(-time.Duration(minutes) * time.Minute) }
	working := func(since, progress time.Time, tools ...runstate.Tool) runstate.Snapshot {
		return runstate.Snapshot{Phase: runstate.Working, PhaseSince: since, ProgressAt: progress, Tools: tools}
	}
	report := func(run runstate.Snapshot) {
		run.RunID = "run"
		require.NoError(t, r.store.ReportRun(t.Context(), run, ""))
	}
	now := ago(0)
	for name, scene := range map[string]struct {
		run     runstate.Snapshot
		stalled float64
	}{
		"a long turn with output":  {working(ago(59), now), 0},
		"a model gone quiet":       {working(ago(59), ago(20)), 1200},
		"a new try with no output": {working(now, now), hour},
		"another start":            {runstate.Snapshot{Phase: runstate.Starting, PhaseSince: now, ProgressAt: now}, hour},
		"a back-off":               {runstate.Snapshot{Phase: runstate.Idle, PhaseSince: ago(1), ProgressAt: now}, hour},
		"a tool within its time":   {working(ago(59), ago(20), runstate.Tool{Since: ago(20), Timeout: time.Hour}), 0},
		"a tool past its time":     {working(ago(59), ago(20), runstate.Tool{Since: ago(20), Timeout: 5 * time.Minute}), 900},
	} {
		report(scene.run)
		values := r.scrape()
		assert.InDelta(t, scene.stalled, values["oldest_stalled_seconds"], slack, name)
		assert.InDelta(t, hour, values["oldest_unanswered_seconds"], slack, name)
	}

	report(working(ago(59), now))
	r.exec(`UPDATE conversations SET lease_until = now()`)
	assert.InDelta(t, hour, r.scrape()["oldest_stalled_seconds"], slack, "a dead host's last report counts for nothing")
	for _, name := range []string{"ops", ""} {
		require.NoError(t, r.store.Pause(t.Context(), name))
		values := r.scrape()
		assert.Subset(t, values, map[string]float64{"oldest_stalled_seconds": 0})
		assert.InDelta(t, hour, values["oldest_paused_seconds"], slack)
		require.NoError(t, r.store.Resume(t.Context(), name))
	}
}

func TestATurnKilledTwiceIsCountedForAWhile(t *testing.T) {
	r := newRig(t)
	r.exec(`INSERT INTO turns (id, conversation_id, prompt_id) SELECT gen_random_uuid(), id, gen_random_uuid() FROM conversations`)
	for _, step := range []struct {
		change string
		count  float64
	}{
		{`stalls = 1, cause = 'silent'`, 0},
		{`crashes = 1`, 1},
		{`crashes = 0, status = 'failed', ended_at = now()`, 1},
		{`cause = 'operator'`, 0},
		{`cause = 'silent', ended_at = now() - interval '1h'`, 0},
	} {
		r.exec(`UPDATE turns SET ` + step.change)
		assert.Subset(t, r.scrape(), map[string]float64{"turns_killed_twice": step.count}, step.change)
	}
}

func TestDeadlinesCountTheTurnLimitAndNotIdleness(t *testing.T) {
	r, now := newRig(t), time.Now()
	r.runs = []runstate.Snapshot{
		{Phase: runstate.Idle, ProgressAt: now.Add(-time.Hour)},
		{Phase: runstate.Starting, PhaseSince: now.Add(-time.Hour), ProgressAt: now.Add(-time.Hour)},
		{Phase: runstate.Working, PhaseSince: now.Add(-9 * time.Hour), ProgressAt: now},
		{Phase: runstate.Working, PhaseSince: now.Add(-time.Hour), ProgressAt: now.Add(-5 * time.Minute), Tools: []runstate.Tool{{Name: "Read"}}},
	}
	values := r.scrape()
	assert.Subset(t, values, map[string]float64{`runs{phase="idle"}`: 1, `deadline_used_ratio{phase="starting"}`: 1})
	assert.InDelta(t, 0.9, values[`deadline_used_ratio{phase="model"}`], 0.05)
	assert.InDelta(t, 0.5, values[`deadline_used_ratio{phase="tool"}`], 0.05)
	assert.NotContains(t, values, `deadline_used_ratio{phase="idle"}`)
}

func TestAHungDatabaseLeavesItsMetricsAbsent(t *testing.T) {
	r := newRig(t)
	conn, err := pgx.Connect(t.Context(), r.url)
	require.NoError(t, err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), `BEGIN; LOCK conversations`)
	require.NoError(t, err)
	values := r.scrape()
	assert.Subset(t, values, map[string]float64{"database_read_ok": 0, "orphans": 0, "wakes_total": 0})
	assert.NotContains(t, values, "oldest_unanswered_seconds")
}

// BenchmarkScrape is the worst case: every conversation has mail waiting.
func BenchmarkScrape(b *testing.B) {
	r := newRig(b)
	r.exec(`INSERT INTO conversations (name, dir, waiting_since) SELECT 'c' || n, 'c' || n, now() FROM generate_series(1, 10000) n;
		INSERT INTO messages (id, conversation_id, seq, text) SELECT gen_random_uuid(), id, 2, 'hello' FROM conversations;
		INSERT INTO events (conversation, kind, reason, detail, actor) SELECT 'c' || n % 10000, 'wake', '', '', '' FROM generate_series(1, 1000000) n;
		ANALYZE`)
	for b.Loop() {
		require.EqualValues(b, 10001, r.scrape()["conversations"])
	}
}

func TestOnlySchedulesThatPausedThemselvesAreHalted(t *testing.T) {
	r := newRig(t)
	for _, name := range []string{"live", "off", "broken", "failing"} {
		require.NoError(t, r.store.AddSchedule(t.Context(), store.Schedule{Name: name, Conversation: "ops"}))
		s, err := r.store.Schedule(t.Context(), name)
		require.NoError(t, err)
		if name == "off" {
			require.NoError(t, r.store.PauseSchedule(t.Context(), s.ID))
		} else if name != "live" {
			require.NoError(t, r.store.HaltSchedule(t.Context(), s.Schedule, "it broke"))
		}
	}
	assert.Subset(t, r.scrape(), map[string]float64{"schedules_halted": 2})
}
