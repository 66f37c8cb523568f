package scripted

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

const (
	plainCall  = `{"messages":[{"role":"user","content":"hi"}]}`
	streamCall = `{"stream":true,"messages":[{"role":"user","content":"hi"}]}`
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func start(t testing.TB, script Script) *Model {
	model, err := Start(script)
	require.NoError(t, err)
	t.Cleanup(model.Close)
	return model
}

func always(reply Reply) Script { return func(context.Context, *Request) Reply { return reply } }

func send(t testing.TB, url, key, body string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("X-Api-Key", key)
	return (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Do(request)
}

func call(t testing.TB, url, key, body string) (status int, header http.Header, answer string) {
	response, err := send(t, url, key, body)
	require.NoError(t, err)
	defer response.Body.Close()
	raw, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, response.Header, string(raw)
}

func TestRequestDescribesTheNewestTurn(t *testing.T) {
	const (
		asked    = `{"role":"user","content":[{"type":"text","text":"failed"},{"type":"text","text":"go"},{"type":"text","text":"<system-reminder>x</system-reminder>\n"}]},{"role":"system","content":"note"}`
		said     = `,{"role":"assistant","content":"..."}`
		first    = `,{"role":"user","content":[{"type":"tool_result","content":"one"}]}`
		second   = `,{"role":"user","content":[{"type":"tool_result","content":[{"type":"text","text":"two"}]}]}`
		reminder = `,{"role":"user","content":"<system-reminder>a task ended</system-reminder>"}`
	)
	for messages, want := range map[string]Request{
		asked:                                  {Prompt: "go"},
		asked + said + first + said + second:   {Prompt: "go", AfterTool: true, ToolResult: "two"},
		asked + said + first + said + reminder: {},
		asked + said + first + `,{"role":"user","content":"half \ud83d"}`: {Prompt: "half \uFFFD"},
	} {
		var parsed messagesCall
		require.NoError(t, json.Unmarshal([]byte(`{"messages":[`+messages+`]}`), &parsed, lenient))
		var got Request
		parsed.describe(&got)
		assert.Equal(t, want, got, messages)
	}
}

func TestAnswers(t *testing.T) {
	for name, c := range map[string]struct {
		reply           Reply
		path, key, body string
		status          int
		want            string
	}{
		"text":         {Say("ho"), "", Key, plainCall, 200, `"content":[{"text":"ho","type":"text"}]`},
		"tool":         {Bash("ls"), "", Key, plainCall, 200, `"input":{"command":"ls"},"name":"Bash"`},
		"usage":        {Reply{Usage: Usage{InputTokens: 7}}, "", Key, streamCall, 200, `"input_tokens":7,`},
		"raw":          {Reply{RawText: `"\ud83d"`}, "", Key, plainCall, 200, `"text":"\ud83d"`},
		"raw streamed": {Reply{RawText: `"\ud83d"`}, "", Key, streamCall, 200, `"text":"\ud83d"`},
		"paced":        {Reply{Text: "one two", Pace: time.Millisecond}, "", Key, streamCall, 200, `"text":"one "`},
		"failure":      {Fail(529, "overloaded_error", "busy"), "", Key, streamCall, 529, `{"message":"busy","type":"overloaded_error"}`},
		"wrong key":    {Say("ho"), "", "other", plainCall, 401, "authentication_error"},
		"not JSON":     {Say("ho"), "", Key, "{", 400, "invalid_request_error"},
		"count":        {Say("ho"), "/count_tokens", Key, plainCall, 200, `{"input_tokens":11}`},
	} {
		status, _, answer := call(t, start(t, always(c.reply)).URL()+"/v1/messages"+c.path, c.key, c.body)
		assert.Equal(t, c.status, status, name)
		assert.Contains(t, answer, c.want, name)
	}
}

func TestRecordsRequestsAndSendsRetryAfter(t *testing.T) {
	model := start(t, always(Reply{Status: 429, RetryAfter: 1500 * time.Millisecond}))
	_, header, _ := call(t, model.URL()+"/v1/messages", Key, plainCall)
	assert.Equal(t, "2", header.Get("Retry-After"))
	assert.Equal(t, []*Request{{Prompt: "hi", Body: []byte(plainCall), Key: Key}}, model.Requests())
}

func TestCloseEndsAStalledStream(t *testing.T) {
	model := start(t, always(Reply{Text: "so far", Stall: true}))
	response, err := send(t, model.URL()+"/v1/messages", Key, streamCall)
	require.NoError(t, err)
	defer response.Body.Close()
	lines := bufio.NewScanner(response.Body)
	for !strings.Contains(lines.Text(), "so far") {
		require.True(t, lines.Scan())
	}
	model.Close()
	for lines.Scan() {
		assert.Empty(t, lines.Text())
	}
	assert.ErrorIs(t, lines.Err(), io.ErrUnexpectedEOF)
}

func BenchmarkLongHistory(b *testing.B) {
	exchange := `{"role":"user","content":"` + strings.Repeat("x", 10<<10) + `"},{"role":"assistant","content":"ok"},`
	body := `{"stream":true,"messages":[` + strings.Repeat(exchange, 100) + `{"role":"user","content":"hi"}]}`
	model := start(b, Echo)
	b.SetBytes(int64(len(body)))
	for b.Loop() {
		_, _, answer := call(b, model.URL()+"/v1/messages", Key, body)
		require.Contains(b, answer, "You said: hi")
	}
}
