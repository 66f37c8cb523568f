package client

import (
	"context"
	"io"
	"net/http"
	"net/url"

	"hubkeeper/internal/api"
)

// ImportFor moves a transcript or a bundle in. With no agent, a new conversation gets the export's, or the default.
func (c *Client) ImportFor(ctx context.Context, name, agent string, upload io.Reader) (api.Conversation, error) {
	return fetch[api.Conversation](ctx, c, call{
		method: http.MethodPost, conversation: &name, path: "/import", query: url.Values{"agent": {agent}}, body: upload,
	})
}

// Export streams a conversation as a bundle.
func (c *Client) Export(ctx context.Context, name string) (io.ReadCloser, error) {
	return c.open(ctx, call{method: http.MethodPost, conversation: &name, path: "/export"})
}
