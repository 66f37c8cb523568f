package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"hubkeeper/internal/scripted"
)

const (
	startEvent = "event: message_start\r\ndata: " + `{"message":{"model":"served","usage":{"input_tokens":11,"output_tokens":1,` +
		`"cache_read_input_tokens":13,"cache_creation_input_tokens":36,"cache_creation":{"ephemeral_1h_input_tokens":19}}}}` + "\r\n\r\n"
	textEvent = "event: content_block_delta\ndata: " + `{"delta":{"text":"\"output_tokens\":0 and so on."}}` + "\n\n"
	endEvents = "event: message_delta\ndata: " + `{"usage":{"output_tokens":23,"input_tokens":null}}` + "\n\nevent: message_stop\ndata: {}\n\n"
)

var streamedTokens = Tokens{Input: 11, Output: 23, CacheRead: 13, CacheWrite5m: 17, CacheWrite1h: 19}

// outcome is that of the only request so far.
func (b *bed) outcome() Outcome {
	b.t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	require.Len(b.t, b.outcomes, 1)
	return b.outcomes[0]
}

func TestUsageIsReadWhereverChunksAreCut(t *testing.T) {
	const plain = `{"model":"served","content":[{"text":"}"}],"usage":{"input_tokens":11,"output_tokens":23,"cache_read_input_tokens":13,` +
		`"cache_creation_input_tokens":36,"cache_creation":{"ephemeral_5m_input_tokens":17,"ephemeral_1h_input_tokens":19}}}` + "\n"
	rapid.Check(t, func(t *rapid.T) {
		r, rest := reading{dialect: &messagesAPI, streamed: rapid.Bool().Draw(t, "streamed")}, plain
		if r.streamed {
			rest = startEvent + pingEvent + textEvent + endEvents
		}
		for rest != "" {
			cut := rapid.IntRange(1, len(rest)).Draw(t, "cut")
			r.feed([]byte(rest[:cut]))
			rest = rest[cut:]
		}
		assert.True(t, r.ended)
		assert.Equal(t, Outcome{Accepted: true, Usage: Usage{Model: "served", Tokens: streamedTokens}}, r.outcome(upstream{}, new(sentBody)))
	})
}

func TestUsageIsSettledBeforeTheRunSeesTheEnd(t *testing.T) {
	const cutShort = 28 * 10 / bytesPerToken
	cut := Usage{Model: "served", Tokens: streamedTokens, Estimated: true}
	cut.Output = cutShort
	for name, c := range map[string]struct {
		stream string
		hangUp bool
		want   Outcome
	}{
		"whole": {stream: startEvent + endEvents, want: Outcome{Accepted: true, Usage: Usage{Model: "served", Tokens: streamedTokens}}},
		"fast mode": {
			stream: strings.Replace(startEvent, `"usage":{`, `"usage":{"speed":"fast",`, 1) + endEvents,
			want:   Outcome{Accepted: true, Usage: Usage{Model: "served:fast", Tokens: streamedTokens}},
		},
		"the run hangs up": {stream: startEvent + strings.Repeat(textEvent, 10), hangUp: true, want: Outcome{Accepted: true, Usage: cut}},
		"the API fails midway": {
			stream: startEvent + strings.Repeat(textEvent, 10) + "event: error\ndata: " + `{"error":{"type":"overloaded_error","message":"busy"}}` + "\n\n",
			want:   Outcome{Usage: cut, Fault: &Fault{Class: Unavailable, Status: http.StatusOK, Message: "busy"}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
				assert.Equal(t, "identity", r.Header.Get("Accept-Encoding"))
				_, _ = io.Copy(io.Discard, r.Body)
				w.Header().Set("Content-Type", "text/event-stream")
				_, _ = io.WriteString(w, c.stream)
				assert.NoError(t, http.NewResponseController(w).Flush())
				<-r.Context().Done()
			}).URL)
			request := b.post(messagesPath, `{"model":"asked"}`)
			request.Header.Set("Accept-Encoding", "gzip, br")
			response, err := b.client.Do(request)
			require.NoError(t, err)
			_, err = io.ReadFull(response.Body, make([]byte, len(c.stream)))
			require.NoError(t, err)
			if !c.hangUp {
				assert.Equal(t, c.want, b.outcome())
			}
			require.NoError(t, response.Body.Close())
			b.gate.Close()
			assert.Equal(t, c.want, b.outcome())
		})
	}
}

func TestUsageThatIsNeverToldIsEstimated(t *testing.T) {
	body := fmt.Sprintf("%-4000s", `{"model": "asked"}`)
	t.Run("the run hangs up before any response", func(t *testing.T) {
		ctx, hangUp := context.WithCancel(t.Context())
		b := newBed(t, serve(t, func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			hangUp()
			<-r.Context().Done()
		}).URL)
		_, err := b.client.Do(b.post(messagesPath, body).WithContext(ctx)) //nolint:bodyclose // There is no response.
		require.ErrorIs(t, err, context.Canceled)
		b.gate.Close()
		assert.Equal(t, Usage{Model: "asked", Estimated: true, Tokens: Tokens{Input: 1000}}, b.outcome().Usage)
	})
	t.Run("the response cannot be read", func(t *testing.T) {
		b := newBed(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			_, _ = io.WriteString(w, strings.Repeat("?", 400))
		}).URL)
		b.do(b.post(messagesPath, body))
		b.gate.Close()
		assert.Equal(t, Usage{Model: "asked", Estimated: true, Tokens: Tokens{Input: 1000, Output: 100}}, b.outcome().Usage)
	})
}

func TestARefusedCompletionNeverLeaves(t *testing.T) {
	b := newBed(t, unreached(t).URL)
	b.mu.Lock()
	b.overBudget = errors.New("the budget is spent")
	b.mu.Unlock()
	got := b.do(b.post(messagesPath, strings.Repeat("history ", 1<<18)))
	assert.Equal(t, http.StatusPaymentRequired, got.status)
	assert.Contains(t, got.body, "the budget is spent")
	assert.EqualValues(t, 1, b.requests.Load(), "or the session would be suspected of not resuming")
}

func TestRequestsAndProbesClassifyFaultsAlike(t *testing.T) {
	for _, c := range []struct {
		status  int
		message string
		want    FaultClass
	}{
		{401, "invalid x-api-key " + scripted.Key, KeyRefused},
		{403, "", KeyRefused},
		{400, "This organization has been disabled.", KeyRefused},
		{402, "pay", Billing},
		{400, "Your credit balance is too low to access the Anthropic API.", Billing},
		{400, "You have reached your specified API usage limits.", Billing},
		{400, "You have reached your specified workspace API usage limits.", Billing},
		{400, "tools.0.name: billing quota, credit balance: not permitted", Rejected},
		{400, "Billing hard limit has been reached", Billing},
		{400, "Budget has been exceeded! Current cost: 11", Billing},
		{400, "Unexpected value: Your credit balance is too low", Rejected},
		{404, "model: opus", Rejected},
		{413, "Request exceeds the maximum size", Rejected},
		{429, "You have exceeded your per-minute quota", RateLimited},
		{529, "Overloaded", Unavailable},
	} {
		model, err := scripted.Start(func(context.Context, *scripted.Request) scripted.Reply {
			return scripted.Fail(c.status, "error", c.message)
		})
		require.NoError(t, err)
		t.Cleanup(model.Close)
		b := newBed(t, model.URL(), scriptedKey)
		got := b.do(b.post(messagesPath, "{}"))
		fault := b.outcome().Fault
		assert.Equal(t, c.want, fault.Class, c.message)
		assert.Zero(t, b.outcome().Usage)
		assert.NotContains(t, fault.Error(), scripted.Key)
		assert.Equal(t, c.want.OfAccount(), got.header.Get(shouldRetry) == "false")
		assert.Equal(t, fault, b.gate.gateway.Probe(t.Context(), b.gate.run.Agent))
	}
}

func TestAMonthlyCapIsNoRateLimit(t *testing.T) {
	for details, want := range map[string]FaultClass{
		`{"error_code":"enforced_spend_limit_reached"}`: Billing, `{"error_code":"other"}`: RateLimited, `"a proxy's words"`: RateLimited,
	} {
		b := newBed(t, serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusTooManyRequests)
			_, _ = io.WriteString(w, `{"type":"error","error":{"details":`+details+`,"type":"rate_limit_error","message":"no more"}}`)
		}).URL)
		got := b.do(b.post(messagesPath, "{}"))
		fault := &Fault{Class: want, Status: http.StatusTooManyRequests, Message: "no more"}
		assert.Equal(t, fault, b.outcome().Fault, details)
		assert.Equal(t, want == Billing, got.header.Get(shouldRetry) == "false", details)
		assert.Equal(t, fault, b.gate.gateway.Probe(t.Context(), b.gate.run.Agent), details)
	}
}

func TestRetryAfterMayBeADate(t *testing.T) {
	b := newBed(t, serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat))
		w.WriteHeader(http.StatusTooManyRequests)
	}).URL)
	b.do(b.post(messagesPath, "{}"))
	assert.InDelta(t, 60, b.outcome().Fault.RetryAfter.Minutes(), 2)
}

func TestEveryIterationOfAResponseIsCountedOnce(t *testing.T) {
	const delta = "event: message_delta\ndata: " + `{"usage":{"input_tokens":400,"output_tokens":30,"iterations":[` +
		`{"type":"compaction","input_tokens":9000,"output_tokens":100},{"type":"message","input_tokens":400,"output_tokens":10},` +
		`{"type":"advisor_message","model":"wiser","input_tokens":800,"output_tokens":1600,"cache_creation_input_tokens":7,"cache_creation":null},` +
		`{"type":"message","input_tokens":1300,"cache_read_input_tokens":400,"output_tokens":20}]}}` + "\n\n"
	r := reading{dialect: &messagesAPI, streamed: true}
	r.feed([]byte(startEvent + delta + delta + endEvents))
	assert.Equal(t, Outcome{
		Accepted: true,
		Usage:    Usage{Model: "served", Tokens: Tokens{Input: 10700, Output: 130, CacheRead: 400, CacheWrite5m: 17, CacheWrite1h: 19}},
		Advisors: []Usage{{Model: "wiser", Tokens: Tokens{Input: 800, Output: 1600, CacheWrite5m: 7}}},
	}, r.outcome(upstream{}, new(sentBody)))
}

func TestProbeAsksForOneToken(t *testing.T) {
	model, err := scripted.Start(scripted.Echo)
	require.NoError(t, err)
	gate := newBed(t, model.URL(), scriptedKey, func(s *setUp) { s.Model = "chosen" }).gate
	assert.NoError(t, gate.gateway.Probe(t.Context(), gate.run.Agent))
	model.Close()
	assert.JSONEq(t, `{"model":"chosen","max_tokens":1,"messages":[{"role":"user","content":"ping"}]}`, string(model.Requests()[0].Body))
	fault, _ := errors.AsType[*Fault](gate.gateway.Probe(t.Context(), gate.run.Agent))
	assert.Equal(t, Unavailable, fault.Class)
}

func FuzzReading(f *testing.F) {
	f.Add(startEvent+textEvent+endEvents, true, uint8(7))
	f.Add(createdData+deltaData+completedData, true, uint8(0))
	f.Add(`data: {"type":"error","error":{"code":500,"details":{"error_code":"x"},"message":"a\nb"}}`+"\n", true, uint8(3))
	f.Add(`{"model":"m","usage":{"input_tokens":-1,"iterations":[{"type":"advisor_message","output_tokens":9223372036854775807},{"input_tokens":5}]}}`, false, uint8(9))
	f.Fuzz(func(t *testing.T, response string, streamed bool, chunkSize uint8) {
		for _, d := range []*dialect{&messagesAPI, &responsesAPI} {
			whole, cut := reading{dialect: d, streamed: streamed}, reading{dialect: d, streamed: streamed}
			whole.feed([]byte(response))
			for chunk := range slices.Chunk([]byte(response), int(chunkSize)+1) {
				cut.feed(chunk)
			}
			outcome := cut.outcome(upstream{dialect: d}, new(sentBody))
			if streamed {
				require.Equal(t, whole.outcome(upstream{dialect: d}, new(sentBody)), outcome)
			}
			for _, usage := range append(outcome.Advisors, outcome.Usage) {
				counts := []int64{usage.Input, usage.Output, usage.CacheRead, usage.CacheWrite5m, usage.CacheWrite1h}
				require.True(t, slices.Min(counts) >= 0 && slices.Max(counts) <= maxTokens, "%+v", usage)
			}
			require.NotContains(t, upstream{dialect: d}.refusal(http.StatusBadRequest, []byte(response)).Message, "\n")
		}
	})
}
