package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"

	"hubkeeper/internal/client"
	"hubkeeper/internal/moving"
	"hubkeeper/internal/progress"
	"hubkeeper/internal/store"
)

type exportCommand struct {
	report
	Name string `arg:"" help:"The conversation. It goes on serving."`
	Dir  string `arg:"" optional:"" help:"A new or empty folder. The default is ./NAME."`
}

type exportResult struct {
	Folder      string `json:"folder"`
	Generations int    `json:"generations"`
	Messages    int64  `json:"messages"`
}

func (c exportCommand) Run(ctx context.Context, daemon *client.Client) error {
	if err := store.CheckName(c.Name); err != nil {
		return err
	}
	folder := cmp.Or(c.Dir, c.Name)
	line := progress.Start(os.Stderr, "Exporting "+c.Name)
	manifest, err := moving.Save(ctx, folder, line, func() (io.ReadCloser, error) { return daemon.Export(ctx, c.Name) })
	line.Stop()
	if err != nil {
		return err
	}
	exported := manifest.Conversation
	if exported.LeftOut != "" {
		return fmt.Errorf("%s holds all else, but %s", folder, exported.LeftOut)
	}
	return c.print(exportResult{folder, len(exported.Generations), exported.Messages}, func(t *table) {
		t.say("%s is exported to %s. Ended generations: %d. Messages: %d.", c.Name, folder, len(exported.Generations), exported.Messages)
	})
}
