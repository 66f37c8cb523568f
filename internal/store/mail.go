package store

import (
	"context"
	"errors"
	"strings"

	"github.com/google/uuid"
)

// ErrKeyReused means that an idempotency key already stands for a message with other text or files.
var ErrKeyReused = errors.New("this idempotency key was used for a different message")

// Source is the kind of sender that a message has.
type Source string

// The sources. Only a sender through the API fetches its reply; every other is posted.
const (
	FromAPI Source = "api"
	// FromSchedule messages each take a turn alone.
	FromSchedule Source = "schedule"
	// FromAgent is another conversation's request, answer or result.
	FromAgent Source = "agent"
	// FromChat is a person in a chat service, and FromWebhook another program.
	FromChat    Source = "chat"
	FromWebhook Source = "webhook"
	// FromTask is the supervisor's word that a background task has ended, or was cut off.
	FromTask Source = "task"
)

// Destination is where an answer goes. The empty one is the conversation's own audience, and for some posts its default destination.
type Destination string

const conversationScheme = "conversation:"

// ToConversation delivers an answer as a message to another conversation.
func ToConversation(name string) Destination { return Destination(conversationScheme + name) }

// Conversation returns the name that ToConversation was given, if it made d.
func (d Destination) Conversation() (name string, is bool) {
	return strings.CutPrefix(string(d), conversationScheme)
}

// Chain links the messages that agents cause in one another. The zero value starts none.
type Chain struct {
	ID   uuid.UUID
	Hops int
}

// Mail is a message on its way in.
type Mail struct {
	Conversation, Text string
	// Prompt, if set, is what the agent reads in place of Text.
	Prompt string
	// Key makes a repeat return the first message, as it stands now.
	Key string
	// Source is FromAPI if empty. Sender names a schedule or a conversation.
	Source      Source
	Sender      string
	Destination Destination
	// Onward is where the answer goes after Destination, nearest first.
	Onward []Destination
	Chain  Chain
	// Steer lets the message join a running turn.
	Steer       bool
	Attachments []Attachment

	// with are writes that commit with the message, or undo it.
	with []statement
}

// Enqueue is Send for plain text from the API.
func (s *Store) Enqueue(ctx context.Context, name, text, idempotencyKey string) (Message, error) {
	return s.Send(ctx, Mail{Conversation: name, Text: text, Key: idempotencyKey})
}

// Send durably accepts a message, and creates its conversation if the name is new.
func (s *Store) Send(ctx context.Context, mail Mail) (Message, error) {
	if err := CheckName(mail.Conversation); err != nil {
		return Message{}, err
	}
	if mail.Source == "" {
		mail.Source = FromAPI
	}
	m := Message{
		ID: uuid.Must(uuid.NewV7()), Conversation: mail.Conversation, Text: storableText(mail.Text), Status: Queued,
		Source: mail.Source, Sender: mail.Sender, Files: mail.Attachments,
	}
	var owned bool
	// The upsert locks the conversation's row, so numbers follow commit order.
	statements := []statement{planByIndex(), {sql: `
		WITH c AS (
			INSERT INTO conversations AS old (name, dir, last_seq, waiting_since) VALUES ($1, $2, 1, now())
			ON CONFLICT (name) DO UPDATE
			SET last_seq = old.last_seq + 1, waiting_since = coalesce(old.waiting_since, now()), active_at = now()
			RETURNING id, last_seq, coalesce(lease_until > now(), false) AS owned)
		INSERT INTO messages (id, conversation_id, seq, text, idempotency_key, prompt, source, sender, destination, steer, chain_id, hops, onward)
		SELECT $3, id, last_seq, $4, nullif($5, ''), nullif($6, ''), $7, $8, $9, $10, nullif($11, ` + nilUUID + `), $12,
			coalesce($13::text[], '{}') FROM c
		RETURNING seq, created_at, (SELECT owned FROM c)`,
		params: args{
			m.Conversation, newDir(m.Conversation), m.ID, mail.Text, mail.Key, mail.Prompt,
			mail.Source, mail.Sender, mail.Destination, mail.Steer, mail.Chain.ID, mail.Chain.Hops, mail.Onward,
		},
		into: []any{&m.Seq, &m.CreatedAt, &owned},
	}}
	if mail.Source == FromAgent {
		statements = append(statements, oweEnding(m.ID))
	}
	for place, file := range mail.Attachments {
		statements = append(statements, file.insert(m.ID, place))
	}
	err := s.transact(ctx, append(statements, mail.with...)...)
	if sqlState(err) == stateUniqueViolation {
		return s.Repeated(ctx, mail)
	}
	if err != nil {
		return Message{}, err
	}
	s.signals.publishWork(NewMail, m.Conversation, owned)
	return m, nil
}

const nilUUID = `'00000000-0000-0000-0000-000000000000'::uuid`

// Repeated returns the message that mail's key already stands for, or ErrNotFound.
func (s *Store) Repeated(ctx context.Context, mail Mail) (first Message, err error) {
	err = s.row(ctx, selectMessages+`WHERE m.conversation_id = (SELECT id FROM conversations WHERE name = $1) AND m.idempotency_key = $2`,
		args{mail.Conversation, mail.Key}, first.fields()...)
	if err == nil && (first.Text != storableText(mail.Text) || !sameContent(first.Files, mail.Attachments)) {
		return Message{}, ErrKeyReused
	}
	return first, err
}
