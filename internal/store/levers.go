package store

import (
	"context"

	"github.com/google/uuid"

	"hubkeeper/internal/runstate"
)

// pausedSince is null unless a conversation, or the whole installation, is paused.
const pausedSince = `least(paused_at, (SELECT paused_at FROM installation))`

// channelsHeld is true from a restore until the first Resume of all. The original may still be serving the same bots.
const channelsHeld = `EXISTS (SELECT FROM installation WHERE paused_at = restored_at)`

// ChannelsHeld reports whether this is a restored copy that may neither listen nor send yet. Outbound is signalled when that ends.
func (s *Store) ChannelsHeld(ctx context.Context) (held bool, err error) {
	err = s.row(ctx, `SELECT `+channelsHeld, nil, &held)
	return held, err
}

// Pause keeps a conversation or, with no name, all of them from starting turns.
func (s *Store) Pause(ctx context.Context, name string) error {
	if name == "" {
		return s.exec(ctx, `UPDATE installation SET paused_at = coalesce(paused_at, now())`, nil)
	}
	defer s.signals.publish(Changed, name)
	return s.row(ctx, `UPDATE conversations SET paused_at = coalesce(paused_at, now()) WHERE name = $1 RETURNING id`, args{name}, new(int64))
}

// Resume undoes the Pause of the same name, and cuts back-offs short.
func (s *Store) Resume(ctx context.Context, name string) (err error) {
	// Nothing was tried during the pause, so it must not count against the outage limit.
	err = s.exec(ctx, `UPDATE turns SET outage_since = NULL FROM conversations c
		WHERE c.id = conversation_id AND status = 'running' AND $1 IN ('', name) AND `+pausedSince+` IS NOT NULL`, args{name})
	if err != nil {
		return err
	}
	if name == "" {
		defer s.signals.publish(Outbound, "")
		err = s.exec(ctx, `UPDATE installation SET paused_at = NULL`, nil)
	} else {
		err = s.row(ctx, `UPDATE conversations SET paused_at = NULL WHERE name = $1 RETURNING id`, args{name}, new(int64))
	}
	if err != nil {
		return err
	}
	return s.RetryNow(ctx, name)
}

// RetryNow cuts short the back-off of a conversation or, with no name, of all.
func (s *Store) RetryNow(ctx context.Context, name string) error {
	return s.makeDue(ctx, `$1 IN ('', name)`, name)
}

// RetryHeld cuts short the back-off of the turns that wait for one of causes to pass.
func (s *Store) RetryHeld(ctx context.Context, causes ...string) error {
	return s.makeDue(ctx, `id IN (SELECT conversation_id FROM turns WHERE status = 'running' AND cause = ANY($1))`, causes)
}

func (s *Store) makeDue(ctx context.Context, which string, param any) error {
	owned, err := list(ctx, s, `
		WITH due AS (
			UPDATE conversations SET retry_at = '-infinity'
			WHERE id IN (SELECT id FROM conversations WHERE waiting_since IS NOT NULL AND `+which+` ORDER BY id FOR NO KEY UPDATE)
			RETURNING name, lease_until)
		SELECT name FROM due WHERE lease_until > now()`, args{param}, func(name *string) []any { return []any{name} })
	for _, name := range owned {
		s.signals.publish(NewMail, name)
	}
	s.signals.publish(Claimable, "")
	return err
}

// CancelQueued fails a message that no turn has taken. It does nothing to any other.
func (s *Store) CancelQueued(ctx context.Context, m Message) error {
	defer s.signals.publish(Changed, m.Conversation)
	defer s.signals.publish(Outbound, "")
	return s.transact(ctx, s.cancelQueued(m)...)
}

func (s *Store) cancelQueued(m Message) []statement {
	turnID := uuid.Must(uuid.NewV7())
	return []statement{{
		sql: `SELECT FROM conversations WHERE name = $1 FOR NO KEY UPDATE`, params: args{m.Conversation},
	}, {sql: `
		WITH cancelled AS (
			INSERT INTO turns (id, conversation_id, prompt_id, status, error, cause, ended_at)
			SELECT $2, conversation_id, $2, 'failed', 'an operator cancelled the message', $3, now() FROM messages WHERE id = $1 AND turn_id IS NULL
			RETURNING id)
		UPDATE messages SET turn_id = cancelled.id FROM cancelled WHERE messages.id = $1`,
		params: args{m.ID, turnID, runstate.Cancelled},
	}, {sql: `
		INSERT INTO posts (id, conversation_id, turn_id, kind, destination, text, pending, unlisted)
		SELECT t.id, c.id, t.id, 'failure', goes_to, t.error, true, m.source = 'api'
		FROM turns t JOIN messages m ON m.turn_id = t.id JOIN conversations c ON c.id = t.conversation_id, ` + answerGoesTo(`m`, `$2`) + `
		WHERE t.id = $1 AND m.source IN ('api', 'chat', 'webhook') AND goes_to <> ''`,
		params: args{turnID, s.webhook},
	}, {sql: `
		UPDATE conversations c SET waiting_since = NULL WHERE name = $1
			AND NOT EXISTS (SELECT FROM messages WHERE conversation_id = c.id AND turn_id IS NULL)
			AND NOT EXISTS (SELECT FROM turns WHERE conversation_id = c.id AND status = 'running')`,
		params: args{m.Conversation},
	}}
}

// Delete removes a conversation's records, apart from its events and its spend. It leaves the files.
func (s *Store) Delete(ctx context.Context, lease Lease) error {
	defer s.signals.publish(Changed, lease.Name)
	return s.fenced(ctx, lease, statement{sql: `DELETE FROM conversations WHERE id = $1`, params: args{lease.ID}})
}
