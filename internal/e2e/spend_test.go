package e2e

import (
	"context"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/api"
	"hubkeeper/internal/gateway"
	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/testdb"
)

func TestSpendIsMeteredByTurnConversationAndDay(t *testing.T) {
	t.Parallel()
	h := hubtest.New(t, func(ctx context.Context, r *scripted.Request) scripted.Reply {
		reply := obey(nil)(ctx, r)
		reply.Usage = scripted.Usage{
			InputTokens: 1000, OutputTokens: 200, CacheReadTokens: 30000, CacheWriteTokens: 4400,
			CacheLifetimes: scripted.CacheLifetimes{FiveMinutes: 4000, Hour: 400},
		}
		return reply
	}, "HUBKEEPER_MODEL=claude-sonnet-4-6")
	const each = 0.003 + 0.003 + 0.009 + 0.015 + 0.0024
	d := h.Serve()
	assert.Equal(t, "Nothing has been spent.\n", h.OK("spend"))
	h.Reply("ops", "hello")
	h.Reply("ops", "run echo hi")
	newest, err := h.API.ConversationSpend(t.Context(), "ops", url.Values{"limit": {"1"}})
	require.NoError(t, err)
	require.Len(t, newest.Items, 1)
	assert.Equal(t, api.SpendTokens{Input: 2000, Output: 400, CacheRead: 60000, CacheWrite5m: 8000, CacheWrite1h: 800}, newest.Items[0].Tokens)
	assert.InDelta(t, 2*each, *newest.Items[0].CostUSD, 1e-9)
	assert.InDelta(t, 3*each, *newest.Total.CostUSD, 1e-9)
	assert.Regexp(t, `claude-sonnet-4-6 +1 +1,000 +200 +30,000 +4,400 +\$0.0324\nIn all: \$0.0972.\n$`, h.OK("spend", "ops", "--cursor", newest.Next))

	d.Shutdown(t.Context())
	h.Env["HUBKEEPER_MODEL"] = "house-model"
	h.Serve()
	h.Reply("new", "hello")
	var days api.SpendReport
	require.NoError(t, json.Unmarshal([]byte(h.OK("spend", "--json")), &days))
	assert.Nil(t, days.Items[0].CostUSD)
	assert.EqualValues(t, 35600, days.Items[0].UnpricedTokens)

	testdb.Exec(t, h.Env["DATABASE_URL"], `DELETE FROM conversations WHERE name = 'ops'`)
	assert.Contains(t, h.OK("spend", "ops"), "In all: $0.0972.")
	first, err := h.API.Spend(t.Context(), url.Values{"by": {"conversation"}, "limit": {"1"}})
	require.NoError(t, err)
	assert.Regexp(t, `\nnew +default .* unknown\n`, h.OK("spend", "--by=conversation", "-n1"))
	assert.Regexp(t, `COST\nops +default +3 .* \$0.0972\n$`, h.OK("spend", "--by=conversation", "--cursor", first.Next))
	for cause, args := range map[string][]string{
		"no conversation is named": {"spend", "nobody"}, "by takes day or conversation": {"spend", "--by=week"},
		"cursor takes": {"spend", "--cursor=0000-01-01_x"}, "not both": {"spend", "ops", "--by=day"},
	} {
		assert.Contains(t, h.Run("", args...).Stderr, cause)
	}
}

func TestSpendBudgetStopsARunawayTurnAndHoldsIt(t *testing.T) {
	t.Parallel()
	prices := filepath.Join(t.TempDir(), "prices.json")
	require.NoError(t, os.WriteFile(prices, []byte(
		`{"house-model": {"input": 10000, "output": 0, "cache_read": 0, "cache_write_5m": 0, "cache_write_1h": 0}}`), 0o600))
	var calm atomic.Bool
	h := hubtest.New(t, func(context.Context, *scripted.Request) scripted.Reply {
		if calm.Load() {
			return scripted.Say("done")
		}
		return scripted.Bash("true") // At a dollar each time.
	}, "HUBKEEPER_MODEL=house-model", "HUBKEEPER_PRICES="+prices, "HUBKEEPER_DAILY_BUDGET_USD=2.5", "HUBKEEPER_OUTAGE_LIMIT=1ms")
	d := h.Serve()
	const spent = "the daily budget of $2.50 is spent"
	runaway := h.Post("runaway", "go")
	assert.Contains(t, awaitNotice(t, h, runaway), spent)
	assert.Contains(t, h.OK("spend"), "Agent default has used $3.00 of today's $2.50.")

	d.Shutdown(t.Context())
	d = h.Serve()
	late := h.Post("late", "hello")
	assert.Contains(t, awaitNotice(t, h, late), spent)
	assert.Empty(t, h.Show("late").Runs)
	assert.Len(t, h.Model.Requests(), 3)

	d.Shutdown(t.Context())
	calm.Store(true)
	h.Env["HUBKEEPER_DAILY_BUDGET_USD"] = "10"
	h.Serve()
	assert.Equal(t, "done", requireAnswered(t, h, runaway).Reply)
	assert.Equal(t, "done", requireAnswered(t, h, late).Reply)
	assert.Equal(t, 1, hubValue[int](t, h.Env["DATABASE_URL"], `SELECT count(*) FROM events WHERE kind = 'budget'`))
	assertNothingSpent(t, h)
}

func TestSpendCapOfATierIsABillingFault(t *testing.T) {
	t.Parallel()
	h := hubtest.New(t, func(context.Context, *scripted.Request) scripted.Reply {
		reply := scripted.Fail(http.StatusTooManyRequests, "rate_limit_error", "You have reached your API usage limits")
		reply.ErrorDetail = "enforced_spend_limit_reached"
		return reply
	})
	h.Serve()
	notice := awaitNotice(t, h, h.Post("ops", "hello"))
	assert.Contains(t, notice, "billing")
	assert.Contains(t, notice, "You have reached your API usage limits")
	assert.Len(t, requestsHolding(h, "hello"), 1, "the CLI does not try again")
}

func TestSpendBreakerHoldsTurnsAndClosesByItself(t *testing.T) {
	t.Parallel()
	var paid atomic.Bool
	h := hubtest.New(t, func(context.Context, *scripted.Request) scripted.Reply {
		if !paid.Load() {
			return scripted.Fail(http.StatusBadRequest, "invalid_request_error", "Your credit balance is too low")
		}
		return scripted.Say("back")
	}, "ANTHROPIC_API_KEY=a-wrong-made-up-key")
	d := h.Serve()
	first := h.Post("first", "hello")
	assert.Contains(t, awaitNotice(t, h, first), "refuses the key")
	assert.Len(t, requestsHolding(h, "hello"), 1, "the CLI does not try a refused key again")

	d.Shutdown(t.Context())
	h.Env["ANTHROPIC_API_KEY"] = scripted.Key
	h.Serve()
	hubtest.Eventually(t, "a probe to find the billing fault", func() bool {
		return hubValue[string](t, h.Env["DATABASE_URL"], `SELECT cause FROM breakers`) == "billing"
	})
	second := h.Post("second", "hello")
	assert.Contains(t, awaitNotice(t, h, second), "credit balance is too low")
	assert.Empty(t, h.Show("second").Runs)
	for _, r := range h.Model.Requests() {
		assert.True(t, r.Key != scripted.Key || r.Prompt == gateway.ProbePrompt, "only probes go out while the breaker is open")
	}

	paid.Store(true)
	assert.Equal(t, "back", requireAnswered(t, h, first).Reply)
	assert.Equal(t, "back", requireAnswered(t, h, second).Reply)
	assert.Equal(t, "key_refused billing closed",
		hubValue[string](t, h.Env["DATABASE_URL"], `SELECT string_agg(reason, ' ' ORDER BY id) FROM events WHERE kind = 'breaker'`))
	assertNothingSpent(t, h)
}
