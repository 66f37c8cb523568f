package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"hubkeeper/internal/api"
	"hubkeeper/internal/client"
	"hubkeeper/internal/config"
	"hubkeeper/internal/oncall"
)

// askTimeout keeps a frozen daemon from freezing the command that would say so.
const askTimeout = 10 * time.Second

type whyCommand struct{ named }

func (c whyCommand) Run(ctx context.Context, env config.Environment) error {
	why, down, err := askDaemon(ctx, env, func(ctx context.Context, daemon *client.Client) (api.Why, error) { return daemon.Why(ctx, c.Name) })
	if err != nil {
		return err
	}
	if down != nil {
		why = api.Why{Conversation: c.Name, Finding: *down}
	}
	return c.print(why, func(t *table) { showWhy(t, why) })
}

// askDaemon turns a daemon that is not there into a finding, since that is the answer to the question.
func askDaemon[T any](ctx context.Context, env config.Environment, ask func(context.Context, *client.Client) (T, error)) (answer T, down *oncall.Finding, err error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	settings, err := config.LoadForClient(env)
	if err != nil {
		return answer, nil, err
	}
	// It takes no token to see that nothing answers, and a daemon that has never started has made none.
	token, tokenErr := settings.Token()
	daemon := client.At(settings.Listen, token)
	switch answer, err = ask(ctx, daemon); {
	case errors.Is(err, client.ErrNoDaemon):
		return answer, new(oncall.NoDaemon(daemon.Address())), nil
	case errors.Is(err, context.DeadlineExceeded):
		return answer, new(oncall.FrozenDaemon(daemon.Address(), askTimeout)), nil
	default:
		return answer, nil, cmp.Or(tokenErr, err)
	}
}

func showWhy(t *table, why api.Why) {
	showFinding(t, why.Conversation, why.Finding)
	if why.OldestUnanswered != nil {
		t.indented("  Waiting  ", fmt.Sprintf("%s, the oldest for %s", count(why.Unanswered, "message"), time.Since(*why.OldestUnanswered).Round(time.Second)))
	}
	for _, finding := range why.Also {
		t.row()
		showFinding(t, "Also", finding)
	}
}

func showFinding(t *table, subject string, f oncall.Finding) {
	t.say("%s: %s", subject, f.Summary)
	if !f.Since.IsZero() {
		t.indented("  Since    ", fmt.Sprintf("%s (%s)", f.Since.Local().Format(time.DateTime), ago(f.Since)))
	}
	if f.Next != "" {
		t.indented("  Next     ", f.Next)
	}
	if f.Help != "" {
		t.indented("  Help     ", f.Help)
	}
}
