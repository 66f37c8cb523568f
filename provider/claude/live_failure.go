package claude

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"hubkeeper/internal/lazy"
	"hubkeeper/provider"
	"hubkeeper/provider/internal/wire"
)

// The API gives all of these status 400 and one error type, so only their words tell them apart.
// The CLI rewords some and passes others on.
var (
	wireBillingText = lazy.Regexp(`(?i)` + provider.BillingWords)
	wireKeyText     = lazy.Regexp(`(?i)` + provider.KeyWords)
	wirePoisonText  = lazy.Regexp(`(?i)` + strings.Join([]string{
		`thinking.* blocks? .*cannot be modified`,
		`invalid .?signature.? in .?thinking`,
		`could not process image|\.image\.source`,
		`(low|high|lone) surrogate`,
		`prompt is too long|exceed context limit`,
		`tool use concurrency|orphaned tool_result|duplicate tool_use ID`,
		`tool_use.? ids (were found without|must be unique)|unexpected .?tool_use_id`,
		`text content blocks must (be non-empty|contain non-whitespace)`,
	}, "|"))
)

// failure is nil for an answer. kind is the error that the turn's last assistant message named.
func (r wireResult) failure(kind string) *provider.Failure {
	// A turn that was cut short can be reported as a success.
	if strings.HasPrefix(r.TerminalReason, "aborted_") {
		return &provider.Failure{Class: provider.Interrupted, Detail: "the turn was interrupted (" + wire.OneLine(r.TerminalReason) + ")"}
	}
	if !r.IsError && !strings.HasPrefix(r.Subtype, "error") {
		return nil
	}
	text := cmp.Or(r.Result, strings.Join(r.Errors, "; "), r.TerminalReason, r.Subtype)
	return &provider.Failure{Class: r.class(kind, text), Detail: wire.OneLine(text)}
}

// class rules out every outage before it considers poison: a rotation cures none of them.
func (r wireResult) class(kind, text string) provider.FailureClass {
	if class, ok := wireOutage(r.Status, kind, text); ok {
		return class
	}
	switch {
	case r.Status == 0 && r.StopReason == "refusal":
		return provider.Declined
	case r.Status == 0 && strings.HasPrefix(text, "No conversation found"):
		return provider.SessionMissing
	case r.Status != 0 && r.Status != http.StatusBadRequest:
		return provider.StatusClass(r.Status)
	}
	switch r.TerminalReason {
	case "prompt_too_long", "blocking_limit", "rapid_refill_breaker", "image_error":
		return provider.Poisoned
	}
	switch {
	case wirePoisonText().MatchString(text):
		return provider.Poisoned
	case r.Status == 0 && r.TerminalReason == "api_error" && (kind == "" || kind == "unknown"):
		return provider.Unavailable // No whole response came.
	}
	return provider.Rejected
}

func wireOutage(status int, kind, text string) (provider.FailureClass, bool) {
	switch class := provider.StatusClass(status); {
	case class == provider.Billing, kind == "billing_error", status == http.StatusBadRequest && wireBillingText().MatchString(text):
		return provider.Billing, true
	case kind == "authentication_failed", wireKeyText().MatchString(text):
		return provider.KeyRefused, true
	case status >= http.StatusBadRequest && class.Outage():
		return class, true
	case status == 0 && kind == "rate_limit":
		return provider.RateLimited, true
	case kind == "overloaded", kind == "server_error":
		return provider.Unavailable, true
	}
	return "", false
}

// failure is always an outage: the CLI retries only what it expects to pass.
func (r wireRetry) failure() provider.Failure {
	class, _ := wireOutage(r.Status, r.Error, "")
	detail := "no response from the model API"
	if r.Status != 0 {
		detail = fmt.Sprintf("the model API answered %d (%s)", r.Status, r.Error)
	}
	return provider.Failure{Class: cmp.Or(class, provider.Unavailable), Detail: wire.OneLine(detail)}
}

// liveUnanswered stands in for the result that the CLI does not give for a prompt that it drops.
func liveUnanswered(promptID string) provider.Result {
	return provider.Result{PromptIDs: []string{promptID}, Failure: &provider.Failure{
		Class: provider.Interrupted, Detail: "the CLI gave no result for the prompt: it was cancelled, or its id had been used",
	}}
}
