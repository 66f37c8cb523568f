package e2e

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/channel/webhook/webhooktest"
	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/sample"
)

func TestEveryOperationAnswersAsTheOpenAPIFileSays(t *testing.T) {
	t.Parallel()
	doc, err := openapi3.NewLoader().LoadFromFile("../../docs/openapi.json")
	require.NoError(t, err)
	for _, schema := range doc.Components.Schemas {
		schema.Value.WithoutAdditionalProperties() // Callers must allow more fields, but the file must know all of today's.
	}
	h := hubtest.Start(t, usesMemory, "HUBKEEPER_WEBHOOK_INBOUND_SECRET="+webhooktest.InboundSecret)
	transcript, _ := hubtest.Sample(t, sample.Spec{Bytes: 10 << 10, Started: time.Now().Add(-time.Hour)})
	hello := h.Ask("ops", "hello")
	require.NoError(t, os.WriteFile(filepath.Join(h.Show("ops").Workspace, "a.txt"), []byte("a"), 0o644))
	sent := h.Ask("ops", `use send_file {"path":"a.txt"}`)
	require.Len(t, sent.Posts, 1)
	h.OK("schedule", "add", "nightly", "ops", "0 3 * * *", "hello")
	inPath := strings.NewReplacer("{name}", "ops", "{generation}", "1", "{agent}", "default", "{schedule}", "nightly", "{label}", "door",
		"posts/{id}", "posts/"+sent.Posts[0].ID, "{id}", hello.ID, "{sender}", "slack:U1", "{host}", h.Show("ops").Host)
	h.OK("rotate", "ops")
	h.Apply("agents: {spare: {}}")
	queries := map[string]string{"search": "?q=hello", "postMessage": "?wait=60s", "removeRoute": "?place=slack"}
	bodies := map[string]string{
		"postMessage": `{"text":"hi"}`, "postWebhook": "hi", "renameConversation": `{"title":"T"}`, "import": string(transcript),
		"applyAgents": `{"yaml":"agents: {web: {model: m}}"}`, "fork": `{"name":"copy"}`, "prune": `{"older_than_days":1e-9,"dry_run":true}`,
		"assignAll": `{"agent":"spare"}`, "setPin": `{"label":"door","text":"4711"}`, "addSchedule": `{"name":"noon","conversation":"ops","spec":"0 12 * * *","text":"hi"}`,
		"retryOutbox": `{}`, "dropOutbox": `{"only":"dead"}`,
		"setRoute": `{"place":"slack","each":"thread"}`, "setDefaultDestination": `{"destination":"slack:C1"}`,
	}
	caller := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	check := func(method, path string, op *openapi3.Operation) {
		request, err := http.NewRequestWithContext(t.Context(), method,
			"http://"+h.Env["HUBKEEPER_LISTEN"]+inPath.Replace(path)+queries[op.OperationID], strings.NewReader(bodies[op.OperationID]))
		require.NoError(t, err)
		if op.Security == nil {
			request.Header.Set("Authorization", "Bearer "+hubtest.Token)
		} else if op.OperationID == "postWebhook" {
			request.Header = webhooktest.Sign(t, "a", time.Now(), bodies[op.OperationID])
		}
		response, err := caller.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		var body []byte
		if response.Header.Get("Content-Type") != "text/event-stream" { // That one never ends.
			body, err = io.ReadAll(response.Body)
			require.NoError(t, err)
		}
		require.Equal(t, http.StatusOK, response.StatusCode, "%s: %s", op.OperationID, body)
		described := op.Responses.Status(http.StatusOK).Value.Content.Get(response.Header.Get("Content-Type"))
		require.NotNil(t, described, op.OperationID)
		var value any = string(body)
		if response.Header.Get("Content-Type") == "application/json" {
			value = nil
			require.NoError(t, json.Unmarshal(body, &value))
		}
		assert.NoError(t, described.Schema.Value.VisitJSON(value), op.OperationID)
	}
	// The shell's own tests upgrade a connection.
	for _, method := range []string{"GET", "PATCH", "PUT", "POST", "DELETE"} {
		for _, path := range doc.Paths.InMatchingOrder() {
			if op := doc.Paths.Value(path).GetOperation(method); op != nil && op.Responses.Status(http.StatusSwitchingProtocols) == nil {
				if op.OperationID == "removeConversation" {
					defer check(method, path, op) // The others need the conversation.
					continue
				}
				check(method, path, op)
				if op.OperationID == "keepWarm" {
					h.OK("warm", "ops", "--off")
				}
				if op.OperationID == "pause" || op.OperationID == "pauseAll" || strings.HasPrefix(op.OperationID, "drain") {
					h.OK("resume")
					h.OK("resume", "ops")
				}
			}
		}
	}
}
