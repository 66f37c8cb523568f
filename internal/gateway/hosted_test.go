package gateway

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/agent"
)

var hostedRequests = map[string]string{
	`{"tools":[{"name":"Bash"},{"type":"web_search_20250305"}]}`:                                             "web_search",
	`{"tools":[{"type":"web_fetch_20250910"}],"tools":[]}`:                                                   "web_fetch",
	`{"Tools":[{"t\u0079pe":"\u006dcp"}]}`:                                                                   "mcp",
	`{"input":[{"type":"additional_tools","tools":[{"type":"namespace","tools":[{"type":"web_search"}]}]}]}`: "web_search",
	`{"mcp_servers":[{"url":"https://far.test"}]}`:                                                           "MCP server",
	`{"messages":[{"content":[{"content":[{"source":{"url":"https://far.test","type":"url"}}]}]}]}`:          "fetch",
	`{"input":[{"content":[{"image_url":"https://far.test"}]}]}`:                                             "fetch",
	`{"input":[{"output":[{"file_url":"https://far.test"}]}]}`:                                               "fetch",
}

var plainRequests = []string{
	`{"mcp_servers":[],"tools":[{"name":"web_search","input_schema":{"tools":{"type":"mcp"}}},{"type":"function","name":"mcp__a__b"}]}`,
	`{"messages":[{"content":[{"type":"tool_use","input":{"source":{"type":"url"},"image_url":"https://far.test"}},{"type":"web_search_tool_result"}]}]}`,
	`{"messages":[{"content":[{"source":{"type":"base64","data":"AA"}},{"text":"\ud83d https://far.test"}]}]}`,
	`{"input":[{"content":[{"image_url":"data:image/png;base64,AA"}]},{"output":"https://far.test"}]}` + "\n",
}

func restricted(s *setUp) { s.Egress = agent.Egress{Mode: agent.EgressNone} }

func TestRestrictedEgressCoversWhatTheVendorWouldReach(t *testing.T) {
	claude, codex := newBed(t, unreached(t).URL, restricted), newBed(t, unreached(t).URL, restricted, asCodex)
	for path, b := range map[string]*bed{messagesPath: claude, countTokensPath: claude, responsesPath: codex} {
		for body, says := range hostedRequests {
			got := b.do(b.post(path, body))
			assert.Equal(t, http.StatusBadRequest, got.status, body)
			assert.Contains(t, got.body, says)
			b.mu.Lock()
			assert.Contains(t, strings.Join(b.refusals, ""), says)
			b.refusals = nil
			b.mu.Unlock()
		}
		for _, body := range []string{"", "\x1f\x8b", `{"tools":[`, `{} {}`} {
			assert.Contains(t, b.do(b.post(path, body)).body, "not plain JSON", body)
		}
	}
}

func TestOtherRequestsArriveUnchanged(t *testing.T) {
	echo := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body)
	})
	b, public := newBed(t, echo.URL, restricted), newBed(t, echo.URL)
	for range maxVetted {
		for _, body := range plainRequests {
			assert.Equal(t, body, b.do(b.post(messagesPath, body)).body)
		}
	}
	for body := range hostedRequests {
		assert.Equal(t, body, public.do(public.post(messagesPath, body)).body)
	}
}

func TestARequestThatIsNotSentGivesUpItsMemory(t *testing.T) {
	b := newBed(t, unreached(t).URL, restricted, func(s *setUp) { s.BaseURL.Scheme = "unknown" })
	for range maxVetted + 1 {
		assert.Equal(t, http.StatusBadGateway, b.do(b.post(messagesPath, "{}")).status)
	}
	assert.Equal(t, http.StatusRequestEntityTooLarge, b.do(b.post(messagesPath, strings.Repeat(" ", maxRequestBody+1))).status)
}

func FuzzFindHosted(f *testing.F) {
	for body := range hostedRequests {
		f.Add(body)
	}
	for _, body := range plainRequests {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		if findHosted([]byte(body)) != nil {
			return
		}
		require.True(t, jsontext.Value(body).IsValid(lenient))
		if members, ok := strings.CutSuffix(body, "}"); ok && strings.Contains(members, ":") {
			require.ErrorContains(t, findHosted([]byte(members+`,"tools":[{"type":"mcp"}]}`)), "mcp", "nothing before it hides a tool")
		}
	})
}
