package main

import (
	"context"

	"hubkeeper/internal/client"
)

// named is embedded in the commands that act on one existing conversation.
type named struct {
	report
	Name string `arg:"" help:"The conversation."`
}

type showCommand struct{ named }

func (c showCommand) Run(ctx context.Context, daemon *client.Client) error {
	shown, err := daemon.Conversation(ctx, c.Name)
	if err != nil {
		return err
	}
	return c.print(shown, func(t *table) {
		t.row("Name", shown.Name)
		t.row("Agent", shown.Agent)
		t.row("Title", shown.Title)
		t.row("Tag", shown.Tag)
		t.row("State", shown.State)
		t.row("Host", shown.Host)
		if shown.KeepWarm {
			t.row("Kept warm", "yes")
		}
		t.row("Active", ago(shown.ActiveAt))
		t.row("Generation", shown.Session.Generation)
		t.row("Session", shown.Session.ID)
		t.row("Provider", shown.Session.Provider)
		t.row("Size", size(shown.Session.Bytes))
		t.row("Transcript", shown.Session.Transcript)
		t.row("Workspace", shown.Workspace)
		if len(shown.Archives) > 0 {
			t.row()
			t.row("GEN", "ROTATED", "REASON", "SIZE", "SUMMARY")
		}
		for _, a := range shown.Archives {
			t.row(a.Generation, ago(a.RotatedAt), a.Reason, size(a.Bytes), a.Markdown)
		}
		if len(shown.Runs) > 0 {
			t.row()
			t.row("RUN", "STARTED", "STOPPED FOR", "DETAIL")
		}
		for _, run := range shown.Runs {
			t.row(run.ID, ago(run.StartedAt), run.StopReason, run.StopDetail)
		}
	})
}
