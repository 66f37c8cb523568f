package slack

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	slackapi "github.com/slack-go/slack"

	"hubkeeper/internal/channel"
	"hubkeeper/internal/retryafter"
)

const maxDetailRunes = 300

// errNotSlack is for an answer that the library takes for a success only because it names no error.
var errNotSlack = errors.New("what came back is not from Slack's API")

// classifying turns all but a 200 into a *channel.Failure, which the library passes on as it is.
type classifying struct{ client *http.Client }

func (c classifying) Do(request *http.Request) (*http.Response, error) {
	response, err := c.client.Do(request)
	if err != nil {
		return nil, transportFailure(err)
	}
	if response.StatusCode != http.StatusOK {
		_ = response.Body.Close() // The status says it all.
		return nil, statusFailure(response)
	}
	return response, nil
}

func transportFailure(err error) *channel.Failure {
	if known, ok := errors.AsType[*channel.Failure](err); ok {
		return known
	}
	return channel.TransportFailure(err)
}

// statusFailure is mostly Transient: the API gives its refusals in a 200, so another status is from something on the way.
func statusFailure(response *http.Response) *channel.Failure {
	failure := &channel.Failure{
		Class:      channel.Transient,
		Detail:     fmt.Sprintf("Slack answered %d %s", response.StatusCode, http.StatusText(response.StatusCode)),
		RetryAfter: retryafter.In(response.Header),
	}
	if response.StatusCode == http.StatusRequestEntityTooLarge {
		failure.Class = channel.Permanent
	}
	return failure
}

// failure classifies an error met while doing something, and takes the tokens out of it.
func (a *Adapter) failure(doing string, err error) *channel.Failure {
	failure := *transportFailure(err)
	if refusal, ok := errors.AsType[slackapi.SlackErrorResponse](err); ok {
		failure = channel.Failure{Class: classOf(refusal.Err), Detail: "Slack answered " + refusal.Err + remedy(refusal)}
	}
	detail := strings.NewReplacer(a.settings.BotToken, "[token]", a.settings.AppToken, "[token]").Replace(failure.Detail)
	failure.Detail = fmt.Sprintf("%s: %.*s", doing, maxDetailRunes, strings.Join(strings.Fields(detail), " "))
	return &failure
}

// harmless is for a request that shows nothing to anyone, so that it does not matter whether it arrived.
func harmless(failure *channel.Failure) *channel.Failure {
	if failure.Class == channel.OutcomeUnknown {
		failure.Class = channel.Transient
	}
	return failure
}

func classOf(code string) channel.FailureClass {
	switch code {
	case "invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive", "not_allowed_token_type", "team_access_not_granted":
		return channel.Revoked
	case "ratelimited", "rate_limited", "message_limit_exceeded", "service_unavailable", "request_timeout",
		"org_login_required", "team_added_to_org", "accesslimited":
		return channel.Transient
	case "internal_error", "fatal_error": // Slack says that these may follow a partial success.
		return channel.OutcomeUnknown
	case "invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long", "msg_too_long", "no_text":
		return channel.BadMarkup
	default:
		return channel.Permanent
	}
}

func remedy(refusal slackapi.SlackErrorResponse) string {
	switch refusal.Err {
	case "missing_scope":
		return fmt.Sprintf(" (give the token the scope %s)", refusal.Needed)
	case "not_in_channel", "channel_not_found":
		return " (check the id, and invite the bot to the channel)"
	case "messages_tab_disabled":
		return " (switch on the Messages tab, on the app's App Home page)"
	default:
		return ""
	}
}
