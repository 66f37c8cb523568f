package main

import (
	"context"

	"hubkeeper/internal/api"
	"hubkeeper/internal/client"
)

type tagCommand struct {
	named
	Tag string `arg:"" help:"The tag. An empty one clears it."`
}

func (c tagCommand) Run(ctx context.Context, daemon *client.Client) error {
	tagged, err := daemon.Rename(ctx, c.Name, api.NameChange{Tag: &c.Tag})
	if err != nil {
		return err
	}
	return c.print(tagged, func(t *table) { t.say("%s has the tag %q.", c.Name, tagged.Tag) })
}
