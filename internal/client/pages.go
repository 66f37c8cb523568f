package client

import (
	"context"
	"net/http"
	"net/url"

	"hubkeeper/internal/api"
)

// Access says what the client's token allows.
func (c *Client) Access(ctx context.Context) (api.Access, error) {
	return fetch[api.Access](ctx, c, call{method: http.MethodGet, path: "/v1/access"})
}

// ConversationPage returns a page of conversations, in name order.
func (c *Client) ConversationPage(ctx context.Context, query url.Values) (api.Page[api.Summary], error) {
	return fetch[api.Page[api.Summary]](ctx, c, call{method: http.MethodGet, path: "/v1/conversations", query: query})
}

// MessagePage returns a page of a conversation's messages, newest first.
func (c *Client) MessagePage(ctx context.Context, name string, query url.Values) (api.Page[api.Message], error) {
	return fetch[api.Page[api.Message]](ctx, c, call{method: http.MethodGet, conversation: &name, path: "/messages", query: query})
}

// ArchivePage returns a page of ended generations.
func (c *Client) ArchivePage(ctx context.Context, query url.Values) (api.Page[api.Archive], error) {
	return fetch[api.Page[api.Archive]](ctx, c, call{method: http.MethodGet, path: "/v1/archives", query: query})
}
