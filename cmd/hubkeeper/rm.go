package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"hubkeeper/internal/api"
	"hubkeeper/internal/client"
)

type rmCommand struct {
	named
	Purge bool `help:"Also delete its workspace, transcripts and archive."`
	Yes   bool `short:"y" help:"Do not ask."`
}

func (c rmCommand) Run(ctx context.Context, daemon *client.Client) error {
	conversation, err := daemon.Conversation(ctx, c.Name)
	if refusal, ok := errors.AsType[*client.Refusal](err); ok && refusal.Status == http.StatusNotFound {
		return c.print(api.Removal{Name: c.Name}, func(t *table) { t.say("There is no conversation named %s.", c.Name) })
	}
	if err == nil && !c.Yes {
		err = c.confirm(ctx, daemon, conversation.Folder)
	}
	if err != nil {
		return err
	}
	removal, err := daemon.Remove(ctx, c.Name, c.Purge)
	if err != nil {
		return err
	}
	return c.print(removal, func(t *table) { t.say("Removed %s. Kept: %s.", c.Name, c.kept(removal.Kept)) })
}

func (c rmCommand) kept(folder string) string {
	if c.Purge {
		return "only its events and its spend"
	}
	return "its events, its spend, and its workspace, transcripts and archive in " + folder
}

func (c rmCommand) confirm(ctx context.Context, daemon *client.Client, folder string) error {
	why, err := daemon.Why(ctx, c.Name)
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "This stops %s, and deletes its messages (%d unanswered), its names and its part of the search index.\n", c.Name, why.Unanswered)
	fmt.Fprintf(os.Stderr, "It keeps %s.\n", c.kept(folder))
	if !agreed("Remove " + c.Name + "?") {
		return errors.New("nothing was removed; --yes skips the question")
	}
	return nil
}

func agreed(question string) bool {
	fmt.Fprint(os.Stderr, question+" [y/N] ")
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // No answer is a no.
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes"
}
