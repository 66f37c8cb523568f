package store

import (
	"context"
	"encoding/json"
	"time"

	"hubkeeper/internal/runstate"
)

// Situation is all that bears on whether a conversation will answer. Times that do not apply are nil.
type Situation struct {
	Name, Title, Agent string
	State              State
	// Host is its owner, if it has one.
	Host     string
	ActiveAt time.Time
	// PausedAt is the conversation's own pause, and AllPausedAt the installation's.
	PausedAt, AllPausedAt *time.Time
	// Unanswered counts messages that have not ended.
	Unanswered       int
	OldestUnanswered *time.Time
	RetryAt          *time.Time
	// Turn is the open turn or, with none, the last that was tried.
	Turn TurnRecord
	// Run is the live run's latest report. Its RunID is empty if there is none yet.
	Run runstate.Snapshot
}

// TurnRecord is how a turn has gone. Status is empty for no turn.
type TurnRecord struct {
	Status          Status
	MessageID       string
	Cause           runstate.Cause
	Detail          string
	CauseSince      *time.Time
	EndedAt         *time.Time
	Crashes, Stalls int
}

// reported scans a run's stored activity.
type reported struct{ *runstate.Snapshot }

func (r reported) Scan(stored any) error {
	if text, _ := stored.(string); text != "" {
		return json.Unmarshal([]byte(text), r.Snapshot)
	}
	return nil
}

func (s *Situation) fields() []any {
	t := &s.Turn
	return []any{
		&s.Name, &s.Agent, &s.Title, &s.State, &s.ActiveAt, &s.PausedAt, &s.AllPausedAt, &s.Unanswered, &s.OldestUnanswered, &s.RetryAt,
		&t.Status, &t.MessageID, &t.Cause, &t.Detail, &t.CauseSince, &t.EndedAt, &t.Crashes, &t.Stalls, &reported{&s.Run}, &s.Host,
	}
}

func (s *Store) situations(ctx context.Context, conversations string, params args) ([]Situation, error) {
	return list(ctx, s, `
		SELECT name, agent, coalesce(nullif(title, ''), generated_title), `+shownState+`, active_at, paused_at, (SELECT paused_at FROM installation),
			waiting.count, waiting.oldest, CASE WHEN retry_at > now() THEN retry_at END,
			coalesce(t.status, ''), coalesce((SELECT id::text FROM messages WHERE turn_id = t.id ORDER BY seq LIMIT 1), ''),
			coalesce(t.cause, ''), coalesce(nullif(t.error, ''), t.cause_detail, ''), t.cause_since, t.ended_at,
			coalesce(t.crashes, 0), coalesce(t.stalls, 0),
			(SELECT activity FROM runs WHERE conversation_id = c.id AND ended_at IS NULL AND lease_until > now()),
			CASE WHEN lease_until > now() THEN host ELSE '' END
		FROM (`+conversations+`) c
		LEFT JOIN turns t ON t.id = coalesce(
			(SELECT id FROM turns WHERE conversation_id = c.id AND status = 'running'),
			(SELECT id FROM turns WHERE conversation_id = c.id AND `+uncancelled+` ORDER BY started_at DESC LIMIT 1)),
		LATERAL (SELECT count(*), min(created_at) AS oldest FROM (
			SELECT created_at FROM messages WHERE conversation_id = c.id AND turn_id IS NULL
			UNION ALL SELECT created_at FROM messages WHERE turn_id = t.id AND t.status = 'running') m) waiting`,
		params, (*Situation).fields)
}

// Situation returns one conversation's.
func (s *Store) Situation(ctx context.Context, name string) (Situation, error) {
	found, err := s.situations(ctx, `SELECT * FROM conversations WHERE name = $1`, args{name})
	if err != nil {
		return Situation{}, err
	}
	if len(found) == 0 {
		return Situation{}, ErrNotFound
	}
	return found[0], nil
}

// Situations returns those of the conversations that are not simply asleep: all that have a container, and up to limit each
// of those that are held up, that wait, that failed within recently, and that are paused.
func (s *Store) Situations(ctx context.Context, recently time.Duration, limit int) ([]Situation, error) {
	return s.situations(ctx, `SELECT * FROM conversations WHERE id = ANY(ARRAY(
		SELECT id FROM conversations WHERE host IS NOT NULL
		UNION (SELECT conversation_id FROM turns WHERE status = 'running' AND cause <> '' ORDER BY started_at LIMIT $2)
		UNION (SELECT id FROM conversations WHERE waiting_since IS NOT NULL ORDER BY waiting_since LIMIT $2)
		UNION (SELECT conversation_id FROM turns WHERE status = 'failed' AND ended_at > now() - $1::interval ORDER BY ended_at DESC LIMIT $2)
		UNION (SELECT id FROM conversations WHERE paused_at IS NOT NULL LIMIT $2)))`, args{recently, limit})
}

// Fleet counts across all conversations.
type Fleet struct {
	Conversations int `json:"conversations"`
	Starting      int `json:"starting"`
	Busy          int `json:"busy"`
	Idle          int `json:"idle"`
	Paused        int `json:"paused"`
	// Unanswered counts messages that have not ended.
	Unanswered       int        `json:"unanswered"`
	OldestUnanswered *time.Time `json:"oldest_unanswered"`
	FailedArchives   int        `json:"failed_archives"`
	// AllPausedAt is set while the whole installation is paused.
	AllPausedAt *time.Time `json:"all_paused_at"`
	// ChannelsHeld is true for a restored copy until it is resumed.
	ChannelsHeld bool `json:"channels_held"`
}

// Fleet returns the counts as they stand.
func (s *Store) Fleet(ctx context.Context) (f Fleet, err error) {
	err = s.row(ctx, `
		SELECT (SELECT count(*) FROM conversations), starting, busy, idle, (SELECT count(*) FROM conversations WHERE paused_at IS NOT NULL),
			unanswered, oldest, (SELECT count(*) FROM rotations WHERE state IN ('switched', 'archived') AND archive_error <> ''),
			(SELECT paused_at FROM installation), `+channelsHeld+`
		FROM (SELECT count(*) FILTER (WHERE state = 'starting') AS starting, count(*) FILTER (WHERE state = 'busy') AS busy,
				count(*) FILTER (WHERE state = 'idle') AS idle FROM conversations WHERE host IS NOT NULL AND lease_until > now()) live,
			(SELECT count(*) AS unanswered, min(created_at) AS oldest FROM (
				SELECT created_at FROM messages WHERE turn_id IS NULL
				UNION ALL SELECT created_at FROM messages WHERE turn_id = ANY(ARRAY(SELECT id FROM turns WHERE status = 'running'))) m) waiting`,
		nil, &f.Conversations, &f.Starting, &f.Busy, &f.Idle, &f.Paused, &f.Unanswered, &f.OldestUnanswered, &f.FailedArchives, &f.AllPausedAt, &f.ChannelsHeld)
	return f, err
}
