package main

import (
	"context"
	"strings"

	"hubkeeper/internal/client"
	"hubkeeper/internal/store"
)

// oneMessage is embedded in the commands that act on a message.
type oneMessage struct {
	report
	ID string `arg:"" help:"The message's id, as why, send --no-wait and the API give it."`
}

type retryCommand struct{ oneMessage }

func (c retryCommand) Run(ctx context.Context, daemon *client.Client) error {
	message, err := daemon.PullForMessage(ctx, client.Retry, c.ID)
	if err != nil {
		return err
	}
	return c.print(message, func(t *table) {
		switch {
		case !strings.EqualFold(message.ID, c.ID) && message.Status == store.Failed:
			t.say("It was sent again before, and that failed too: %s. `hubkeeper retry %s` tries once more.", message.Error, message.ID)
		case !strings.EqualFold(message.ID, c.ID):
			t.say("It was sent again as %s, which is %s.", message.ID, message.Status)
		case message.Status == store.Answered:
			t.say("It has been answered, so nothing is sent again.")
		default:
			t.say("It is %s, and any back-off is cut short.", message.Status)
		}
	})
}
