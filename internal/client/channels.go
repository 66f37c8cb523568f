package client

import (
	"context"
	"net/http"
	"net/url"

	"hubkeeper/internal/api"
	"hubkeeper/internal/inbound"
	"hubkeeper/internal/store"
)

const (
	sendersPath = "/v1/senders"
	routesPath  = "/v1/routes"
)

// Senders returns who is heard in chats, and who has asked to be.
func (c *Client) Senders(ctx context.Context) ([]store.ChatSender, error) {
	return fetchAll[store.ChatSender](ctx, c, sendersPath, url.Values{})
}

// Allow has CHANNEL:ID heard.
func (c *Client) Allow(ctx context.Context, sender string) (store.ChatSender, error) {
	return callSender[store.ChatSender](ctx, c, http.MethodPut, sender)
}

// Disallow withdraws an approval or dismisses a request, and returns it as it was.
func (c *Client) Disallow(ctx context.Context, sender string) (store.Withdrawal, error) {
	return callSender[store.Withdrawal](ctx, c, http.MethodDelete, sender)
}

func callSender[T any](ctx context.Context, c *Client, method, sender string) (answer T, _ error) {
	if err := inbound.CheckSender(sender); err != nil {
		return answer, err
	}
	return fetch[T](ctx, c, call{method: method, path: sendersPath + "/" + sender})
}

// Routes returns all, in the order of their places.
func (c *Client) Routes(ctx context.Context) ([]store.ChatRoute, error) {
	return fetchAll[store.ChatRoute](ctx, c, routesPath, url.Values{})
}

// SetRoute adds one, or replaces that of its place.
func (c *Client) SetRoute(ctx context.Context, route store.ChatRoute) (store.ChatRoute, error) {
	return fetch[store.ChatRoute](ctx, c, call{method: http.MethodPost, path: routesPath, body: route})
}

// RemoveRoute returns it as it was.
func (c *Client) RemoveRoute(ctx context.Context, place string) (store.ChatRoute, error) {
	return fetch[store.ChatRoute](ctx, c, call{method: http.MethodDelete, path: routesPath, query: url.Values{"place": {place}}})
}

// DefaultDestinations returns those of all conversations that have one.
func (c *Client) DefaultDestinations(ctx context.Context) ([]store.ConversationDefault, error) {
	return fetchAll[store.ConversationDefault](ctx, c, "/v1/default-destinations", url.Values{})
}

// SetDefaultDestination sets where a conversation's schedules and unprompted messages go. The empty one is none.
func (c *Client) SetDefaultDestination(ctx context.Context, name string, to store.Destination) (store.ConversationDefault, error) {
	return fetch[store.ConversationDefault](ctx, c, call{
		method: http.MethodPut, conversation: &name, path: "/default-destination", body: api.NewDefault{Destination: &to},
	})
}
