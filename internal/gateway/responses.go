package gateway

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
)

const responsesPath = "/v1/responses"

// responsesAPI is OpenAI's, which Codex speaks.
var responsesAPI = dialect{
	paths: []string{responsesPath}, inBase: "/v1",
	forwardedHeaders: []string{
		"Content-", "User-Agent", "Openai-Beta", "Originator", "Session-Id", "Thread-Id", "X-Client-Request-Id",
		"X-Codex-", "X-Openai-Internal-Codex-", "X-Openai-Subagent",
	},
	keyHeader: "Authorization", keyPrefix: "Bearer ",
	vendorDomain: ".openai.com", foreignKeys: []string{"sk-ant-"},

	// A spent quota comes as a 429, a model that the key may not use or a blocked conversation as a 403, and any of these inside a stream.
	classes: map[string]FaultClass{
		"insufficient_quota": Billing, "credit_balance_exhausted": Billing, "organization_usage_limit_exceeded": Billing,
		"organization_spend_limit_exceeded": Billing, "project_spend_limit_exceeded": Billing, "api_key_spend_limit_exceeded": Billing,
		"billing_hard_limit_reached": Billing, "invalid_api_key": KeyRefused, "rate_limit_exceeded": RateLimited,
		"model_not_found": Rejected, "context_length_exceeded": Rejected,
		"invalid_prompt": Rejected, "cyber_policy": Rejected, "bio_policy": Rejected, "content_policy_violation": Rejected,
		"misalignment_policy_violation": Rejected, "inference_hook_denied": Rejected,
		"invalid_image": Rejected, "invalid_base64_image": Rejected, "image_parse_error": Rejected, "image_too_large": Rejected,
		"unsupported_image_media_type": Rejected,
	},
	overBudget: ownError{http.StatusTooManyRequests, "insufficient_quota"},
	errorBody: func(errType, message string) object {
		return object{"error": object{"type": errType, "code": errType, "message": message, "param": nil}}
	},

	readEvent: (*reading).takeResponseEvent, readWhole: (*reading).takeWholeResponse,

	probeModel: "gpt-6-luna",
	probeBody: func(model string) object {
		// The API takes no limit below 16.
		return object{"model": model, "max_output_tokens": 16, "store": false, "input": ProbePrompt}
	},
}

// dearTiers are the service tiers that cost more than the standard one.
var dearTiers = map[string]string{"priority": fastMode, "fast": fastMode, "ultrafast": "ultrafast"}

type wireResponse struct {
	Model string    `json:"model"`
	Tier  string    `json:"service_tier"`
	Error *apiError `json:"error"`
	Usage *struct {
		// Input includes what was read from the cache and written to it, and Output includes reasoning.
		Input  int64 `json:"input_tokens"`
		Output int64 `json:"output_tokens"`
		Cache  struct {
			Read  int64 `json:"cached_tokens"`
			Write int64 `json:"cache_write_tokens"`
		} `json:"input_tokens_details"`
	} `json:"usage"`
}

// responseEvent has an error either at its top or in a field of its own.
type responseEvent struct {
	apiError
	Error    *apiError    `json:"error"`
	Response wireResponse `json:"response"`
	Delta    string       `json:"delta"`
}

func (r *reading) takeWholeResponse(document []byte) bool {
	var response wireResponse
	if json.Unmarshal(document, &response, lenient) != nil {
		return false
	}
	r.takeEndedResponse(response)
	return true
}

// takeResponseEvent goes by the type inside the data, as Codex does: a proxy may leave the event's name out.
func (r *reading) takeResponseEvent(data []byte) (output bool) {
	var event responseEvent
	if json.Unmarshal(data, &event, lenient) != nil {
		return false
	}
	r.model = cmp.Or(event.Response.Model, r.model)
	r.outputBytes += int64(len(event.Delta))
	switch event.Type {
	case "response.failed":
		event.Response.Error = cmp.Or(event.Response.Error, &apiError{Message: "the response failed"})
		fallthrough
	case "response.completed", "response.incomplete":
		r.takeEndedResponse(event.Response)
		r.ended = true
	case "error":
		r.failure, r.ended = cmp.Or(event.Error, &event.apiError), true
	}
	return strings.HasSuffix(event.Type, ".delta") || strings.HasPrefix(event.Type, "response.output_item.")
}

func (r *reading) takeEndedResponse(response wireResponse) {
	r.model, r.failure = cmp.Or(response.Model, r.model), response.Error
	r.mode = dearTiers[response.Tier]
	usage, tokens := response.Usage, &r.tokens
	if r.counted = usage != nil; !r.counted {
		return
	}
	raise(&tokens.Output, usage.Output)
	raise(&tokens.CacheRead, usage.Cache.Read)
	raise(&tokens.CacheWrite5m, usage.Cache.Write)
	raise(&tokens.Input, max(usage.Input, 0)-tokens.CacheRead-tokens.CacheWrite5m)
}
