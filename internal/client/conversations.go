package client

import (
	"context"
	"io"
	"net/http"
	"net/url"

	"hubkeeper/internal/api"
)

// Conversations returns the largest page of those whose names sort after the given one.
func (c *Client) Conversations(ctx context.Context, after string) (api.Page[api.Summary], error) {
	return c.ConversationPage(ctx, url.Values{"cursor": {after}, "limit": {"1000"}})
}

// Conversation returns one.
func (c *Client) Conversation(ctx context.Context, name string) (api.Conversation, error) {
	return fetch[api.Conversation](ctx, c, call{method: http.MethodGet, conversation: &name})
}

// Rename changes a title or a tag.
func (c *Client) Rename(ctx context.Context, name string, change api.NameChange) (api.Conversation, error) {
	return fetch[api.Conversation](ctx, c, call{method: http.MethodPatch, conversation: &name, body: change})
}

// Stop returns once the conversation's container is gone.
func (c *Client) Stop(ctx context.Context, name string) (api.Conversation, error) {
	return fetch[api.Conversation](ctx, c, call{method: http.MethodPost, conversation: &name, path: "/stop"})
}

// Rotate returns once the session has been rotated, which waits for a running turn.
func (c *Client) Rotate(ctx context.Context, name string) (api.Conversation, error) {
	return fetch[api.Conversation](ctx, c, call{method: http.MethodPost, conversation: &name, path: "/rotate"})
}

// Import makes a transcript the conversation's session.
func (c *Client) Import(ctx context.Context, name string, transcript io.Reader) (api.Conversation, error) {
	return c.ImportFor(ctx, name, "", transcript)
}
