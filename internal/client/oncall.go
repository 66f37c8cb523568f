package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"hubkeeper/internal/api"
	"hubkeeper/internal/store"
)

// Status returns the fleet at a glance.
func (c *Client) Status(ctx context.Context) (api.Status, error) {
	return fetch[api.Status](ctx, c, call{method: http.MethodGet, path: "/v1/status"})
}

// Why says what a conversation is waiting for.
func (c *Client) Why(ctx context.Context, name string) (api.Why, error) {
	return fetch[api.Why](ctx, c, call{method: http.MethodGet, conversation: &name, path: "/why"})
}

// Events returns a page of the timeline, newest first.
func (c *Client) Events(ctx context.Context, query url.Values) (api.Page[store.Event], error) {
	return fetch[api.Page[store.Event]](ctx, c, call{method: http.MethodGet, path: "/v1/events", query: query})
}

// Logs returns the standard error of a conversation's latest runs, newest first.
func (c *Client) Logs(ctx context.Context, name string, runs int) ([]api.RunLog, error) {
	logs, err := fetch[api.Page[api.RunLog]](ctx, c, call{
		method: http.MethodGet, conversation: &name, path: "/logs", query: url.Values{"runs": {strconv.Itoa(runs)}},
	})
	return logs.Items, err
}

// Lever is the last part of a lever's route.
type Lever string

// Pause and Resume work on the fleet or on a conversation, Drain on the host, Interrupt on a conversation,
// and Retry and Cancel on a message.
const (
	Pause     Lever = "pause"
	Resume    Lever = "resume"
	Drain     Lever = "drain"
	Interrupt Lever = "interrupt"
	Retry     Lever = "retry"
	Cancel    Lever = "cancel"
)

// PullForAll pulls a lever of the fleet or the host.
func (c *Client) PullForAll(ctx context.Context, lever Lever) (api.Status, error) {
	return fetch[api.Status](ctx, c, call{method: http.MethodPost, path: "/v1/" + string(lever)})
}

// Pull pulls a conversation's lever.
func (c *Client) Pull(ctx context.Context, lever Lever, name string) (api.Why, error) {
	return fetch[api.Why](ctx, c, call{method: http.MethodPost, conversation: &name, path: "/" + string(lever)})
}

// PullForMessage pulls a message's lever.
func (c *Client) PullForMessage(ctx context.Context, lever Lever, id string) (api.Message, error) {
	return fetch[api.Message](ctx, c, call{method: http.MethodPost, path: "/v1/messages/" + id + "/" + string(lever)})
}

// Remove deletes a conversation's records and, with purge, its files.
func (c *Client) Remove(ctx context.Context, name string, purge bool) (api.Removal, error) {
	return fetch[api.Removal](ctx, c, call{method: http.MethodDelete, conversation: &name, query: url.Values{"purge": {strconv.FormatBool(purge)}}})
}
