package client

import (
	"context"
	"net/http"

	"hubkeeper/internal/api"
)

// KeepWarm sets whether the conversation's container is kept running. It does not wait for one.
func (c *Client) KeepWarm(ctx context.Context, name string, keep bool) (api.Conversation, error) {
	method := http.MethodDelete
	if keep {
		method = http.MethodPut
	}
	return fetch[api.Conversation](ctx, c, call{method: method, conversation: &name, path: "/warm"})
}

// WakeAhead says that a message is coming. It does not wait for a container.
func (c *Client) WakeAhead(ctx context.Context, name string) (api.Conversation, error) {
	return fetch[api.Conversation](ctx, c, call{method: http.MethodPost, conversation: &name, path: "/wake"})
}
