package client

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"hubkeeper/internal/api"
)

// Archives returns the ended generations of one conversation or, with no name, of all.
func (c *Client) Archives(ctx context.Context, name string) ([]api.Archive, error) {
	return fetchAll[api.Archive](ctx, c, "/v1/archives", url.Values{"conversation": {name}})
}

func archiveCall(method, name string, generation int, action string) call {
	return call{method: method, conversation: &name, path: fmt.Sprintf("/archives/%d/%s", generation, action)}
}

// Original streams a generation's transcript. It ends in an error if the bytes are not all as they were.
func (c *Client) Original(ctx context.Context, name string, generation int) (io.ReadCloser, error) {
	return c.open(ctx, archiveCall(http.MethodGet, name, generation, "original"))
}

// Markdown streams a generation's summary.
func (c *Client) Markdown(ctx context.Context, name string, generation int) (io.ReadCloser, error) {
	return c.open(ctx, archiveCall(http.MethodGet, name, generation, "markdown"))
}

// Verify reads a generation's files through. What is wrong with them is in the result's Error.
func (c *Client) Verify(ctx context.Context, name string, generation int) (api.Archive, error) {
	return fetch[api.Archive](ctx, c, archiveCall(http.MethodPost, name, generation, "verify"))
}

// Restore makes an archived generation the live session again.
func (c *Client) Restore(ctx context.Context, name string, generation int) (api.Conversation, error) {
	return fetch[api.Conversation](ctx, c, archiveCall(http.MethodPost, name, generation, "restore"))
}

// Prune returns the generations whose originals it deleted, or would.
func (c *Client) Prune(ctx context.Context, pruning api.Pruning) ([]api.Archive, error) {
	pruned, err := fetch[api.Page[api.Archive]](ctx, c, call{method: http.MethodPost, path: "/v1/archives/prune", body: pruning})
	return pruned.Items, err
}

// Fork returns the new conversation.
func (c *Client) Fork(ctx context.Context, source string, fork api.NewFork) (api.Conversation, error) {
	return fetch[api.Conversation](ctx, c, call{method: http.MethodPost, conversation: &source, path: "/fork", body: fork})
}
