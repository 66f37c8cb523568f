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
	var prompt, goOn string
	if isTerminal(os.Stdin) {
		prompt, goOn = c.Name+"> ", strings.Repeat(".", len(c.Name))+"> "
		defer fmt.Fprintln(os.Stderr) // Ctrl-D leaves the cursor after the prompt.
		fmt.Fprintln(os.Stderr, "Each line is a message; end one with \\ to go on. Ctrl-D leaves, and the conversation stays.")
	}
	lines := bufio.NewScanner(stdinText())
	lines.Buffer(nil, api.MaxBodyBytes)
	for {
		fmt.Fprint(os.Stderr, prompt)
		text, more := nextMessage(lines, goOn)
		// Half of a message must not be sent.
		if errors.Is(lines.Err(), bufio.ErrTooLong) {
			return client.ErrTooLarge
		}
		if strings.TrimSpace(text) != "" {
			message, err := daemon.AskAs(ctx, c.Name, api.NewMessage{Text: text, Agent: c.Agent}, "", warn)
			if err != nil {
				return err
			}
			if err := printEnding(message); err != nil {
				warn(err.Error())
			}
		}
		if !more {
			return lines.Err()
		}
	}
}

func nextMessage(lines *bufio.Scanner, goOn string) (text string, more bool) {
	for lines.Scan() {
		line, continued := strings.CutSuffix(lines.Text(), `\`)
		if !continued {
			return text + line, true
		}
		text += line + "\n"
		fmt.Fprint(os.Stderr, goOn)
	}
	return text, false
}
