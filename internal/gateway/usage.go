package gateway

import (
	"bytes"
	"cmp"
	"net/http"

	"github.com/go-json-experiment/json"
)

const (
	// maxDocument bounds what is kept of one event or one plain response.
	maxDocument = 16 << 20
	// maxTokens keeps a nonsensical count from overflowing a sum.
	maxTokens = 1_000_000_000
	// fastSuffix gives a model's fast mode, which costs more, a name of its own to price.
	fastSuffix = ":fast"
)

type wireUsage struct {
	Input      int64  `json:"input_tokens"`
	Output     int64  `json:"output_tokens"`
	CacheRead  int64  `json:"cache_read_input_tokens"`
	CacheWrite int64  `json:"cache_creation_input_tokens"`
	Speed      string `json:"speed"`
	Lifetimes  struct {
		Hour int64 `json:"ephemeral_1h_input_tokens"`
	} `json:"cache_creation"`
}

type wireMessage struct {
	Model string     `json:"model"`
	Usage *wireUsage `json:"usage"`
}

type wireEvent struct {
	Message wireMessage `json:"message"`
	Usage   *wireUsage  `json:"usage"`
	Error   apiError    `json:"error"`
	Delta   struct {
		Text     string `json:"text"`
		Thinking string `json:"thinking"`
		JSON     string `json:"partial_json"`
	} `json:"delta"`
}

// reading follows a successful response, streamed or plain, wherever its chunks are cut.
type reading struct {
	streamed bool
	// document is the unfinished line of a stream, or a plain response so far.
	document []byte
	event    string

	model       string
	usage       wireUsage
	outputBytes int64
	failure     *apiError
	// counted means that the API has given its final count, and ended that nothing more is to come.
	counted, ended bool
}

// feed reports whether chunk holds model output.
func (r *reading) feed(chunk []byte) (output bool) {
	if !r.streamed {
		return r.feedPlain(chunk)
	}
	for line := range bytes.Lines(chunk) {
		r.keep(line)
		if line[len(line)-1] != '\n' {
			break
		}
		field, value, _ := bytes.Cut(r.document, []byte(":"))
		switch value = bytes.TrimSpace(value); string(field) {
		case "event":
			r.event = string(value)
			output = output || bytes.HasPrefix(value, []byte("content_block_"))
		case "data":
			r.takeEvent(value)
		}
		r.document = r.document[:0]
	}
	return output
}

func (r *reading) keep(part []byte) {
	r.document = append(r.document, part[:min(len(part), maxDocument-len(r.document))]...)
}

func (r *reading) feedPlain(chunk []byte) (output bool) {
	r.keep(chunk)
	content := bytes.TrimSpace(chunk)
	r.outputBytes += int64(len(content))
	var message wireMessage
	if bytes.HasSuffix(content, []byte("}")) && json.Unmarshal(r.document, &message, lenient) == nil {
		r.take(message)
		r.counted, r.ended = message.Usage != nil, true
	}
	return len(content) > 0
}

func (r *reading) takeEvent(data []byte) {
	var event wireEvent
	if json.Unmarshal(data, &event, lenient) != nil {
		return
	}
	switch r.event {
	case "message_start":
		r.take(event.Message)
	case "content_block_delta":
		r.outputBytes += int64(len(event.Delta.Text) + len(event.Delta.Thinking) + len(event.Delta.JSON))
	case "message_delta":
		r.take(wireMessage{Usage: event.Usage})
		r.counted = r.counted || event.Usage != nil
	case "message_stop":
		r.ended = true
	case "error":
		r.failure, r.ended = &event.Error, true
	}
}

// take keeps the largest of each count: a stream's are cumulative, and a later event may leave some out.
func (r *reading) take(message wireMessage) {
	r.model = cmp.Or(message.Model, r.model)
	if message.Usage == nil {
		return
	}
	raise := func(count *int64, to int64) { *count = min(max(*count, to), maxTokens) }
	raise(&r.usage.Input, message.Usage.Input)
	raise(&r.usage.Output, message.Usage.Output)
	raise(&r.usage.CacheRead, message.Usage.CacheRead)
	raise(&r.usage.CacheWrite, message.Usage.CacheWrite)
	raise(&r.usage.Lifetimes.Hour, message.Usage.Lifetimes.Hour)
	r.usage.Speed = cmp.Or(message.Usage.Speed, r.usage.Speed)
}

// outcome fills in from sizes what the response did not say.
func (r *reading) outcome(api upstream, request *sentBody) Outcome {
	outcome := Outcome{Accepted: r.failure == nil, Usage: Usage{Model: r.model, Estimated: !r.counted, Tokens: Tokens{
		Input: r.usage.Input, Output: r.usage.Output, CacheRead: r.usage.CacheRead,
		CacheWrite5m: max(r.usage.CacheWrite-r.usage.Lifetimes.Hour, 0), CacheWrite1h: r.usage.Lifetimes.Hour,
	}}}
	usage := &outcome.Usage
	if r.failure != nil {
		outcome.Fault = api.fault(http.StatusOK, *r.failure)
	} else if !r.counted && usage.Total() == 0 {
		usage.Input = request.guess().Input
	}
	if !r.counted {
		usage.Output = max(usage.Output, r.outputBytes/bytesPerToken)
	}
	if usage.Model == "" {
		usage.Model = request.guess().Model
	}
	if r.usage.Speed == "fast" {
		usage.Model += fastSuffix
	}
	return outcome
}
