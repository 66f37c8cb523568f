package store

import (
	"context"
	"time"

	"hubkeeper/internal/runstate"
)

const (
	// MaxChatRequests bounds the strangers' requests that are kept. The oldest gives way.
	MaxChatRequests = 100
	// maxStrangersTold bounds the record of who was told to ask an operator. Once it is full, nobody more is.
	maxStrangersTold = 10_000
)

// ChatSender is a person who is heard, or has asked to be. The names are their own choice, and empty if they never asked.
type ChatSender struct {
	// Sender is CHANNEL:ID.
	Sender string `json:"sender"`
	// AllowedAt is null for a request.
	AllowedAt *time.Time `json:"allowed_at"`
	Name      string     `json:"name"`
	// Chat is where they last asked, at AskedAt.
	Chat     Destination `json:"chat"`
	ChatName string      `json:"chat_name"`
	AskedAt  *time.Time  `json:"asked_at"`
}

const chatSenderColumns = `sender, allowed_at, name, chat, chat_name, asked_at`

func (c *ChatSender) fields() []any {
	return []any{&c.Sender, &c.AllowedAt, &c.Name, &c.Chat, &c.ChatName, &c.AskedAt}
}

// ChatSenders returns one page, in order, of those that sort after the given one.
func (s *Store) ChatSenders(ctx context.Context, after string, limit int) ([]ChatSender, error) {
	return list(ctx, s, `SELECT `+chatSenderColumns+` FROM chat_senders WHERE sender > $1 ORDER BY sender LIMIT $2`,
		args{after, limit}, (*ChatSender).fields)
}

// ChatRequests returns the strangers who have asked to be heard, the latest first.
func (s *Store) ChatRequests(ctx context.Context) ([]ChatSender, error) {
	return list(ctx, s, `SELECT `+chatSenderColumns+` FROM chat_senders WHERE allowed_at IS NULL ORDER BY asked_at DESC`, nil, (*ChatSender).fields)
}

// Allow has a sender heard from now on.
func (s *Store) Allow(ctx context.Context, sender string) (c ChatSender, err error) {
	err = s.row(ctx, `
		INSERT INTO chat_senders AS old (sender, allowed_at) VALUES ($1, now())
		ON CONFLICT (sender) DO UPDATE SET allowed_at = coalesce(old.allowed_at, now()) RETURNING `+chatSenderColumns, args{sender}, c.fields()...)
	return c, err
}

// Withdrawal is a sender as they were, and what their removal came to.
type Withdrawal struct {
	ChatSender
	// Cancelled counts their messages that were still queued.
	Cancelled int `json:"cancelled"`
	// Conversations had their direct chat as the default destination, and now have none.
	Conversations []string `json:"conversations"`
	// Schedules name that chat themselves, and go on sending to it.
	Schedules []string `json:"schedules"`
}

// directChats are those of the sender $1. On Telegram, that has the sender's id. On Slack, only their messages tell.
const directChats = `(SELECT $1::text UNION SELECT split_part(destination, '/', 1) FROM messages
	WHERE $1 LIKE 'slack:%' AND source = 'chat' AND sender = $1 AND destination LIKE 'slack:D%')`

// Disallow dismisses a request or withdraws an approval. The latter cancels the sender's queued messages, and leaves no
// conversation with their direct chat as its default destination.
func (s *Store) Disallow(ctx context.Context, sender string) (w Withdrawal, err error) {
	queued, err := list(ctx, s, `
		SELECT m.id, c.name FROM messages m JOIN conversations c ON c.id = conversation_id
		WHERE turn_id IS NULL AND source = 'chat' AND sender = $1 ORDER BY c.id, seq`,
		args{sender}, func(m *Message) []any { return []any{&m.ID, &m.Conversation} })
	if err != nil {
		return w, err
	}
	defer s.signals.publish(Outbound, "")
	var statements []statement
	var ids []string
	for _, m := range queued {
		statements, ids = append(statements, s.cancelQueued(m)...), append(ids, m.ID.String())
	}
	err = s.transact(ctx, append(statements, statement{sql: `
		WITH gone AS (DELETE FROM chat_senders WHERE sender = $1 RETURNING ` + chatSenderColumns + `),
		direct AS (SELECT chat.* FROM gone, ` + directChats + ` chat WHERE allowed_at IS NOT NULL),
		cleared AS (UPDATE conversations SET default_destination = '' WHERE split_part(default_destination, '/', 1) IN (TABLE direct) RETURNING name)
		SELECT *, (SELECT count(*) FROM messages m JOIN turns t ON t.id = turn_id WHERE m.id = ANY($2::uuid[]) AND cause = $3),
			ARRAY(SELECT name FROM cleared ORDER BY name),
			ARRAY(SELECT name FROM schedules WHERE split_part(destination, '/', 1) IN (TABLE direct) ORDER BY name)
		FROM gone`,
		params: args{sender, ids, runstate.Cancelled}, into: append(w.fields(), &w.Cancelled, &w.Conversations, &w.Schedules),
	})...)
	for _, m := range queued {
		s.signals.publish(Changed, m.Conversation)
	}
	if err == nil && w.Sender == "" {
		return w, ErrNotFound
	}
	return w, err
}

// RecordChatRequest notes that a stranger has written. It says whether the request is new, and returns tell at most once for a sender.
func (s *Store) RecordChatRequest(ctx context.Context, c ChatSender) (isNew, tell bool, err error) {
	err = s.transact(ctx, statement{
		sql: `SELECT NOT EXISTS (SELECT FROM chat_senders WHERE sender = $1)`, params: args{c.Sender}, into: []any{&isNew},
	}, statement{sql: `
		INSERT INTO chat_senders (sender, name, chat, chat_name, asked_at) VALUES ($1, $2, $3, $4, now())
		ON CONFLICT (sender) DO UPDATE SET name = $2, chat = $3, chat_name = $4, asked_at = now()`,
		params: args{c.Sender, c.Name, c.Chat, c.ChatName},
	}, statement{sql: `
		DELETE FROM chat_senders WHERE allowed_at IS NULL
			AND sender IN (SELECT sender FROM chat_senders WHERE allowed_at IS NULL ORDER BY asked_at DESC OFFSET $1)`,
		params: args{MaxChatRequests},
	}, statement{sql: `
		INSERT INTO chat_strangers_told SELECT $1 WHERE (SELECT count(*) FROM chat_strangers_told) < $2 ON CONFLICT DO NOTHING RETURNING true`,
		params: args{c.Sender, maxStrangersTold}, into: []any{&tell},
	})
	return isNew, tell, err
}
