package main

import (
	"context"

	"hubkeeper/internal/client"
)

type resumeCommand struct{ anyNamed }

func (c resumeCommand) Run(ctx context.Context, daemon *client.Client) error {
	return c.pull(ctx, daemon, client.Resume, "resumed")
}
