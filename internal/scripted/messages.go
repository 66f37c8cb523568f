package scripted

import (
	"context"
	"crypto/rand"
	"net/http"
)

const bytesPerToken = 4

// messagesAPI is Anthropic's Messages API, which Claude Code speaks.
var messagesAPI = api{
	newCall:       func() modelCall { return new(messagesCall) },
	sessionHeader: "X-Claude-Code-Session-Id",
	wrongKey:      Fail(http.StatusUnauthorized, "authentication_error", "invalid x-api-key"),
	errorBody: func(r Reply) object {
		cause := object{"type": r.ErrorType, "message": r.ErrorMessage}
		if r.ErrorDetail != "" {
			cause["details"] = object{"error_code": r.ErrorDetail}
		}
		return object{"type": "error", "error": cause}
	},
}

func serveTokenCount(w http.ResponseWriter, r *http.Request) {
	body, err := readBody(r)
	switch {
	case err != nil:
		messagesAPI.writeError(w, badRequest(err))
	case keyOf(r) != Key:
		messagesAPI.writeError(w, messagesAPI.wrongKey)
	default:
		writeJSON(w, http.StatusOK, object{"input_tokens": len(body) / bytesPerToken})
	}
}

func (r Reply) stopReason() string {
	switch {
	case r.Declined:
		return "refusal"
	case r.Tool != "":
		return "tool_use"
	}
	return "end_turn"
}

func (r Reply) toolUse(input object) object {
	return object{"type": "tool_use", "id": "toolu_" + rand.Text(), "name": r.Tool, "input": input}
}

func (r Reply) message(model string, content []object, stopReason any) object {
	return object{
		"id": "msg_" + rand.Text(), "type": "message", "role": "assistant", "model": model,
		"content": content, "stop_reason": stopReason, "stop_sequence": nil, "usage": r.usage(),
	}
}

func (c *messagesCall) whole(r Reply) object {
	var content []object
	if r.hasText() {
		content = append(content, object{"type": "text", "text": r.text()})
	}
	if r.Tool != "" {
		content = append(content, r.toolUse(r.Input))
	}
	return r.message(c.Model, content, r.stopReason())
}

func (c *messagesCall) stream(ctx context.Context, events eventStream, r Reply) {
	send := events.send
	send("message_start", object{"message": r.message(c.Model, nil, nil)})
	toolIndex := 0
	if r.hasText() {
		send("content_block_start", object{"index": 0, "content_block": object{"type": "text", "text": ""}})
		events.say(ctx, r, func(text any) {
			send("content_block_delta", object{"index": 0, "delta": object{"type": "text_delta", "text": text}})
		})
		toolIndex++
	}
	events.stallIfAsked(ctx, r)
	if r.hasText() {
		send("content_block_stop", object{"index": 0})
	}
	if r.Tool != "" {
		send("content_block_start", object{"index": toolIndex, "content_block": r.toolUse(nil)})
		send("content_block_delta", object{"index": toolIndex, "delta": object{"type": "input_json_delta", "partial_json": string(encode(r.Input))}})
		send("content_block_stop", object{"index": toolIndex})
	}
	send("message_delta", object{"delta": object{"stop_reason": r.stopReason(), "stop_sequence": nil}, "usage": r.usage()})
	send("message_stop", object{})
}
