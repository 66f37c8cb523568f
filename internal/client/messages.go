package client

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/http"
	"net/url"
	"time"

	"hubkeeper/internal/api"
)

const (
	// noticeInterval is how soon a waiting sender learns of a notice.
	noticeInterval = 2 * time.Second
	redialInterval = 500 * time.Millisecond
)

// Post queues a message, and waits up to wait for its ending. key may be empty.
func (c *Client) Post(ctx context.Context, name, text, key string, wait time.Duration) (api.Message, error) {
	return c.PostAs(ctx, name, api.NewMessage{Text: text}, key, wait)
}

// PostAs is Post, for a message that may name an agent.
func (c *Client) PostAs(ctx context.Context, name string, posted api.NewMessage, key string, wait time.Duration) (api.Message, error) {
	return fetch[api.Message](ctx, c, call{
		method: http.MethodPost, conversation: &name, path: "/messages", query: url.Values{"wait": {wait.String()}},
		header: http.Header{"Idempotency-Key": {key}}, body: posted,
	})
}

// Message waits up to wait for a message's ending.
func (c *Client) Message(ctx context.Context, id string, wait time.Duration) (api.Message, error) {
	return fetch[api.Message](ctx, c, call{method: http.MethodGet, path: "/v1/messages/" + id, query: url.Values{"wait": {wait.String()}}})
}

// Ask sends a message and waits for its ending, through restarts of the daemon or the database.
// notify hears each new reason for a delay. With an error, the message has an ID if it is known to be accepted.
func (c *Client) Ask(ctx context.Context, name, text, key string, notify func(string)) (api.Message, error) {
	return c.AskAs(ctx, name, api.NewMessage{Text: text}, key, notify)
}

// AskAs is Ask, for a message that may name an agent.
func (c *Client) AskAs(ctx context.Context, name string, posted api.NewMessage, key string, notify func(string)) (message api.Message, err error) {
	if key == "" {
		key = rand.Text()
	}
	told := ""
	for first := true; ; first = false {
		var latest api.Message
		if message.ID == "" {
			latest, err = c.PostAs(ctx, name, posted, key, noticeInterval)
		} else {
			latest, err = c.Message(ctx, message.ID, noticeInterval)
		}
		notice := latest.Notice
		switch {
		case err == nil && latest.Status.Ended():
			return latest, nil
		case err == nil:
			message = latest
		case !passing(err), first && neverConnected(err):
			return message, err
		default:
			notice = "waiting for the daemon to come back"
			if refusal, refused := errors.AsType[*Refusal](err); refused {
				notice = "the daemon cannot serve this now; trying again: " + refusal.Text
			}
			select {
			case <-ctx.Done():
			case <-time.After(redialInterval):
			}
		}
		if notice != "" && notice != told {
			told = notice
			notify(notice)
		}
	}
}

func passing(err error) bool {
	refusal, refused := errors.AsType[*Refusal](err)
	return errors.Is(err, ErrNoDaemon) || (refused && refusal.Status == http.StatusServiceUnavailable)
}

func neverConnected(err error) bool {
	failed, ok := errors.AsType[*net.OpError](err)
	return ok && failed.Op == "dial"
}
