package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"hubkeeper/internal/client"
)

type logsCommand struct {
	named
	Runs int `default:"5" help:"How many of the latest runs to show."`
}

func (c logsCommand) Run(ctx context.Context, daemon *client.Client) error {
	logs, err := daemon.Logs(ctx, c.Name, c.Runs)
	if err != nil {
		return err
	}
	return c.print(logs, func(t *table) {
		if len(logs) == 0 {
			t.say("%s has no run on record.", c.Name)
		}
		for _, run := range slices.Backward(logs) {
			ending := "still running"
			if run.StopReason != "" {
				ending = strings.TrimSuffix(string(run.StopReason)+": "+run.StopDetail, ": ")
			}
			t.say("run %s, started %s, %s", run.ID, run.StartedAt.Local().Format(time.DateTime), ending)
			if run.Stderr == "" {
				t.indented("  ", "(nothing on standard error)")
			}
			// The bar keeps an agent's line from passing for one of ours.
			for line := range strings.Lines(run.Stderr) {
				t.indented("  | ", strings.TrimRight(line, "\r\n"))
			}
		}
	})
}
