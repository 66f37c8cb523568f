package gateway

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
)

const (
	messagesPath    = "/v1/messages"
	countTokensPath = "/v1/messages/count_tokens"
)

// messagesAPI is Anthropic's, which Claude Code speaks.
var messagesAPI = dialect{
	paths:            []string{messagesPath, countTokensPath},
	forwardedHeaders: []string{"Content-", "User-Agent", "Anthropic-", "X-App", "X-Claude-", "X-Stainless-", "X-Client-Request-Id"},
	keyHeader:        "X-Api-Key",
	vendorDomain:     ".anthropic.com", foreignKeys: []string{"sk-proj-", "sk-svcacct-"},

	// A tier's monthly cap comes as a rate limit, with a code in its details.
	classes:    map[string]FaultClass{"billing_error": Billing, "enforced_spend_limit_reached": Billing, "rate_limit_error": RateLimited},
	overBudget: ownError{http.StatusPaymentRequired, "billing_error"},
	errorBody: func(errType, message string) object {
		return object{"type": "error", "error": object{"type": errType, "message": message}}
	},

	readEvent: (*reading).takeMessageEvent, readWhole: (*reading).takeWholeMessage,

	probeModel: "claude-haiku-4-5", probeHeader: http.Header{"Anthropic-Version": {"2023-06-01"}},
	probeBody: func(model string) object {
		return object{"model": model, "max_tokens": 1, "messages": []object{{"role": "user", "content": ProbePrompt}}}
	},
}

type messageUsage struct {
	messageCounts
	Speed string `json:"speed"`
	// Iterations are the model calls so far, if the response took several. The counts above leave out an advisor's and a compaction's.
	Iterations []messageIteration `json:"iterations"`
}

type messageIteration struct {
	messageCounts
	Type  string `json:"type"`
	Model string `json:"model"`
}

type messageCounts struct {
	Input      int64 `json:"input_tokens"`
	Output     int64 `json:"output_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
	Lifetimes  struct {
		Hour int64 `json:"ephemeral_1h_input_tokens"`
	} `json:"cache_creation"`
}

type wireMessage struct {
	Model string        `json:"model"`
	Usage *messageUsage `json:"usage"`
}

type messageEvent struct {
	Message wireMessage   `json:"message"`
	Usage   *messageUsage `json:"usage"`
	Error   apiError      `json:"error"`
	Delta   struct {
		Text     string `json:"text"`
		Thinking string `json:"thinking"`
		JSON     string `json:"partial_json"`
	} `json:"delta"`
}

func (r *reading) takeWholeMessage(document []byte) bool {
	var message wireMessage
	if json.Unmarshal(document, &message, lenient) != nil {
		return false
	}
	r.takeMessage(message)
	r.counted = message.Usage != nil
	return true
}

func (r *reading) takeMessageEvent(data []byte) (output bool) {
	output = strings.HasPrefix(r.event, "content_block_")
	var event messageEvent
	if json.Unmarshal(data, &event, lenient) != nil {
		return output
	}
	switch r.event {
	case "message_start":
		r.takeMessage(event.Message)
	case "content_block_delta":
		r.outputBytes += int64(len(event.Delta.Text) + len(event.Delta.Thinking) + len(event.Delta.JSON))
	case "message_delta":
		r.takeMessage(wireMessage{Usage: event.Usage})
		r.counted = r.counted || event.Usage != nil
	case "message_stop":
		r.ended = true
	case "error":
		r.failure, r.ended = &event.Error, true
	}
	return output
}

func (r *reading) takeMessage(message wireMessage) {
	r.model = cmp.Or(message.Model, r.model)
	usage := message.Usage
	if usage == nil {
		return
	}
	usage.raise(&r.tokens)
	if len(usage.Iterations) > 0 {
		r.takeIterations(usage.Iterations)
	}
	if usage.Speed == fastMode {
		r.mode = fastMode
	}
}

func (r *reading) takeIterations(iterations []messageIteration) {
	var own messageCounts
	r.advisors = nil
	for _, iteration := range iterations {
		switch model := cmp.Or(iteration.Model, r.model); {
		case iteration.Type == "advisor_message":
			advisor := Usage{Model: model}
			iteration.raise(&advisor.Tokens)
			r.advisors = append(r.advisors, advisor)
		case model == r.model:
			own.add(iteration.messageCounts)
		}
	}
	own.raise(&r.tokens)
}

func (c *messageCounts) add(more messageCounts) {
	c.Input += more.Input
	c.Output += more.Output
	c.CacheRead += more.CacheRead
	c.CacheWrite += more.CacheWrite
	c.Lifetimes.Hour += more.Lifetimes.Hour
}

func (c *messageCounts) raise(tokens *Tokens) {
	raise(&tokens.Input, c.Input)
	raise(&tokens.Output, c.Output)
	raise(&tokens.CacheRead, c.CacheRead)
	// The sum of cache writes and their split may come in different events.
	written := tokens.CacheWrite5m + tokens.CacheWrite1h
	raise(&written, c.CacheWrite)
	raise(&tokens.CacheWrite1h, c.Lifetimes.Hour)
	tokens.CacheWrite5m = max(written-tokens.CacheWrite1h, 0)
}
