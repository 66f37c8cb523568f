package main

import (
	"context"

	"hubkeeper/internal/api"
	"hubkeeper/internal/client"
	"hubkeeper/internal/store"
)

type allowCommand struct {
	Add allowAddCommand    `cmd:"" default:"withargs" help:"Have a sender heard. The word add can be left out."`
	Ls  allowListCommand   `cmd:"" help:"List who is heard, and who has asked to be."`
	Rm  allowRemoveCommand `cmd:"" help:"Withdraw an approval, or dismiss a request."`
}

type namedSender struct {
	report
	Sender string `arg:"" help:"telegram:ID or slack:ID."`
}

type allowAddCommand struct{ namedSender }

func (c allowAddCommand) Run(ctx context.Context, daemon *client.Client) error {
	sender, err := daemon.Allow(ctx, c.Sender)
	if err != nil {
		return err
	}
	return c.print(sender, func(t *table) { t.say("%s is heard from their next message on.", sender.Sender) })
}

type allowRemoveCommand struct{ namedSender }

func (c allowRemoveCommand) Run(ctx context.Context, daemon *client.Client) error {
	sender, err := daemon.Disallow(ctx, c.Sender)
	if err != nil {
		return err
	}
	return c.print(sender, func(t *table) {
		t.say("%s is not heard.", sender.Sender)
		if sender.Cancelled > 0 {
			t.say("Queued messages of theirs that were cancelled: %d.", sender.Cancelled)
		}
		for _, name := range sender.Conversations {
			t.say("%s no longer sends to their direct chat unasked: `hubkeeper route default` sets a destination.", name)
		}
		for _, name := range sender.Schedules {
			t.say("The schedule %s still sends to their direct chat: `hubkeeper schedule rm %s` ends that.", name, name)
		}
	})
}

type allowListCommand struct{ report }

func (c allowListCommand) Run(ctx context.Context, daemon *client.Client) error {
	senders, err := daemon.Senders(ctx)
	if err != nil {
		return err
	}
	return c.print(api.Page[store.ChatSender]{Items: senders}, func(t *table) {
		if len(senders) == 0 {
			t.say("Nobody is heard, and nobody has asked to be.")
			return
		}
		t.row("SENDER", "STATE", "WHEN", "CHAT", "NAME", "CHAT NAME")
		for _, s := range senders {
			state, when := "allowed", s.AllowedAt
			if when == nil {
				state, when = "asking", s.AskedAt
			}
			t.row(s.Sender, state, ago(*when), s.Chat, s.Name, s.ChatName)
		}
	})
}
