package telegram_test

import (
	"encoding/json"
	"errors"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/channel/channeltest"
	"hubkeeper/internal/channel/telegram/telegramtest"
)

func TestARichMessageKeepsItsWords(t *testing.T) {
	server, adapter := start(t)
	const handle = "@" + telegramtest.Username
	paragraph := func(text string) string { return `{"type":"paragraph","text":` + text + `}` }
	cases := []struct {
		blocks, text string
		addresses    bool
	}{
		{`{"type":"heading","size":1,"text":"Do these"},{"type":"list","items":[{"label":"1.","blocks":[` + paragraph(`"one"`) +
			`,{"type":"list","items":[{"has_checkbox":true,"is_checked":true,"blocks":[` + paragraph(`"inner"`) + `]}]}]},` +
			`{"label":"2.","has_checkbox":true,"blocks":[` + paragraph(`"two"`) + `]}]}`, "Do these\n1. one\n  - [x] inner\n2. [ ] two", false},
		{`{"type":"table","caption":"Costs","cells":[[{"text":"a"},{},{"text":{"type":"bold","text":"c|d"}}],[{"text":"1\n2"}]]}`,
			"| a |  | c\\|d |\n| 1 2 |\nCosts", false},
		{paragraph(`[{"type":"mention","text":"` + handle + `","username":"` + handle[1:] + `"}," look"]`), "look", true},
		{paragraph(`[{"type":"text_mention","text":"Hub","user":{"id":7000000001}}]`), "[a mention, with no text]", true},
		{paragraph(`[{"type":"bot_command","text":"/ask` + handle + `"}," why"]`), "/ask why", true},
		{paragraph(`[{"type":"mention","text":"@other","username":"other"}," ",{"type":"code","text":"` + handle + `"}]`), "@other " + handle, false},
		{paragraph(`[{"type":"url","text":["a ",{"type":"italic","text":"b"}],"url":"https://example.org"},{"type":"custom_emoji","alternative_text":"👍"},` +
			`{"type":"mathematical_expression","expression":"x^2"}]`), "a b (https://example.org)👍x^2", false},
		{`{"type":"pre","language":"go","text":"a\n b"},{"type":"divider"},{"type":"details","summary":"More","blocks":[` +
			`{"type":"blockquote","credit":"Who","blocks":[` + paragraph(`"said"`) + `]}]}`, "```go\na\n b\n```\n---\nMore\n> said\nWho", false},
		{`{"type":"yet_to_come","items":7},` + paragraph(`"kept"`), "[a part that cannot be shown here]\nkept", false},
		{``, "[a part that cannot be shown here]", false},
	}
	group := server.Open(channeltest.Group)
	for _, c := range cases {
		server.Offer(group, object{"rich_message": json.RawMessage(`{"blocks":[` + c.blocks + `]}`)})
	}
	heard := hearAll(t, server, adapter)
	require.Len(t, heard, len(cases))
	for i, c := range cases {
		assert.Equal(t, c.text, heard[i].Text)
		assert.Equal(t, c.addresses, heard[i].Addresses, c.text)
	}
}

func TestARichMessageKeepsItsFiles(t *testing.T) {
	server, adapter := start(t)
	media := server.File("", []byte("media"))
	id := server.Offer(server.Open(channeltest.Direct), object{"rich_message": object{"blocks": []object{
		{"type": "collage", "caption": object{"text": "Both", "credit": "Who"}, "blocks": []object{
			{"type": "photo", "photo": []object{media}}, {"type": "photo", "photo": []object{media}},
		}},
		{"type": "voice_note", "voice_note": media},
	}}})
	heard := hearAll(t, server, adapter)
	require.Len(t, heard, 1)
	names := []string{"photo-" + id + "-1.jpg", "photo-" + id + "-2.jpg", "voice-" + id + "-3.ogg"}
	assert.Equal(t, "[file "+names[0]+"]\n[file "+names[1]+"]\nBoth\nWho\n[file "+names[2]+"]", heard[0].Text)
	require.Len(t, heard[0].Files, len(names))
	for i, file := range heard[0].Files {
		body, err := file.Open(t.Context())
		require.NoError(t, err)
		content, err := io.ReadAll(body)
		require.NoError(t, errors.Join(err, body.Close()))
		assert.Equal(t, names[i]+" media", file.Name+" "+string(content))
	}
}
