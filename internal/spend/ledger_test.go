package spend

import (
	"context"
	"fmt"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/gateway"
	"hubkeeper/internal/store"
	"hubkeeper/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

var (
	oneDollar = gateway.Outcome{Accepted: true, Usage: gateway.Usage{Model: "claude-haiku-4-5", Tokens: gateway.Tokens{Input: 1e6}}}
	badKey    = &gateway.Fault{Class: gateway.KeyRefused, Status: 401, Message: "invalid x-api-key"}
)

func open(t testing.TB, db *store.Store, host string, agent Agent) *Ledger {
	agent.Name = "ops"
	l, err := Open(t.Context(), Options{Store: db, Host: host, Prices: builtIn(), Agents: []Agent{agent, {Name: "other"}}})
	require.NoError(t, err)
	return l
}

func run(t *testing.T, l *Ledger) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { l.Run(ctx) })
	t.Cleanup(running.Wait)
	return func() {
		cancel()
		running.Wait()
	}
}

// request plays a turn of one request.
func request(l *Ledger, conversation string, outcome gateway.Outcome) error {
	settle, err := l.Meter("ops", store.Lease{Name: conversation}, uuid.New).Admit()
	if err == nil {
		settle(outcome)
	}
	return err
}

func held(l *Ledger) string {
	hold, _ := l.Hold("ops")
	return hold.Cause
}

func metric(t *testing.T, l *Ledger, name string) (sum float64) {
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(l.Collectors()...)
	families, err := registry.Gather()
	require.NoError(t, err)
	require.Len(t, families, 6, "every metric is there from the start")
	for _, family := range families {
		for _, m := range family.GetMetric() {
			if family.GetName() == name {
				sum += m.GetCounter().GetValue() + m.GetGauge().GetValue()
			}
		}
	}
	return sum
}

func TestBudgetIsSharedByHostsAndLiftsAtMidnight(t *testing.T) {
	db := testdb.Store(t)
	evening := time.Date(2030, 5, 1, 23, 0, 0, 0, time.UTC)
	now := evening
	a, b := open(t, db, "a", Agent{BudgetUSD: 2}), open(t, db, "b", Agent{BudgetUSD: 2})
	for _, l := range []*Ledger{a, b} {
		l.now = func() time.Time { return now.In(time.FixedZone("east", 5*3600)) }
		require.NoError(t, request(l, "c", oneDollar))
		assert.Empty(t, held(l))
		require.NoError(t, l.Flush(t.Context()))
	}
	hold, _ := b.Hold("ops")
	assert.Equal(t, CauseBudget, hold.Cause)
	assert.WithinDuration(t, evening.Add(time.Hour), hold.Until, 0)
	assert.ErrorContains(t, request(b, "c", oneDollar), "the daily budget of $2.00 is spent")
	assert.InDelta(t, 1, metric(t, b, "hubkeeper_budget_used_ratio"), 0)
	_, otherHeld := b.Hold("other")
	assert.False(t, otherHeld)

	now = hold.Until
	assert.NoError(t, request(b, "c", oneDollar))
	require.NoError(t, b.write(t.Context(), time.Minute))
	days, err := db.SpendByDay(t.Context(), store.Spend{}, 10)
	require.NoError(t, err)
	require.Len(t, days, 2)
	assert.Equal(t, []any{"2030-05-02", store.Dollar, 2 * store.Dollar}, []any{days[0].Day, days[0].Cost, days[1].Cost})
}

func TestAnAdvisorIsChargedAtItsOwnPrice(t *testing.T) {
	l := open(t, testdb.Store(t), "a", Agent{})
	advised := oneDollar
	advised.Advisors = []gateway.Usage{{Model: "claude-sonnet-4-6", Tokens: gateway.Tokens{Output: 1e5}}}
	require.NoError(t, request(l, "c", advised))
	assert.InDelta(t, 2.5, l.Agents()[0].TodayUSD, 1e-9)
}

func TestUnpricedTokensCostNoKnownSumButSpendTheBudget(t *testing.T) {
	db := testdb.Store(t)
	l := open(t, db, "a", Agent{BudgetUSD: 15})
	stop := run(t, l)
	unknown := oneDollar
	unknown.Usage.Model = "new\x00\xff"
	require.NoError(t, request(l, "c", unknown))
	assert.InDelta(t, 1e6, metric(t, l, "hubkeeper_unpriced_tokens_total"), 0)
	stop()

	standing := open(t, db, "a", Agent{BudgetUSD: 15}).Agents()[0]
	assert.Zero(t, standing.TodayUSD)
	require.NotNil(t, standing.Hold)
	assert.Contains(t, standing.Hold.Detail, "1000000 tokens of unknown price")
	assert.Empty(t, held(open(t, db, "a", Agent{BudgetUSD: 16})))
}

func TestADatabaseOutageLosesNoMoneyAndBoundsMemory(t *testing.T) {
	url := testdb.Migrated(t)
	db := testdb.Open(t, url)
	l := open(t, db, "a", Agent{})
	testdb.Exec(t, url, `ALTER TABLE spend_days RENAME TO away`)
	const requests = maxPending + 100
	for i := range requests {
		require.NoError(t, request(l, fmt.Sprint("c", i%7), oneDollar))
		if i < 3 {
			require.Error(t, l.Flush(t.Context()))
		}
	}
	assert.Len(t, l.pending, maxPending+1)
	testdb.Exec(t, url, `ALTER TABLE away RENAME TO spend_days`)
	require.NoError(t, db.AddSpend(t.Context(), "a", l.unsure), "a write whose answer was lost")
	require.NoError(t, l.Flush(t.Context()))
	assert.InDelta(t, requests, l.Agents()[0].TodayUSD, 0)
	assert.InDelta(t, requests, open(t, db, "b", Agent{}).Agents()[0].TodayUSD, 0)
}

func TestBreakerOpensOnlyForTheAccountAndBacksOff(t *testing.T) {
	var answer error
	l := open(t, testdb.Store(t), "a", Agent{Probe: func(context.Context) error { return answer }})
	now := time.Now()
	l.now = func() time.Time { return now }
	wait := func() time.Duration {
		hold, _ := l.Hold("ops")
		return hold.Until.Sub(now)
	}
	probe := func(result error) {
		answer = result
		l.probe(t.Context(), l.accounts["ops"])
	}
	refuse := func(class gateway.FaultClass) {
		require.NoError(t, request(l, "c", gateway.Outcome{Fault: &gateway.Fault{Class: class}}))
	}
	for _, class := range []gateway.FaultClass{gateway.RateLimited, gateway.Unavailable, gateway.Rejected} {
		refuse(class)
		assert.Empty(t, held(l))
	}
	refuse(gateway.Billing)
	assert.Equal(t, CauseBilling, held(l))
	assert.Equal(t, time.Second, wait())
	assert.InDelta(t, 4, metric(t, l, "hubkeeper_provider_errors_total"), 0)
	assert.InDelta(t, 1, metric(t, l, "hubkeeper_breaker_open"), 0)

	probe(&gateway.Fault{Class: gateway.Unavailable})
	assert.Equal(t, 2*time.Second, wait())
	probe(nil)
	assert.Empty(t, held(l))
	refuse(gateway.Billing)
	assert.Equal(t, 4*time.Second, wait(), "a refusal that probes do not meet still backs off")
	for range 10 {
		probe(badKey)
	}
	assert.Equal(t, CauseKeyRefused, held(l))
	assert.Equal(t, maxProbeDelay, wait())

	require.NoError(t, request(l, "c", oneDollar))
	assert.Empty(t, held(l))
	refuse(gateway.KeyRefused)
	assert.Equal(t, time.Second, wait())
	probe(&gateway.Fault{Class: gateway.Rejected})
	assert.Empty(t, held(l), "a probe for a model that is not there holds nobody for ever")
}

func TestBreakerOutlivesARestartAndHasAManualReset(t *testing.T) {
	db := testdb.Store(t)
	var mended atomic.Bool
	agent := Agent{Probe: func(context.Context) error {
		if mended.Load() {
			return nil
		}
		return badKey
	}}
	first := open(t, db, "a", agent)
	require.NoError(t, request(first, "c", gateway.Outcome{Fault: badKey}))
	run(t, first)()
	assert.Empty(t, held(open(t, db, "b", agent)))

	second := open(t, db, "a", agent)
	assert.Equal(t, CauseKeyRefused, held(second))
	assert.Zero(t, second.accounts["ops"].breaker.nextProbe, "a restart probes at once")
	second.accounts["ops"].breaker.nextProbe = time.Now().Add(time.Hour)
	stop := run(t, second)
	mended.Store(true)
	second.ProbeNow()
	require.Eventually(t, func() bool { return held(second) == "" }, time.Minute, time.Millisecond)
	stop()
	assert.Empty(t, held(open(t, db, "a", agent)))
}

// BenchmarkReports reads 10,000 conversations and a million turns, a tenth of them in one conversation.
func BenchmarkReports(b *testing.B) {
	url := testdb.URL(b)
	db := testdb.Open(b, url)
	counts := strings.Repeat("n, ", 10) + "now()"
	testdb.Exec(b, url, `
		INSERT INTO spend_days SELECT current_date - n, 'ops', `+counts+` FROM generate_series(1, 1000) n;
		INSERT INTO spend_conversations SELECT 'c' || n, 'ops', `+counts+` FROM generate_series(0, 9999) n;
		INSERT INTO spend_turns OVERRIDING SYSTEM VALUE SELECT -n, gen_random_uuid(), '{m}',
			'c' || CASE WHEN n % 10 = 0 THEN 0 ELSE n / 100 END, 'ops', `+counts+` FROM generate_series(1, 1000000) n;
		ANALYZE`)
	l := open(b, db, "a", Agent{})
	for name, read := range map[string]func() ([]store.Spend, error){
		"days":          func() ([]store.Spend, error) { return db.SpendByDay(b.Context(), store.Spend{}, 100) },
		"conversations": func() ([]store.Spend, error) { return db.SpendByConversation(b.Context(), store.Spend{}, 100) },
		"turns":         func() ([]store.Spend, error) { return db.SpendByTurn(b.Context(), "c0", math.MaxInt64, 100) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				require.NoError(b, request(l, "c1", oneDollar))
				require.NoError(b, l.Flush(b.Context()))
				lines, err := read()
				require.NoError(b, err)
				require.Len(b, lines, 100)
			}
		})
	}
}
