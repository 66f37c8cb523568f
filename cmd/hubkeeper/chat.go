package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"hubkeeper/internal/api"
	"hubkeeper/internal/client"
	"hubkeeper/internal/plaintext"
	"hubkeeper/internal/store"
)

type chatCommand struct {
	Name  string `arg:"" help:"The conversation. A new name creates it."`
	Agent string `help:"The agent of a new conversation. Unset, it is default."`
}

func (c chatCommand) Run(ctx context.Context, daemon *client.Client) error {
	if err := store.CheckName(c.Name); err != nil {
		return err
	}
	// The container starts while the first message is typed. Whatever keeps it from that, the message meets and reports.
	go func() { _, _ = daemon.WakeAhead(ctx, c.Name) }()
	var prompt, goOn string
	if isTerminal(os.Stdin) {
		prompt, goOn = c.Name+"> ", strings.Repeat(".", len(c.Name))+"> "
		defer fmt.Fprintln(os.Stderr) // Ctrl-D leaves the cursor after the prompt.
		fmt.Fprintln(os.Stderr, "Each line is a message; end one with \\ to go on. Ctrl-D leaves, and the conversation stays.")
	}
	lines := bufio.NewScanner(plaintext.Decode(os.Stdin))
	lines.Buffer(nil, api.MaxBodyBytes)
	if prompt != "" && isTerminal(os.Stdout) {
		return c.converse(ctx, daemon, lines, prompt, goOn)
	}
	for {
		fmt.Fprint(os.Stderr, prompt)
		typed := nextMessage(lines, goOn)
		if typed.text != "" {
			message, err := daemon.Put(ctx, c.Name, client.Question{
				NewMessage: api.NewMessage{Text: typed.text, Agent: c.Agent}, Notify: warn,
				Interim: func(post api.Post) { fmt.Fprintln(os.Stderr, chatPost(post)) },
			})
			if err != nil {
				return err
			}
			if err := printEnding(message); err != nil {
				warn(err.Error())
			}
		}
		if typed.last {
			return typed.err
		}
	}
}

// typedMessage has no text if it was blank. Only the last can have an error.
type typedMessage struct {
	text string
	last bool
	err  error
}

func nextMessage(lines *bufio.Scanner, goOn string) (typed typedMessage) {
	for continued := true; continued; {
		if typed.last = !lines.Scan(); typed.last {
			break
		}
		var line string
		if line, continued = strings.CutSuffix(lines.Text(), `\`); continued {
			line += "\n"
			fmt.Fprint(os.Stderr, goOn)
		}
		typed.text += asUTF8(line)
	}
	// Half of a message must not be sent.
	if typed.err = lines.Err(); errors.Is(typed.err, bufio.ErrTooLong) {
		return typedMessage{last: true, err: client.ErrTooLarge}
	}
	if strings.TrimSpace(typed.text) == "" {
		typed.text = ""
	}
	return typed
}
