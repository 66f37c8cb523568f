package main

import (
	"context"

	"hubkeeper/internal/api"
	"hubkeeper/internal/client"
)

type forkCommand struct {
	named
	NewName    string `arg:"" help:"The new conversation."`
	Generation int    `placeholder:"N" help:"Fork from the end of this archived generation, not from the live one."`
	Title      string `help:"The fork's title. By default the source's, with (fork) after it."`
}

func (c forkCommand) Run(ctx context.Context, daemon *client.Client) error {
	schedules, err := daemon.Schedules(ctx, c.Name)
	if err != nil {
		return err
	}
	fork, err := daemon.Fork(ctx, c.Name, api.NewFork{Name: c.NewName, Generation: c.Generation, Title: c.Title})
	if err != nil {
		return err
	}
	return c.print(fork, func(t *table) {
		t.say("%s has the history of %s up to generation %d, and an empty workspace: %s", fork.Name, c.Name, fork.Session.Generation, fork.Workspace)
		if len(schedules) > 0 {
			t.say("Schedules that stay with %s: %d.", c.Name, len(schedules))
		}
	})
}
