package e2e

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/scripted"
)

// rawAPICall decodes into no type of ours, so that a renamed field is noticed.
func rawAPICall(t *testing.T, hub *hubtest.Hub, method, path, body string) (decoded map[string]any) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, "http://"+hub.Env["HUBKEEPER_LISTEN"]+path, strings.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+hubtest.Token)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	require.NoError(t, json.UnmarshalRead(response.Body, &decoded))
	require.Equal(t, http.StatusOK, response.StatusCode, decoded)
	return decoded
}

func TestTheAPIKeepsItsFixedShapes(t *testing.T) {
	t.Parallel()
	hub := hubtest.Start(t, func(context.Context, *scripted.Request) scripted.Reply {
		return scripted.Reply{RawText: `"a\u0000b\ud83dc"`}
	}, "HUBKEEPER_HOST_ID=here")
	const ops = "/v1/conversations/ops"

	posted := rawAPICall(t, hub, "POST", ops+"/messages?wait=90s", `{"text":"x\u0000y\ud83dz"}`)
	assert.Subset(t, posted, map[string]any{"status": "answered", "reply": "a\uFFFDb\uFFFDc", "error": "", "notice": ""})
	assert.Equal(t, "x\uFFFDy\uFFFDz", hub.Model.Requests()[0].Prompt)
	assert.Equal(t, posted, rawAPICall(t, hub, "GET", "/v1/messages/"+posted["id"].(string)+"?wait=90s", ""))

	before := rawAPICall(t, hub, "PATCH", ops, `{"title":"Ops","tag":"prod"}`)
	assert.Subset(t, before, map[string]any{"name": "ops", "state": "idle", "host": "here", "title": "Ops", "tag": "prod", "archives": []any{}})

	rawAPICall(t, hub, "POST", ops+"/rotate", "")
	after := rawAPICall(t, hub, "GET", ops, "")
	session, archive := after["session"].(map[string]any), after["archives"].([]any)[0].(map[string]any)
	assert.Equal(t, "asleep", after["state"])
	assert.Equal(t, 2.0, session["generation"])
	assert.Positive(t, session["bytes"])
	assert.FileExists(t, session["transcript"].(string))
	assert.Contains(t, session["transcript"], session["id"])
	assert.Subset(t, archive, map[string]any{"session_id": before["session"].(map[string]any)["id"], "generation": 1.0, "reason": "manual"})
	assert.FileExists(t, archive["markdown"].(string))
}
