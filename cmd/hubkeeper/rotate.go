package main

import (
	"context"

	"hubkeeper/internal/client"
)

type rotateCommand struct{ named }

func (c rotateCommand) Run(ctx context.Context, daemon *client.Client) error {
	rotated, err := daemon.Rotate(ctx, c.Name)
	if err != nil {
		return err
	}
	return c.print(rotated, func(t *table) {
		t.say("%s is now in generation %d.", c.Name, rotated.Session.Generation)
		if summary := rotated.Archives[len(rotated.Archives)-1].Markdown; summary != "" {
			t.say("Summary: %s", summary)
		}
	})
}
