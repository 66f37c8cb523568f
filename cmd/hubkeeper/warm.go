package main

import (
	"context"

	"hubkeeper/internal/client"
)

type warmCommand struct {
	named
	Off bool `help:"Let it sleep at the idle ceiling again."`
}

func (c warmCommand) Run(ctx context.Context, daemon *client.Client) error {
	shown, err := daemon.KeepWarm(ctx, c.Name, !c.Off)
	if err != nil {
		return err
	}
	return c.print(shown, func(t *table) {
		if c.Off {
			t.say("%s is no longer kept warm. It sleeps at the idle ceiling.", c.Name)
		} else {
			t.say("%s is kept warm, whenever a slot is free and it is not paused.", c.Name)
		}
	})
}
