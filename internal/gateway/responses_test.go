package gateway

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"hubkeeper/internal/agent"
	"hubkeeper/internal/scripted"
	"hubkeeper/provider"
)

const (
	createdData   = `data: {"type":"response.created","response":{"model":"served","error":null,"usage":null}}` + "\n\n"
	keepAliveData = ": comment\n\nevent: keepalive\n" + `data: {"type":"keepalive"}` + "\n\n" + `data: {"type":"response.in_progress"}` + "\n\n"
	deltaData     = `data: {"type":"response.output_text.delta","delta":"eight ch"}` + "\r\n\r\n"
	completedData = `data: {"type":"response.completed","response":{"model":"served","service_tier":"default","error":null,"usage":{"input_tokens":41,` +
		`"output_tokens":23,"input_tokens_details":{"cached_tokens":13,"cache_write_tokens":17},"output_tokens_details":{"reasoning_tokens":9}}}}` + "\n\n"
)

func asCodex(s *setUp) { s.Provider = provider.Codex }

func TestCodexGetsItsOwnEndpointWithABearerKey(t *testing.T) {
	seen := make(chan *http.Request, 1)
	b := newBed(t, serve(t, func(_ http.ResponseWriter, r *http.Request) { seen <- r }).URL+"/team/v1/", asCodex)
	request := b.post(responsesPath, "{}")
	for _, name := range []string{"Cookie", "Openai-Organization", "Openai-Project", "Anthropic-Beta", "Thread-Id", "X-Openai-Internal-Codex-Responses-Lite"} {
		request.Header.Set(name, "from the run")
	}
	require.Equal(t, http.StatusOK, b.do(request).status)
	got := <-seen
	assert.Equal(t, "/team/v1/responses", got.RequestURI)
	assert.Equal(t, http.Header{
		"Authorization": {"Bearer " + realKey}, "Thread-Id": {"from the run"}, "X-Openai-Internal-Codex-Responses-Lite": {"from the run"},
		"Accept-Encoding": {"identity"}, "User-Agent": {"Go-http-client/1.1"}, "Content-Length": {"2"},
	}, got.Header)
	assert.EqualValues(t, 1, b.requests.Load())
}

func TestAProviderIsKeptFromEveryOtherEndpoint(t *testing.T) {
	assert.Equal(t, http.StatusNotFound, newBed(t, unreached(t).URL).raw("POST "+responsesPath).status)
	b := newBed(t, unreached(t).URL, asCodex)
	for _, line := range []string{"POST " + messagesPath, "POST " + countTokensPath, "GET " + responsesPath, "GET /v1/models", "POST /v1/responses/resp_1/cancel"} {
		got := b.raw(line)
		assert.Equal(t, http.StatusNotFound, got.status, line)
		assert.JSONEq(t, `{"error":{"type":"not_found_error","code":"not_found_error","param":null,"message":"the gateway forwards only POST /v1/responses"}}`, got.body)
	}
}

func TestAVendorIsNeverSentTheOthersKey(t *testing.T) {
	for _, c := range []struct {
		provider  provider.Name
		host, key string
		withheld  bool
	}{
		{provider.Codex, "api.openai.com", "sk-ant-made-up", true},
		{provider.Codex, "api.openai.com", "sk-proj-made-up", false},
		{provider.Codex, "proxy.test", "sk-ant-made-up", false},
		{provider.Claude, "api.anthropic.com:443", "sk-proj-made-up", true},
		{provider.Claude, "api.anthropic.com", "sk-ant-made-up", false},
	} {
		_, fault := upstreamOf(&agent.Agent{Provider: c.provider, BaseURL: &url.URL{Host: c.host}, Key: agent.VariableSecret("KEY", c.key)})
		assert.Equal(t, c.withheld, fault != nil, c)
	}
}

func TestAResponseIsReadWhereverChunksAreCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		middle := strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{keepAliveData, deltaData})).Draw(t, "events"), "")
		r, output := reading{dialect: &responsesAPI, streamed: true}, false
		for rest := createdData + middle + completedData; rest != ""; {
			cut := rapid.IntRange(1, len(rest)).Draw(t, "cut")
			output = r.feed([]byte(rest[:cut])) || output
			rest = rest[cut:]
		}
		assert.Equal(t, strings.Contains(middle, deltaData), output)
		assert.True(t, r.ended)
		want := Usage{Model: "served", Tokens: Tokens{Input: 11, Output: 23, CacheRead: 13, CacheWrite5m: 17}}
		assert.Equal(t, Outcome{Accepted: true, Usage: want}, r.outcome(upstream{}, new(sentBody)))
	})
}

func TestEachEndingOfAResponseIsSettled(t *testing.T) {
	counted := Tokens{Input: 11, Output: 23, CacheRead: 13, CacheWrite5m: 17}
	failed := func(class FaultClass, message string) Outcome {
		return Outcome{Usage: Usage{Model: "served", Estimated: true}, Fault: &Fault{Class: class, Status: http.StatusOK, Message: message}}
	}
	for ending, want := range map[string]Outcome{
		strings.Replace(completedData, "completed", "incomplete", 1): {Accepted: true, Usage: Usage{Model: "served", Tokens: counted}},
		strings.Replace(completedData, "default", "priority", 1):     {Accepted: true, Usage: Usage{Model: "served:fast", Tokens: counted}},
		deltaData: {Accepted: true, Usage: Usage{Model: "served", Estimated: true, Tokens: Tokens{Input: 100, Output: 2}}},
		`data: {"type":"response.failed","response":{"error":{"code":"insufficient_quota","message":"spent"}}}` + "\n": failed(Billing, "spent"),
		`data: {"type":"error","code":"cyber_policy","message":"no"}` + "\n":                                           failed(Rejected, "no"),
		`data: {"type":"error","code":"image_too_large","message":"big"}` + "\n":                                       failed(Rejected, "big"),
		`data: {"type":"response.failed"}` + "\n":                                                                      failed(Unavailable, "the response failed"),
		`data: {"type":"error","code":"rate_limit_exceeded","message":"slow"}` + "\n":                                  failed(RateLimited, "slow"),
		`data: {"type":"error","error":{"code":500,"message":"broken"}}` + "\n":                                        failed(Unavailable, "broken"),
	} {
		b := newBed(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			w.Header().Set("Content-Type", "text/event-stream")
			_, _ = io.WriteString(w, createdData+ending)
		}).URL, asCodex)
		b.do(b.post(responsesPath, strings.Repeat(" ", 400)))
		b.gate.Close()
		assert.Equal(t, want, b.outcome(), ending)
		assert.Equal(t, ending == deltaData, b.outputs.Load() > 0, ending)
	}
}

func TestOpenAIsFaultsAreClassifiedAlikeForRequestsAndProbes(t *testing.T) {
	for _, c := range []struct {
		status int
		code   string
		want   FaultClass
	}{
		{401, "invalid_api_key", KeyRefused},
		{403, "model_not_found", Rejected},
		{403, "misalignment_policy_violation", Rejected},
		{403, "inference_hook_denied", Rejected},
		{400, "billing_hard_limit_reached", Billing},
		{429, "rate_limit_exceeded", RateLimited},
		{429, "insufficient_quota", Billing},
		{429, "project_spend_limit_exceeded", Billing},
		{400, "context_length_exceeded", Rejected},
		{503, "server_is_overloaded", Unavailable},
	} {
		model, err := scripted.Start(func(context.Context, *scripted.Request) scripted.Reply {
			return scripted.Fail(c.status, c.code, "for sk-proj-********WXYZ and "+scripted.Key)
		})
		require.NoError(t, err)
		t.Cleanup(model.Close)
		b := newBed(t, model.OpenAIURL(), scriptedKey, asCodex)
		assert.Contains(t, b.do(b.post(responsesPath, "{}")).body, "for [redacted] and [redacted]")
		fault := &Fault{Class: c.want, Status: c.status, Message: "for [redacted] and [redacted]"}
		assert.Equal(t, Outcome{Fault: fault}, b.outcome())
		assert.Equal(t, fault, b.gate.gateway.Probe(t.Context(), b.gate.run.Agent))
		assert.JSONEq(t, `{"model":"gpt-6-luna","input":"ping","max_output_tokens":16,"store":false}`, string(model.Requests()[1].Body))
	}
}

func TestASpentBudgetIsASpentQuotaToCodex(t *testing.T) {
	b := newBed(t, unreached(t).URL, asCodex)
	b.mu.Lock()
	b.overBudget = errors.New("the budget is spent")
	b.mu.Unlock()
	got := b.do(b.post(responsesPath, "{}"))
	assert.Equal(t, http.StatusTooManyRequests, got.status)
	assert.Contains(t, got.body, `"type":"insufficient_quota"`)
}
