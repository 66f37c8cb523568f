package main

import (
	"context"

	"hubkeeper/internal/client"
	"hubkeeper/internal/store"
)

type cancelCommand struct{ oneMessage }

func (c cancelCommand) Run(ctx context.Context, daemon *client.Client) error {
	message, err := daemon.PullForMessage(ctx, client.Cancel, c.ID)
	if err != nil {
		return err
	}
	return c.print(message, func(t *table) {
		if message.Status == store.Answered {
			t.say("It has been answered already.")
		} else {
			t.say("It has ended: %s.", message.Error)
		}
	})
}
