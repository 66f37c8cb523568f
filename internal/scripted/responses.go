package scripted

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
)

// responsesAPI is OpenAI's Responses API, which Codex speaks.
var responsesAPI = api{
	newCall:       func() modelCall { return new(responsesCall) },
	sessionHeader: "Thread-Id",
	wrongKey:      Fail(http.StatusUnauthorized, "invalid_api_key", "Incorrect API key provided"),
	errorBody:     func(r Reply) object { return object{"error": r.responsesError()} },
	failsInStream: true,
}

func (r Reply) responsesError() object {
	return object{"type": r.ErrorType, "code": r.ErrorType, "message": r.ErrorMessage}
}

func (r Reply) messageItem(id string, content ...object) object {
	phase := "final_answer"
	if r.Partial {
		phase = "partial_answer"
	} else if r.Tool != "" {
		phase = "commentary"
	}
	return object{"type": "message", "id": id, "role": "assistant", "phase": phase, "content": content}
}

func outputText(text any) object { return object{"type": "output_text", "text": text} }

// ended is the response as its last event has it.
func (c *responsesCall) ended(r Reply, id string, output []object) object {
	if r.Status != 0 {
		return object{"id": id, "model": c.Model, "status": "failed", "error": r.responsesError(), "usage": nil}
	}
	usage := r.usage()
	input := usage.InputTokens + usage.CacheReadTokens + usage.CacheWriteTokens
	response := object{"id": id, "model": c.Model, "status": "completed", "error": nil, "output": output, "usage": object{
		"input_tokens": input, "output_tokens": usage.OutputTokens, "total_tokens": input + usage.OutputTokens,
		"input_tokens_details": object{"cached_tokens": usage.CacheReadTokens, "cache_write_tokens": usage.CacheWriteTokens},
	}}
	if r.Declined {
		response["status"], response["incomplete_details"] = "incomplete", object{"reason": "content_filter"}
	}
	return response
}

func (c *responsesCall) whole(r Reply) object {
	var output []object
	if r.hasText() {
		output = append(output, r.messageItem("msg_"+rand.Text(), outputText(r.text())))
	}
	if r.Tool != "" {
		output = append(output, r.toolItem())
	}
	return c.ended(r, "resp_"+rand.Text(), output)
}

func (c *responsesCall) stream(ctx context.Context, events eventStream, r Reply) {
	id, messageID := "resp_"+rand.Text(), "msg_"+rand.Text()
	events.send("response.created", object{"response": object{"id": id, "model": c.Model, "status": "in_progress", "usage": nil}})
	if r.Status != 0 {
		events.send("response.failed", object{"response": c.ended(r, id, nil)})
		return
	}
	var output []object
	sendItem := func(stage string, item object) {
		events.send("response.output_item."+stage, object{"output_index": len(output), "item": item})
	}
	if r.hasText() {
		sendItem("added", r.messageItem(messageID))
		r.Text += events.say(ctx, r, func(text any) {
			events.send("response.output_text.delta", object{"item_id": messageID, "output_index": 0, "content_index": 0, "delta": text})
		})
	}
	events.stallIfAsked(ctx, r)
	if r.hasText() {
		item := r.messageItem(messageID, outputText(r.text()))
		sendItem("done", item)
		output = append(output, item)
	}
	if r.Tool != "" {
		item := r.toolItem()
		sendItem("added", item)
		sendItem("done", item)
		output = append(output, item)
	}
	response := c.ended(r, id, output)
	events.send(fmt.Sprint("response.", response["status"]), object{"response": response})
}
