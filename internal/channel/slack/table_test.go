package slack_test

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/channel/channeltest"
	"hubkeeper/internal/channel/slack/slacktest"
)

func TestAPastedTableArrivesAsRows(t *testing.T) {
	server, adapter := start(t)
	chat := server.Open(channeltest.Direct)
	const blocks = `[{"type":"rich_text","elements":[{"type":"text","text":"which?"}]},{"type":"table","rows":[
		[{"type":"rich_text","elements":[{"type":"rich_text_section","elements":[{"type":"text","text":"see ","style":{"bold":true}},
			{"type":"link","url":"https://example.org/?a&b","text":"this"},{"type":"emoji","name":"tada"},{"type":"user","user_id":"U9"}]}]},null],
		[{"type":"raw_text","text":"<@U1> &lt; a|b\nc"},{"type":"raw_number","value":12345678901234567890},{"type":"raw_number","value":0.5,"text":"50%"}]]}]`
	const rows = "which?\n\n| see this (https://example.org/?a&b):tada:@U9 |  |\n| <@U1> &lt; a\\|b c | 12345678901234567890 | 50% |"
	in := listen(t, adapter)
	for _, c := range []struct{ field, value, want string }{
		{"blocks", blocks, rows},
		{"attachments", `[{"fallback":"[no preview available]","blocks":` + blocks + `}]`, rows},
		{"blocks", `7`, "which?"},
		{"blocks", `[7,{"type":"table","rows":7}]`, "which?\n\n[a table that cannot be shown here]"},
	} {
		server.Push(chat, slacktest.Event{"text": "which?", c.field: json.RawMessage(c.value)})
		assert.Equal(t, c.want, in.take(t).Text)
	}
}

func TestAForwardedMessageBringsItsFiles(t *testing.T) {
	server, adapter := start(t)
	server.AnswerNext("download", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "pixels") })
	files := []map[string]any{{"id": "F1", "name": "shot.png", "url_private": server.URL() + "/files-pri/F1"}}
	server.Push(server.Open(channeltest.Direct), slacktest.Event{"attachments": []map[string]any{{"is_share": true, "files": files}}})
	heard := listenFrom(t, adapter, awayFor(time.Hour)).take(t)
	require.Len(t, heard.Files, 1)
	body, err := heard.Files[0].Open(t.Context())
	require.NoError(t, err)
	content, err := io.ReadAll(body)
	require.NoError(t, errors.Join(err, body.Close()))
	assert.Equal(t, "shot.png pixels", heard.Files[0].Name+" "+string(content))
}
