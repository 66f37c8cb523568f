package codex

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"hubkeeper/provider/internal/wire"
)

type liveToolCall struct {
	Tool      string         `json:"tool"`
	Arguments jsontext.Value `json:"arguments"`
}

// serve answers a request from the CLI, which would wait for ever. We offer tools, but no dialogs. It does not wait for a tool.
func (s *liveSession) serve(ctx context.Context, request rpcMessage) {
	if request.Method != "item/tool/call" || s.options.Tools == nil {
		s.client.respond(request.ID, "error", rpcObject{"code": wire.MethodNotFound, "message": wire.Unattended})
		return
	}
	id, call := request.ID, rpcDecode[liveToolCall](request.Params)
	answer := func(text string, err error) {
		if err != nil {
			text = "Error: " + err.Error() // The model gets the text alone.
		}
		s.client.respond(id, "result", rpcObject{"success": err == nil, "contentItems": []rpcObject{{"type": "inputText", "text": text}}})
	}
	s.calls.Start(ctx, call.Tool, call.Arguments, answer)
}
