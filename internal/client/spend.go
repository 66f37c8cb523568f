package client

import (
	"context"
	"net/http"
	"net/url"

	"hubkeeper/internal/api"
)

// Spend returns one page of days or conversations. parameters are the route's: by, limit and cursor.
func (c *Client) Spend(ctx context.Context, parameters url.Values) (api.SpendReport, error) {
	return fetch[api.SpendReport](ctx, c, call{method: http.MethodGet, path: "/v1/spend", query: parameters})
}

// ConversationSpend returns one page of a conversation's turns. parameters are limit and cursor.
func (c *Client) ConversationSpend(ctx context.Context, name string, parameters url.Values) (api.ConversationSpend, error) {
	return fetch[api.ConversationSpend](ctx, c, call{method: http.MethodGet, conversation: &name, path: "/spend", query: parameters})
}
