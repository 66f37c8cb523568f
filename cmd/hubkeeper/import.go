package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"hubkeeper/internal/api"
	"hubkeeper/internal/client"
	"hubkeeper/internal/moving"
	"hubkeeper/internal/progress"
	"hubkeeper/internal/transcripts"
	"hubkeeper/provider"
)

type importCommand struct {
	report
	Name      string `arg:"" help:"The conversation. A new name creates it; a session that it has is archived."`
	File      string `arg:"" help:"A Claude Code transcript or a Codex rollout (.jsonl or .jsonl.zst), or a folder that export wrote. It is copied, and left unchanged."`
	Workspace string `placeholder:"DIR" help:"Copy this folder's contents into the workspace. Nothing is overwritten."`
	Memory    string `placeholder:"DIR" help:"Copy the CLI's memory: the folder that holds MEMORY.md."`
	Archives  string `placeholder:"DIR" help:"Copy older markdown archives, for the agent to read in /workspace/conversations/imported."`
	Agent     string `placeholder:"AGENT" help:"The agent of a new conversation. Otherwise it is the export's, or default."`
}

func (c importCommand) Run(ctx context.Context, daemon *client.Client) error {
	source := moving.Source{Path: c.File, Workspace: c.Workspace, Memory: c.Memory, Archives: c.Archives}
	var title string
	bundle, err := source.Bundle(ctx, api.MaxTranscriptBytes, func(path string) (transcript provider.Transcript, err error) {
		transcript, title, err = openImport(path)
		return transcript, err
	})
	if err != nil {
		return err
	}
	line := progress.Start(os.Stderr, "Importing "+c.Name)
	imported, err := daemon.ImportFor(ctx, c.Name, c.Agent, io.TeeReader(bundle, line))
	line.Stop()
	// A fault of the source breaks the upload, and is the better explanation.
	if err := cmp.Or(bundle.Close(), err); err != nil {
		return err
	}
	if title != "" && imported.Title != title {
		if imported, err = daemon.Rename(ctx, c.Name, api.NameChange{Title: &title}); err != nil {
			return fmt.Errorf("%s is imported, but without its title: %w", c.Name, err)
		}
	}
	schedules, err := daemon.Schedules(ctx, c.Name)
	if err != nil {
		return fmt.Errorf("%s is imported, but its schedules cannot be listed: %w", c.Name, err)
	}
	paused := slices.DeleteFunc(schedules, func(s api.Schedule) bool { return s.PausedFor == "" })
	return c.print(imported, func(t *table) {
		if imported.Session.ID == "" {
			t.say("%s is imported. It has no session yet.", c.Name)
		} else {
			t.say("%s continues session %s (%s).", c.Name, imported.Session.ID, size(imported.Session.Bytes))
		}
		if len(paused) > 0 {
			t.say("Paused schedules: %d. `hubkeeper schedule ls %s` lists them, and `hubkeeper schedule resume NAME` starts one.", len(paused), c.Name)
		}
	})
}

// openImport also returns a title that would not travel with the transcript: Codex keeps those in its home.
func openImport(path string) (_ provider.Transcript, title string, err error) {
	file, err := transcripts.Open(catalogs(), path)
	if err != nil {
		return nil, "", err
	}
	if file.Provider() != provider.Codex {
		return file, "", nil
	}
	label, err := file.Label()
	if err != nil {
		return nil, "", errors.Join(err, file.Close())
	}
	return file, label.Title, nil
}
