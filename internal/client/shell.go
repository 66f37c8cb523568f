package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"hubkeeper/internal/shim/shellwire"
)

// Shell returns a stream of shellwire frames, to a new shell in the conversation's sandbox. Closing it ends the shell.
func (c *Client) Shell(ctx context.Context, name string) (io.ReadWriteCloser, error) {
	body, err := c.open(ctx, call{
		method: http.MethodPost, conversation: &name, path: "/shell",
		header: http.Header{"Connection": {"Upgrade"}, "Upgrade": {shellwire.Protocol}},
	})
	if err != nil {
		return nil, err
	}
	stream, upgraded := body.(io.ReadWriteCloser)
	if !upgraded {
		return nil, errors.Join(fmt.Errorf("what listens at %s did not upgrade the connection: check HUBKEEPER_LISTEN", c.address), body.Close())
	}
	return stream, nil
}
