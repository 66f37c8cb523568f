package claude

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/scripted"
	"hubkeeper/provider"
)

func liveBadRequest(message string) scripted.Reply {
	return scripted.Fail(400, "invalid_request_error", message)
}

var livePoisons = map[string]string{
	"modified thinking":  "messages.1.content.0: `thinking` or `redacted_thinking` blocks in the latest assistant message cannot be modified.",
	"thinking signature": "messages.1.content.0: Invalid `signature` in `thinking` block",
	"unreadable image":   "Could not process image",
	"heavy image":        "messages.2.content.0.image.source.base64: image exceeds 5 MB maximum: 6000000 bytes > 5242880 bytes",
	"wide image":         "messages.2.content.0.image.source.base64.data: At least one of the image dimensions exceed max allowed size for many-image requests: 2000 pixels",
	"broken PDF":         "messages.0.content.0.pdf.source.base64.data: The PDF specified was not valid.",
	"lone surrogate":     "The request body is not valid JSON: no low surrogate in string: line 1 column 9 (char 8)",
	"orphaned call":      "messages.2: `tool_use` ids were found without `tool_result` blocks immediately after: toolu_1.",
	"orphaned result":    "messages.2.content.0: unexpected `tool_use_id` found in `tool_result` blocks: toolu_1.",
	"duplicate call":     "messages.1.content.1: `tool_use` ids must be unique",
	"empty block":        "messages: text content blocks must be non-empty",
	"prompt too long":    "prompt is too long: 1200000 tokens > 1000000 maximum",
}

func TestLiveClassifiesFailures(t *testing.T) {
	type fault struct {
		reply scripted.Reply
		class provider.FailureClass
	}
	faults := map[string]fault{
		"wrong key":             {scripted.Fail(401, "authentication_error", "invalid x-api-key"), provider.KeyRefused},
		"no permission":         {scripted.Fail(403, "permission_error", "not allowed"), provider.KeyRefused},
		"disabled organisation": {liveBadRequest("This organization has been disabled."), provider.KeyRefused},
		"payment required":      {scripted.Fail(402, "billing_error", "see the console"), provider.Billing},
		"no credit":             {liveBadRequest("Your credit balance is too low to access the Anthropic API."), provider.Billing},
		"usage limit":           {liveBadRequest("You have reached your specified API usage limits."), provider.Billing},
		"rate limit":            {scripted.Fail(429, "rate_limit_error", "slow down"), provider.RateLimited},
		"overloaded":            {scripted.Fail(529, "overloaded_error", "Overloaded"), provider.Unavailable},
		"bad gateway":           {scripted.Fail(502, "api_error", "no upstream"), provider.Unavailable},
		"outage with odd words": {scripted.Fail(500, "api_error", "Could not process image"), provider.Unavailable},
		"limit with odd words":  {scripted.Fail(429, "rate_limit_error", "prompt is too long for your rate limit"), provider.RateLimited},
		"unknown model":         {scripted.Fail(404, "not_found_error", "model: nope"), provider.Rejected},
		"bad tool schema":       {liveBadRequest("tools.3.input_schema: JSON schema is invalid"), provider.Rejected},
		"a tool's name":         {liveBadRequest("Invalid schema for function 'mcp__billing__get_quota'"), provider.Rejected},
		"request too large":     {scripted.Fail(413, "request_too_large", "Request exceeds the maximum size"), provider.Poisoned},
	}
	for name, message := range livePoisons {
		faults[name] = fault{liveBadRequest(message), provider.Poisoned}
	}
	var reply atomic.Pointer[scripted.Reply]
	bed := newLiveBed(t, func(context.Context, *scripted.Request) scripted.Reply { return *reply.Load() })
	bed.env = []string{"CLAUDE_CODE_MAX_RETRIES=0"}
	run := bed.start()
	expect := func(name string, class provider.FailureClass) {
		result := run.ask(name)
		require.NotNil(t, result.Failure, name)
		assert.Equal(t, class, result.Failure.Class, "%s: %s", name, result.Failure.Detail)
		assert.NotEmpty(t, result.Failure.Detail, name)
		assert.Empty(t, result.Reply, name)
	}
	for name, fault := range faults {
		reply.Store(&fault.reply)
		expect(name, fault.class)
	}
	bed.model.Close()
	expect("unreachable", provider.Unavailable)
	assert.NotContains(t, run.seen, provider.Output{}, "an error is not progress")
}

func TestLiveReportsAPolicyRefusal(t *testing.T) {
	run := newLiveBed(t, func(_ context.Context, r *scripted.Request) scripted.Reply {
		if r.Prompt == "unknown model" {
			return scripted.Fail(404, "not_found_error", "model: nope")
		}
		return scripted.Reply{Text: "First,", Declined: true}
	}).start()
	failure := run.ask("hello").Failure
	require.NotNil(t, failure)
	assert.Equal(t, provider.Declined, failure.Class, failure.Detail)
	failure = run.ask("unknown model").Failure
	require.NotNil(t, failure)
	assert.Equal(t, provider.Rejected, failure.Class, "the next failure has its own cause: %s", failure.Detail)
}

func TestLiveReportsRetries(t *testing.T) {
	var calls atomic.Int32
	bed := newLiveBed(t, func(context.Context, *scripted.Request) scripted.Reply {
		if calls.Add(1) > 1 {
			return scripted.Say("Prompt is too long, and your credit balance is too low.")
		}
		return scripted.Reply{Status: 429, ErrorType: "rate_limit_error", ErrorMessage: "slow down", RetryAfter: time.Second}
	})
	run := bed.start()
	run.send("hello")
	retry := liveAwait[provider.Retrying](run)
	assert.Equal(t, 1, retry.Attempt)
	assert.GreaterOrEqual(t, retry.Delay, time.Second)
	assert.Equal(t, provider.Failure{Class: provider.RateLimited, Detail: "the model API answered 429 (rate_limit)"}, retry.Failure)
	assert.Nil(t, liveAwait[provider.Result](run).Failure, "an answer is an answer, whatever it says")
}

func TestLiveOutageIsNeverPoison(t *testing.T) {
	for _, status := range []int{401, 402, 403, 404, 408, 429, 500, 502, 503, 529} {
		for _, text := range livePoisons {
			for _, reason := range []string{"api_error", "prompt_too_long", "image_error"} {
				failure := wireResult{IsError: true, Status: status, Result: text, TerminalReason: reason}.failure("invalid_request")
				assert.NotEqual(t, provider.Poisoned, failure.Class, "%d %s %s", status, reason, text)
			}
		}
	}
}
