package store

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"
)

// ErrKeyReused means that an idempotency key already stands for a message with other text.
var ErrKeyReused = errors.New("this idempotency key was used for a different message")

// Status is how far a message has come.
type Status string

// Answered and Failed are final.
const (
	Queued   Status = "queued"
	Running  Status = "running"
	Answered Status = "answered"
	Failed   Status = "failed"
)

// Ended reports whether the status is final.
func (s Status) Ended() bool { return s == Answered || s == Failed }

// Message is one thing that was said to a conversation, with the ending of its turn.
type Message struct {
	ID           uuid.UUID
	Conversation string
	Seq          int64
	Text         string
	Status       Status
	Reply, Error string
	// Notice says why the message is late. A queued one shares the notice of the turn that holds it up.
	Notice    string
	CreatedAt time.Time
	// TurnID is empty while it is queued.
	TurnID string
}

const selectMessages = `
	SELECT m.id, c.name, m.seq, m.text, coalesce(t.status, 'queued'), coalesce(t.reply, ''), coalesce(t.error, ''),
		CASE WHEN t.ended_at IS NULL AND (t.id IS NULL OR c.state = 'asleep') AND ` + pausedSince + ` IS NOT NULL
			THEN 'an operator has paused the conversation; the message is kept'
			ELSE coalesce(t.notice, (SELECT notice FROM turns WHERE conversation_id = c.id AND status = 'running'), '') END,
		m.created_at, coalesce(t.id::text, '')
	FROM messages m JOIN conversations c ON c.id = m.conversation_id LEFT JOIN turns t ON t.id = m.turn_id `

func (m *Message) fields() []any {
	return []any{&m.ID, &m.Conversation, &m.Seq, &m.Text, &m.Status, &m.Reply, &m.Error, &m.Notice, &m.CreatedAt, &m.TurnID}
}

// Enqueue durably accepts a message, and creates its conversation if the name is new.
// A repeat of a non-empty key returns the first message, as it stands now.
func (s *Store) Enqueue(ctx context.Context, name, text, idempotencyKey string) (Message, error) {
	if err := CheckName(name); err != nil {
		return Message{}, err
	}
	m := Message{ID: uuid.Must(uuid.NewV7()), Conversation: name, Text: storableText(text), Status: Queued}
	var owned bool
	// The upsert locks the conversation's row, so numbers follow commit order.
	err := s.row(ctx, `
		WITH c AS (
			INSERT INTO conversations AS old (name, dir, last_seq, waiting_since) VALUES ($1, $2, 1, now())
			ON CONFLICT (name) DO UPDATE
			SET last_seq = old.last_seq + 1, waiting_since = coalesce(old.waiting_since, now()), active_at = now()
			RETURNING id, last_seq, coalesce(lease_until > now(), false) AS owned)
		INSERT INTO messages (id, conversation_id, seq, text, idempotency_key)
		SELECT $3, id, last_seq, $4, nullif($5, '') FROM c
		RETURNING seq, created_at, (SELECT owned FROM c)`,
		args{name, newDir(name), m.ID, text, idempotencyKey}, &m.Seq, &m.CreatedAt, &owned)
	if sqlState(err) == stateUniqueViolation {
		return s.repeatedMessage(ctx, m, idempotencyKey)
	}
	if err != nil {
		return Message{}, err
	}
	s.signals.publishWork(Mail, name, owned)
	return m, nil
}

func (s *Store) repeatedMessage(ctx context.Context, repeat Message, key string) (first Message, err error) {
	err = s.row(ctx, selectMessages+`WHERE c.name = $1 AND m.idempotency_key = $2`, args{repeat.Conversation, key}, first.fields()...)
	if err == nil && first.Text != repeat.Text {
		return Message{}, ErrKeyReused
	}
	return first, err
}

// Message looks a message up by id.
func (s *Store) Message(ctx context.Context, id uuid.UUID) (m Message, err error) {
	err = s.row(ctx, selectMessages+`WHERE m.id = $1`, args{id}, m.fields()...)
	return m, err
}

// Messages returns a page of a conversation's messages with numbers below before, newest first.
func (s *Store) Messages(ctx context.Context, conversationID, before int64, limit int) ([]Message, error) {
	return list(ctx, s, selectMessages+`WHERE m.conversation_id = $1 AND m.seq < $2 ORDER BY m.seq DESC LIMIT $3`,
		args{conversationID, before, limit}, (*Message).fields)
}
