package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"hubkeeper/internal/api"
	"hubkeeper/internal/client"
	"hubkeeper/internal/plaintext"
	"hubkeeper/internal/store"
)

type sendCommand struct {
	report
	Name    string        `arg:"" help:"The conversation. A new name creates it."`
	Text    []string      `arg:"" optional:"" help:"The message, in quotes. With none, or -, it is read from standard input."`
	Agent   string        `help:"The agent of a new conversation. Unset, it is default."`
	File    []string      `placeholder:"PATH" sep:"none" help:"A file to put in the workspace, or - for standard input. Repeat it for up to 10 files, of 100 MiB together."`
	Save    string        `placeholder:"DIR" xor:"save" help:"Save the files that the agent sends in this folder. None is overwritten."`
	Steer   bool          `help:"Join the running turn, if there is one, instead of waiting for its end."`
	Key     string        `help:"An idempotency key: sending again with the same one queues nothing new."`
	NoWait  bool          `xor:"save" help:"Print the message's id instead of waiting for its reply."`
	Timeout time.Duration `help:"Stop waiting after this long. The message stays queued."`
}

func (c sendCommand) Run(ctx context.Context, daemon *client.Client) error {
	uploads, closeUploads, err := openUploads(c.File)
	defer closeUploads()
	if err != nil {
		return err
	}
	text, err := c.text()
	if err != nil {
		return err
	}
	posted := api.NewMessage{Text: text, Agent: c.Agent, Steer: c.Steer}
	if c.NoWait {
		message, err := daemon.PostAs(ctx, c.Name, posted, c.Key, 0, uploads...)
		if err != nil {
			return err
		}
		return c.print(message, func(t *table) { t.row(message.ID) })
	}
	if c.Save != "" {
		if err := os.MkdirAll(c.Save, 0o750); err != nil {
			return fmt.Errorf("--save: %w", err)
		}
	}
	if c.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.Timeout)
		defer cancel()
	}
	key := cmp.Or(c.Key, rand.Text())
	var unsaved error
	message, err := daemon.Put(ctx, c.Name, client.Question{
		NewMessage: posted, Files: uploads, Key: key, Notify: warn,
		Interim: func(post api.Post) { unsaved = errors.Join(unsaved, c.takePost(ctx, daemon, post, key)) },
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("no reply within %s; an accepted message stays queued: to wait again, repeat this with --key=%s", c.Timeout, key)
	}
	if err != nil {
		return err
	}
	if unsaved != nil {
		warn(unsaved.Error())
	}
	if err := c.printResult(message); err != nil || unsaved == nil {
		return err
	}
	return exitStatus(1)
}

func (c sendCommand) printResult(message api.Message) error {
	if !c.JSON {
		return printEnding(message)
	}
	if err := c.print(message, nil); err != nil || message.Status == store.Answered {
		return err
	}
	return exitStatus(1)
}

func (c sendCommand) text() (string, error) {
	if text := strings.Join(c.Text, " "); len(c.Text) > 0 && text != "-" {
		return text, nil
	}
	stdinIsAFile := slices.ContainsFunc(c.File, isStdin)
	switch {
	case len(c.Text) == 0 && (stdinIsAFile || len(c.File) > 0 && isTerminal(os.Stdin)):
		return "", nil
	case stdinIsAFile:
		return "", errors.New("standard input cannot be both the message and a file")
	case isTerminal(os.Stdin):
		warn("type the message, then Ctrl-D")
	}
	text, err := io.ReadAll(io.LimitReader(plaintext.Decode(os.Stdin), api.MaxBodyBytes+1))
	if len(text) > api.MaxBodyBytes {
		return "", client.ErrTooLarge
	}
	return asUTF8(strings.TrimRight(string(text), "\r\n")), err
}

// asUTF8 does not refuse, since a piped log may hold a stray byte.
func asUTF8(input string) string {
	if utf8.ValidString(input) {
		return input
	}
	warn("the input is not all UTF-8, so some characters are sent as U+FFFD: convert it first, with iconv")
	return string([]rune(input))
}

func printEnding(message api.Message) error {
	switch {
	case message.Status == store.Failed:
		return errors.New(message.Error)
	case message.Reply == "":
		warn("the agent ended its turn with nothing to say")
		return nil
	}
	_, err := fmt.Println(plaintext.Printable(message.Reply))
	return err
}
