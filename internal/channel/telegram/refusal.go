package telegram

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"hubkeeper/internal/channel"
	"hubkeeper/internal/retryafter"
)

// answer is the envelope of every answer of the Bot API.
type answer struct {
	OK          bool   `json:"ok"`
	Code        int    `json:"error_code"`
	Description string `json:"description"`
	Parameters  struct {
		RetryAfter int32 `json:"retry_after"`
		Supergroup int64 `json:"migrate_to_chat_id"`
	} `json:"parameters"`
}

// movedError says that a group has become a supergroup, under a new id.
type movedError struct{ to int64 }

func (e movedError) Error() string { return fmt.Sprintf("the group is now the supergroup %d", e.to) }

func (a answer) refusal(response *http.Response) error {
	if a.Parameters.Supergroup != 0 {
		return movedError{a.Parameters.Supergroup}
	}
	wait := max(time.Duration(a.Parameters.RetryAfter)*time.Second, retryafter.In(response.Header))
	if a.Code == 0 {
		return &channel.Failure{Class: gatewayClass(response.StatusCode), RetryAfter: wait, Detail: "no answer of the Bot API, but HTTP " + response.Status}
	}
	failure := &channel.Failure{Class: a.class(), RetryAfter: wait, Detail: fmt.Sprintf("Telegram answered %d: %s", a.Code, a.Description)}
	if failure.Class == channel.Revoked {
		failure.Detail += "; set TELEGRAM_BOT_TOKEN to a token from @BotFather"
	}
	return failure
}

func (a answer) class() channel.FailureClass {
	// Only its words tell one 400 from another.
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(strings.ToLower(a.Description), phrase) })
	}
	switch {
	case a.Code == http.StatusUnauthorized, a.Code == http.StatusNotFound, a.Code == http.StatusBadRequest && says("logged out"):
		return channel.Revoked
	case a.Code == http.StatusConflict:
		return channel.Conflict
	case a.Code == http.StatusBadRequest && says("entit", "too long", "url", "text is empty", "text must be non-empty"):
		return channel.BadMarkup
	case a.Code == http.StatusBadRequest, a.Code == http.StatusForbidden:
		return channel.Permanent
	default:
		return gatewayClass(a.Code)
	}
}

// gatewayClass judges by a status alone. It may be a proxy's, whose 403 or 404 says nothing of the chat or the token.
func gatewayClass(status int) channel.FailureClass {
	switch status {
	case http.StatusRequestEntityTooLarge:
		return channel.Permanent
	case http.StatusOK, http.StatusGatewayTimeout:
		return channel.OutcomeUnknown
	default:
		return channel.Transient
	}
}
