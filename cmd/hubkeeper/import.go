package main

import (
	"context"
	"fmt"
	"os"

	"hubkeeper/internal/api"
	"hubkeeper/internal/client"
)

type importCommand struct {
	report
	Name string `arg:"" help:"The conversation. A new name creates it; a session that it has is archived."`
	File string `arg:"" help:"A Claude Code transcript (.jsonl). It is copied, and left unchanged."`
}

func (c importCommand) Run(ctx context.Context, daemon *client.Client) error {
	file, err := openTranscript(c.File)
	if err != nil {
		return err
	}
	defer file.Close()
	imported, err := daemon.Import(ctx, c.Name, file)
	if err != nil {
		return err
	}
	return c.print(imported, func(t *table) {
		t.say("%s continues session %s (%s).", c.Name, imported.Session.ID, size(imported.Session.Bytes))
	})
}

// openTranscript looks before it opens, because opening a FIFO would wait for a writer.
func openTranscript(path string) (*os.File, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file: name one session's .jsonl", path)
	case info.Size() > api.MaxTranscriptBytes:
		return nil, fmt.Errorf("%s is over the limit of %s", path, size(api.MaxTranscriptBytes))
	}
	return os.Open(path)
}
