// Package inbound is the way in from chats: who is heard, where a message goes, and the listeners that bring it.
package inbound

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"

	"github.com/rs/zerolog"

	"hubkeeper/internal/channel"
	"hubkeeper/internal/files"
	"hubkeeper/internal/layout"
	"hubkeeper/internal/plaintext"
	"hubkeeper/internal/store"
)

const (
	maxTextBytes = 1 << 20
	// maxNames bounds the search for a free name for a chat's conversation.
	maxNames = 16
)

var errNoConversation = errors.New("no conversation could be made for the chat")

// Inbox takes one bot's messages.
type Inbox struct {
	store   *store.Store
	data    layout.Data
	chat    channel.Chat
	log     zerolog.Logger
	signs   *signs
	remarks chan remark
}

// NewInbox returns one that takes messages at once. Only while it runs does it say or show anything in a chat.
func NewInbox(s *store.Store, data layout.Data, chat channel.Chat, log zerolog.Logger) *Inbox {
	in := &Inbox{
		store: s, data: data, chat: chat, log: log.With().Str("channel", string(chat.Name())).Logger(),
		remarks: make(chan remark, maxRemarks),
	}
	in.signs = newSigns(s, chat, in.remark)
	return in
}

// Run does the work that no message waits for, until ctx ends.
func (in *Inbox) Run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { in.signs.run(ctx) })
	loops.Go(func() { in.sendRemarks(ctx) })
	loops.Wait()
}

// Accept is channel.Inbox's. It fails only for a reason that can pass, such as a database that is down.
func (in *Inbox) Accept(ctx context.Context, m channel.Incoming) error {
	if !m.Direct && !m.Addresses {
		return nil
	}
	if m.ReplyTo == (channel.Address{}) {
		m.ReplyTo = m.From
	}
	if m.ID == "" || !idPattern().MatchString(m.SenderID) || !isAddress(m.From) || !isAddress(m.ReplyTo) {
		in.log.Warn().Str("sender", inertName(m.SenderID)).Str("chat", inertName(m.From.String())).Msg("a message with unusable ids was dropped")
		return nil
	}
	m.Text, m.SenderName, m.ChatName = plaintext.Cut(m.Text, maxTextBytes), inertName(m.SenderName), inertName(m.ChatName)
	err := in.take(ctx, m)
	if errors.Is(err, store.ErrNoAgent) || errors.Is(err, errNoConversation) || store.IsBadData(err) {
		in.log.Error().Err(err).Str("chat", m.From.String()).Msg("a message cannot be stored, and was turned away")
		in.remark(m.ReplyTo, "Your message could not be stored, and will not be answered. The operator's log says why.")
		return nil
	}
	return err
}

// Moved is channel.Inbox's.
func (in *Inbox) Moved(ctx context.Context, from, to string) error {
	in.log.Info().Str("chat", from).Str("now", to).Msg("a chat has a new id")
	name := in.chat.Name()
	return in.store.MoveChat(ctx, store.ToChannel(name, channel.Address{Chat: from}), store.ToChannel(name, channel.Address{Chat: to}))
}

// take admits the message anew after each slow step, so that it goes by the routes and approvals of the moment.
func (in *Inbox) take(ctx context.Context, m channel.Incoming) error {
	arrival, unfetched := in.arrival(m), m.Files
	var attached attachments
	defer attached.close()
	for named := 0; named < maxNames; {
		admission, err := in.store.Admit(ctx, arrival)
		switch {
		case err != nil, admission.Repeat, admission.BeforeApproval:
			return err
		case !admission.Allowed:
			return in.turnAway(ctx, m, arrival)
		case len(unfetched) > 0:
			attached.fetchAll(ctx, in.data, unfetched)
			unfetched = nil
		case admission.Conversation == "":
			err = in.store.CreateForChat(ctx, admission, conversationName(admission, named))
			named++
		default:
			if err = in.deliver(ctx, m, admission, &attached); !store.IsOvertaken(err) {
				return err
			}
			continue
		}
		if err != nil {
			return err
		}
	}
	return errNoConversation
}

func (in *Inbox) deliver(ctx context.Context, m channel.Incoming, admission store.Admission, attached *attachments) error {
	if err := in.store.AdoptChat(ctx, admission); err != nil {
		return err
	}
	mail := admission.Mail(m.Text, prompt(m, admission.Arrival)+attached.missing)
	stored, err := files.Send(ctx, in.store, in.data, mail, attached.uploads()...)
	if err != nil && len(attached.copies) > 0 && ctx.Err() == nil && !store.IsOvertaken(err) && !store.IsFromDatabase(err) {
		in.log.Warn().Err(err).Str("conversation", mail.Conversation).Msg("cannot put a message's files in the workspace")
		for _, file := range attached.copies {
			mail.Prompt += missing(file.name, errors.New("it could not be put in your workspace"))
		}
		stored, err = in.store.Send(ctx, mail)
	}
	if err == nil {
		in.signs.show(m, stored)
	}
	return err
}

func (in *Inbox) arrival(m channel.Incoming) store.Arrival {
	name := in.chat.Name()
	// Two bots can have chats with one id, and messages with one id in them.
	receipt := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", name, in.chat.Account(), m.From.Chat, m.ID))
	return store.Arrival{
		Receipt: receipt[:], Sender: string(name) + ":" + m.SenderID, From: store.ToChannel(name, m.From), ReplyTo: store.ToChannel(name, m.ReplyTo),
		ReplayOf: m.ReplayOf,
	}
}
