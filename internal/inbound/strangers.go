package inbound

import (
	"context"
	"time"

	"github.com/google/uuid"

	"hubkeeper/internal/channel"
	"hubkeeper/internal/store"
)

const (
	// maxRemarks bounds those that wait. More are dropped, so that strangers cannot use up the bot's rate limit.
	maxRemarks    = 16
	remarkTimeout = 10 * time.Second
	remarkPause   = 250 * time.Millisecond
)

// remark is the supervisor's word on a message that no turn has taken. It is tried once.
type remark struct {
	to   channel.Address
	text string
}

func (in *Inbox) turnAway(ctx context.Context, m channel.Incoming, arrival store.Arrival) error {
	isNew, tell, err := in.store.RecordChatRequest(ctx, store.ChatSender{Sender: arrival.Sender, Name: m.SenderName, Chat: arrival.From, ChatName: m.ChatName})
	if err != nil {
		return err
	}
	command := "hubkeeper allow " + arrival.Sender
	if isNew {
		in.log.Info().Str("sender", arrival.Sender).Str("name", m.SenderName).Str("chat", string(arrival.From)).
			Msg("a stranger asks to be heard: `" + command + "` approves")
	}
	if tell {
		in.remark(m.ReplyTo, "An operator must approve you before I can answer. Once they have, send your message again. Their command is: "+command)
	}
	return nil
}

func (in *Inbox) remark(to channel.Address, text string) {
	select {
	case in.remarks <- remark{to, text}:
	default:
	}
}

func (in *Inbox) sendRemarks(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case r := <-in.remarks:
			sending, cancel := context.WithTimeout(ctx, remarkTimeout)
			err := in.chat.Send(sending, r.to, channel.Outgoing{
				ID: uuid.NewString(), Kind: string(store.PostNotice), CreatedAt: time.Now(), Text: r.text, Plain: true,
			})
			cancel()
			if err != nil && ctx.Err() == nil {
				in.log.Warn().Err(err).Str("chat", r.to.String()).Msg("cannot tell a sender what became of their message")
			}
			pause(ctx, max(remarkPause, failureOf(err).RetryAfter))
		}
	}
}
