package main

import (
	"context"

	"hubkeeper/internal/client"
	"hubkeeper/internal/plaintext"
)

// cellBytes keeps one long title from pushing a table off the screen.
const cellBytes = 60

type lsCommand struct{ report }

func (c lsCommand) Run(ctx context.Context, daemon *client.Client) error {
	conversations, err := daemon.Conversations(ctx)
	if err != nil {
		return err
	}
	return c.print(conversations, func(t *table) {
		if len(conversations) == 0 {
			t.say("No conversations yet. Start one with `hubkeeper send NAME TEXT`.")
			return
		}
		t.row("NAME", "STATE", "GEN", "SIZE", "ACTIVE", "TAG", "TITLE")
		for _, c := range conversations {
			t.row(c.Name, c.State, c.Session.Generation, size(c.Session.Bytes), ago(c.ActiveAt),
				plaintext.Cut(c.Tag, cellBytes), plaintext.Cut(c.Title, cellBytes))
		}
	})
}
