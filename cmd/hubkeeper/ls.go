package main

import (
	"context"

	"hubkeeper/internal/api"
	"hubkeeper/internal/client"
	"hubkeeper/internal/plaintext"
)

// cellBytes keeps one long title from pushing a table off the screen.
const cellBytes = 60

type lsCommand struct {
	report
	After string `placeholder:"NAME" help:"Start after this name."`
	All   bool   `help:"List every conversation, not just the first 1,000."`
}

func (c lsCommand) Run(ctx context.Context, daemon *client.Client) error {
	var conversations []api.Summary
	for after := c.After; ; {
		page, err := daemon.Conversations(ctx, after)
		if err != nil {
			return err
		}
		if conversations, after = append(conversations, page.Items...), page.Next; after == "" {
			break
		}
		if !c.All {
			defer warn("there are more: add --after " + after + ", or --all")
			break
		}
	}
	return c.print(conversations, func(t *table) {
		if len(conversations) == 0 {
			t.say("No conversations yet. Start one with `hubkeeper send NAME TEXT`.")
			return
		}
		t.row("NAME", "STATE", "GEN", "SIZE", "ACTIVE", "AGENT", "TAG", "TITLE")
		for _, c := range conversations {
			t.row(c.Name, c.State, c.Session.Generation, size(c.Session.Bytes), ago(c.ActiveAt), c.Agent,
				plaintext.Cut(c.Tag, cellBytes), plaintext.Cut(c.Title, cellBytes))
		}
	})
}
