package main

import (
	"context"

	"hubkeeper/internal/api"
	"hubkeeper/internal/client"
)

type renameCommand struct {
	named
	Title string `arg:"" help:"The title. An empty one clears it."`
}

func (c renameCommand) Run(ctx context.Context, daemon *client.Client) error {
	renamed, err := daemon.Rename(ctx, c.Name, api.NameChange{Title: &c.Title})
	if err != nil {
		return err
	}
	return c.print(renamed, func(t *table) { t.say("%s has the title %q.", c.Name, renamed.Title) })
}
