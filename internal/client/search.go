package client

import (
	"context"
	"net/http"
	"net/url"

	"hubkeeper/internal/api"
)

// Search returns one page of hits. parameters are the route's: q, the filters, limit and cursor.
func (c *Client) Search(ctx context.Context, parameters url.Values) (api.SearchResults, error) {
	return fetch[api.SearchResults](ctx, c, call{method: http.MethodGet, path: "/v1/search", query: parameters})
}
