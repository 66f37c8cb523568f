package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"hubkeeper/internal/api"
	"hubkeeper/internal/client"
	"hubkeeper/internal/plaintext"
	"hubkeeper/internal/store"
)

type archiveCommand struct {
	Ls      archiveLsCommand      `cmd:"" help:"List the generations that have ended."`
	Cat     archiveCatCommand     `cmd:"" help:"Print a generation's transcript, byte for byte."`
	Verify  archiveVerifyCommand  `cmd:"" help:"Check every compressed original against its recorded SHA-256."`
	Restore archiveRestoreCommand `cmd:"" help:"Make an archived generation the live session again. The present one is archived."`
	Prune   archivePruneCommand   `cmd:"" help:"Delete old originals for good. Their summaries stay, and search still finds them."`
}

// anyNamed is embedded in the commands that act on one conversation or on all.
type anyNamed struct {
	report
	Name string `arg:"" optional:"" help:"The conversation. With none, all."`
}

type archiveLsCommand struct{ anyNamed }

func (c archiveLsCommand) Run(ctx context.Context, daemon *client.Client) error {
	archives, err := daemon.Archives(ctx, c.Name)
	if err != nil {
		return err
	}
	return c.print(archives, func(t *table) {
		if len(archives) == 0 {
			t.say("Nothing has been rotated yet.")
		}
		listArchives(t, archives)
	})
}

func listArchives(t *table, archives []api.Archive) {
	if len(archives) > 0 {
		t.row("NAME", "GEN", "ROTATED", "REASON", "SIZE", "STORED", "ORIGINAL", "TITLE")
	}
	for _, a := range archives {
		t.row(a.Conversation, a.Generation, ago(a.RotatedAt), a.Reason, size(a.Bytes), size(a.StoredBytes), originalState(a), plaintext.Cut(a.Title, cellBytes))
	}
	for _, a := range archives {
		if a.Error != "" {
			t.say("%s generation %d: %s", a.Conversation, a.Generation, a.Error)
		}
	}
}

func originalState(a api.Archive) string {
	switch {
	case a.Error != "":
		return "FAULT"
	case a.State == store.Switched:
		return "not compressed yet"
	case a.State == store.Pruned:
		return "pruned"
	case a.Original == "":
		return "was missing"
	default:
		return "compressed"
	}
}

type archiveCatCommand struct {
	Name       string `arg:"" help:"The conversation."`
	Generation int    `arg:"" help:"The generation, as archive ls shows it."`
	Markdown   bool   `help:"Print the summary instead."`
}

func (c archiveCatCommand) Run(ctx context.Context, daemon *client.Client) error {
	open := daemon.Markdown
	if !c.Markdown {
		if isTerminal(os.Stdout) {
			return errors.New("the original can hold terminal control codes: redirect it, pipe it to less, or use --markdown")
		}
		open = daemon.Original
	}
	content, err := open(ctx, c.Name, c.Generation)
	if err != nil {
		return err
	}
	defer content.Close()
	if _, err := io.Copy(os.Stdout, content); err != nil {
		return fmt.Errorf("the output is not whole (%w): run `hubkeeper archive verify %s`", err, c.Name)
	}
	return nil
}

type archiveVerifyCommand struct{ anyNamed }

func (c archiveVerifyCommand) Run(ctx context.Context, daemon *client.Client) error {
	archives, err := daemon.Archives(ctx, c.Name)
	if err != nil {
		return err
	}
	var faulty []api.Archive
	for i, a := range archives {
		if archives[i], err = daemon.Verify(ctx, a.Conversation, a.Generation); err != nil {
			return err
		}
		if archives[i].Error != "" {
			faulty = append(faulty, archives[i])
		}
	}
	err = c.print(archives, func(t *table) {
		listArchives(t, faulty)
		t.say("%d of %d generations are sound.", len(archives)-len(faulty), len(archives))
	})
	if len(faulty) > 0 {
		return cmp.Or[error](err, exitStatus(1))
	}
	return err
}

type archiveRestoreCommand struct {
	named
	Generation int `arg:"" help:"The generation, as archive ls shows it."`
}

func (c archiveRestoreCommand) Run(ctx context.Context, daemon *client.Client) error {
	restored, err := daemon.Restore(ctx, c.Name, c.Generation)
	if err != nil {
		return err
	}
	return c.print(restored, func(t *table) {
		t.say("%s goes on from the end of generation %d, as generation %d.", c.Name, c.Generation, restored.Session.Generation)
	})
}

type archivePruneCommand struct {
	anyNamed
	OlderThanDays float64 `required:"" placeholder:"DAYS" help:"Prune generations that ended more than this many days ago."`
	DryRun        bool    `help:"Only list what would be deleted."`
}

func (c archivePruneCommand) Run(ctx context.Context, daemon *client.Client) error {
	pruned, err := daemon.Prune(ctx, api.Pruning{Conversation: c.Name, OlderThanDays: c.OlderThanDays, DryRun: c.DryRun})
	if err != nil {
		return err
	}
	return c.print(pruned, func(t *table) {
		listArchives(t, pruned)
		var bytes int64
		for _, a := range pruned {
			bytes += a.StoredBytes
		}
		verb := "Deleted"
		if c.DryRun {
			verb = "Would delete"
		}
		t.say("%s the originals of %d generations, %s.", verb, len(pruned), size(bytes))
	})
}
