package main

import (
	"context"

	"hubkeeper/internal/client"
)

type interruptCommand struct{ named }

func (c interruptCommand) Run(ctx context.Context, daemon *client.Client) error {
	why, err := daemon.Pull(ctx, client.Interrupt, c.Name)
	if err != nil {
		return err
	}
	return c.print(why, func(t *table) { showWhy(t, why) })
}
