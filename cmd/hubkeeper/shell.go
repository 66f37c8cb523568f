package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/term"

	"hubkeeper/internal/client"
	"hubkeeper/internal/config"
	"hubkeeper/internal/shim/shellwire"
)

// slowShell is when the operator is told what the wait is for.
const slowShell = 3 * time.Second

type shellCommand struct {
	Name    string   `arg:"" help:"The conversation."`
	Command []string `arg:"" optional:"" help:"What to run in place of bash, after --."`
}

func (c shellCommand) Run(ctx context.Context, daemon *client.Client, env config.Environment) error {
	start := shellwire.Start{Argv: c.Command}
	if len(start.Argv) == 0 {
		start.Argv = []string{"bash"}
	}
	onTerminal := term.IsTerminal(syscall.Stdin) && term.IsTerminal(syscall.Stdout)
	notice := time.AfterFunc(slowShell, func() {
		if onTerminal {
			warn("waiting for " + c.Name + "'s container")
		}
	})
	stream, err := daemon.Shell(ctx, c.Name)
	notice.Stop()
	if err != nil {
		return err
	}
	defer stream.Close()

	var exit shellwire.Exit
	if onTerminal {
		start.Term = cmp.Or(env["TERM"], "xterm")
		exit, err = attachTerminal(ctx, stream, start)
	} else {
		exit, err = shellwire.New(stream, stream).Attach(start, os.Stdin, os.Stdout, os.Stderr, nil)
	}
	if errors.Is(err, shellwire.ErrCut) {
		return fmt.Errorf("%w: if its container stopped, `hubkeeper show %s` says why", err, c.Name)
	} else if err != nil {
		return err
	}
	if exit.Error != "" {
		warn(exit.Error)
	}
	return exitStatus(exit.Code)
}

// attachTerminal passes every key and change of size on, and leaves the terminal as it found it, also on a signal.
func attachTerminal(ctx context.Context, stream io.ReadWriteCloser, start shellwire.Start) (shellwire.Exit, error) {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	defer stop()
	before, err := term.MakeRaw(syscall.Stdin)
	if err != nil {
		return shellwire.Exit{}, err
	}
	defer func() { _ = term.Restore(syscall.Stdin, before) }() // It fails only on a terminal that has gone.

	changes, resizes := make(chan os.Signal, 1), make(chan shellwire.Size, 1)
	signal.Notify(changes, syscall.SIGWINCH)
	go func() {
		for {
			select {
			case <-changes:
				resizes <- terminalSize()
			case <-ctx.Done():
				_ = stream.Close() // This ends Attach.
				return
			}
		}
	}()
	start.Size = new(terminalSize())
	return shellwire.New(stream, stream).Attach(start, os.Stdin, os.Stdout, os.Stderr, resizes)
}

func terminalSize() shellwire.Size {
	columns, rows, _ := term.GetSize(syscall.Stdout) // Programs take zero for an unknown size.
	return shellwire.Size{Rows: uint16(rows), Columns: uint16(columns)}
}
