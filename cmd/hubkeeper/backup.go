package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"hubkeeper/internal/backup"
	"hubkeeper/internal/client"
	"hubkeeper/internal/progress"
)

type backupCommand struct {
	File         string `arg:"" help:"Where to write it. A file that is there is replaced once the new one is whole."`
	AllowMissing bool   `help:"Succeed, and replace the file, even if transcripts or archives are missing."`
	report
}

func (c backupCommand) Run(ctx context.Context, daemon *client.Client) error {
	if info, err := os.Lstat(c.File); c.File == "-" || err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file: name one, such as hub.tar.zst", c.File)
	}
	ctx, release := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer release()
	folder, err := os.Open(filepath.Dir(c.File))
	if err != nil {
		return err
	}
	defer folder.Close()
	partial, err := os.CreateTemp(folder.Name(), ".partial-hubkeeper-backup-")
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	summary, err := downloadBackup(ctx, daemon, partial)
	if err := errors.Join(err, partial.Close()); err != nil {
		return fmt.Errorf("no backup was written: %w", err)
	}
	name, failed := c.File, summary.Incomplete && !c.AllowMissing
	if _, err := os.Lstat(name); failed && err == nil {
		name += ".incomplete" // The last backup may hold the only copy of what this one lacks.
	}
	if err := errors.Join(os.Rename(partial.Name(), name), folder.Sync()); err != nil {
		return err
	}
	for _, warning := range summary.Warnings {
		warn(warning)
	}
	if failed {
		return fmt.Errorf("%s holds all else, but lacks history: put the files back from an earlier backup, or pass --allow-missing", name)
	}
	return c.print(summary, func(t *table) { t.say("Wrote %s. Conversations: %d.", c.File, summary.Conversations) })
}

// downloadBackup verifies the stream as it goes by.
func downloadBackup(ctx context.Context, daemon *client.Client, file *os.File) (backup.Summary, error) {
	line := progress.Start(os.Stderr, "backing up")
	defer line.Stop()
	body, err := daemon.Backup(ctx)
	if err != nil {
		return backup.Summary{}, err
	}
	defer body.Close()
	summary, err := backup.Verify(ctx, io.TeeReader(body, io.MultiWriter(file, line)))
	if unwritable, ok := errors.AsType[*os.PathError](err); ok {
		return summary, unwritable
	}
	switch {
	case ctx.Err() != nil:
		return summary, context.Cause(ctx)
	case err != nil:
		return summary, fmt.Errorf("%w: the daemon's log has the cause", err)
	}
	return summary, file.Sync()
}
