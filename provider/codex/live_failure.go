package codex

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"hubkeeper/internal/lazy"
	"hubkeeper/provider"
	"hubkeeper/provider/internal/wire"
)

// The CLI calls a refusal with status 400 and a broken stream alike "other", so only their words tell them apart.
var (
	liveBillingText = lazy.Regexp(`(?i)` + provider.BillingWords)
	livePoisonText  = lazy.Regexp(`(?i)` + strings.Join([]string{
		`invalid image|not represent a valid image|image_parse_error|invalid_image|unsupported image`,
		`invalid base64.image|image.{0,40}(too (large|small)|could not be (parsed|processed))`,
		`invalid 'input\[|"param": ?"input\[`,
		`encrypted.content`,
		`no tool (call|output) found for|provided without its required|duplicate item found|item with id .* not found`,
		`(low|high|lone) surrogate`,
		`context.(window|length)`,
	}, "|"))
	livePolicyText = lazy.Regexp(`(?i)reason: content_filter|flagged (as potentially violating|for possible)|limited access to this content for safety`)
	liveStreamText = lazy.Regexp(`(?i)^(stream disconnected|request timed out|connection failed|error while reading the server response)`)
	// The address is the gateway's, and tells a sender nothing.
	liveAddressText = lazy.Regexp(`, url: \S+| for url \(\S+\)`)
	liveMissingText = lazy.Regexp(`no rollout found|failed to read thread|failed to load thread history|missing source rollout`)
)

// liveClasses are the CLI's names for errors that need no second look.
var liveClasses = map[string]provider.FailureClass{
	"contextWindowExceeded": provider.Poisoned,
	"usageLimitExceeded":    provider.Billing,
	"rateLimitExceeded":     provider.RateLimited,
	"unauthorized":          provider.KeyRefused,
	"serverOverloaded":      provider.Unavailable,
	"internalServerError":   provider.Unavailable,
	"flexUnavailable":       provider.Unavailable,

	"policyCapacityUnavailable": provider.Unavailable,

	"cyberPolicy":                 provider.Declined,
	"misalignmentPolicyViolation": provider.Declined,
	"inferenceHookDenied":         provider.Declined,
}

type liveTurnReport struct {
	ID     string        `json:"id"`
	Status string        `json:"status"`
	Error  liveTurnError `json:"error"`
}

type liveTurnError struct {
	Message string `json:"message"`
	Details string `json:"additionalDetails"`
	// Info is a name, or an object whose one member may hold an HTTP status.
	Info jsontext.Value `json:"codexErrorInfo"`
}

type liveHTTPInfo struct {
	Status int `json:"httpStatusCode"`
}

// liveAPIError is the body that the CLI passes on as the message of a 400.
type liveAPIError struct {
	Error rpcError `json:"error"`
}

// failure is nil for an answer.
func (t liveTurnReport) failure() *provider.Failure {
	switch t.Status {
	case "completed":
		return nil
	case "interrupted":
		return liveInterrupted()
	}
	return t.Error.failure()
}

func (e liveTurnError) failure() *provider.Failure {
	text := cmp.Or(e.Message, "the turn failed")
	if strings.HasPrefix(text, "Reconnecting") {
		text = cmp.Or(e.Details, text)
	}
	detail := cmp.Or(rpcDecode[liveAPIError](jsontext.Value(text)).Error.Message, text)
	return &provider.Failure{Class: e.class(text), Detail: wire.OneLine(liveAddressText().ReplaceAllString(detail, ""))}
}

// class trusts a status before any words: a rotation cures no outage.
// The CLI also reports as a broken stream whatever the API refuses inside one, so that comes last.
func (e liveTurnError) class(text string) provider.FailureClass {
	if class, named := liveClasses[rpcDecode[string](e.Info)]; named {
		return class
	}
	broken := liveStreamText().MatchString(text)
	for _, info := range rpcDecode[map[string]liveHTTPInfo](e.Info) {
		if info.Status > http.StatusBadRequest {
			return provider.StatusClass(info.Status)
		}
		broken = broken || info.Status < http.StatusBadRequest
	}
	switch {
	case liveBillingText().MatchString(text):
		return provider.Billing
	case livePolicyText().MatchString(text):
		return provider.Declined
	case livePoisonText().MatchString(text):
		return provider.Poisoned
	case broken:
		return provider.Unavailable
	}
	return provider.Rejected
}

// liveRefusal classifies the CLI's refusal to open a thread or to start a turn.
func liveRefusal(refusal *rpcError) *provider.Failure {
	switch {
	case refusal.says("already has an active writer"):
		return &provider.Failure{Class: provider.SessionHeld, Detail: refusal.Error() + ": end the other Codex that has it open"}
	// An imported thread resumes only on the model provider that it began with.
	case liveMissingText().MatchString(refusal.Message), refusal.says("This chat uses"), refusal.says("thread's model provider"):
		return &provider.Failure{Class: provider.SessionMissing, Detail: refusal.Error()}
	}
	return &provider.Failure{Class: provider.Refused, Detail: refusal.Error()}
}

func liveInterrupted() *provider.Failure {
	return &provider.Failure{Class: provider.Interrupted, Detail: "the turn was interrupted"}
}
