package main

import (
	"context"
	"strings"

	"hubkeeper/internal/client"
)

type pauseCommand struct{ anyNamed }

func (c pauseCommand) Run(ctx context.Context, daemon *client.Client) error {
	undo := strings.TrimSpace("hubkeeper resume " + c.Name)
	return c.pull(ctx, daemon, client.Pause, "paused. A running turn goes on to its end; messages are kept until `"+undo+"`")
}

// pull pulls a lever for the conversation or for all, and says that it is now as outcome says.
func (c anyNamed) pull(ctx context.Context, daemon *client.Client, lever client.Lever, outcome string) error {
	if c.Name == "" {
		status, err := daemon.PullForAll(ctx, lever)
		if err != nil {
			return err
		}
		return c.print(status, func(t *table) {
			t.say("The fleet is %s.", outcome)
			if lever == client.Resume && status.Fleet.Paused > 0 {
				t.say("Still paused by name: %s. `hubkeeper ls` shows which.", count(status.Fleet.Paused, "conversation"))
			}
		})
	}
	why, err := daemon.Pull(ctx, lever, c.Name)
	if err != nil {
		return err
	}
	return c.print(why, func(t *table) {
		if lever == client.Resume && (why.Cause == "paused" || why.Cause == "draining") {
			showWhy(t, why)
		} else {
			t.say("%s is %s.", c.Name, outcome)
		}
	})
}
