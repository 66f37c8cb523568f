package main

import (
	"context"

	"hubkeeper/internal/client"
)

type stopCommand struct{ named }

func (c stopCommand) Run(ctx context.Context, daemon *client.Client) error {
	stopped, err := daemon.Stop(ctx, c.Name)
	if err != nil {
		return err
	}
	return c.print(stopped, func(t *table) { t.say("%s is stopped. The next message wakes it.", c.Name) })
}
