package client

import (
	"context"
	"io"
	"net/http"
)

// Backup streams the whole installation. It ends in an error if the daemon could not finish.
func (c *Client) Backup(ctx context.Context) (io.ReadCloser, error) {
	return c.open(ctx, call{method: http.MethodPost, path: "/v1/backup"})
}
