package store

import (
	"context"
	"time"

	"hubkeeper/internal/runstate"
)

// Vitals are what alerts need to know of the whole installation, beyond its Fleet. Times that do not apply are nil.
type Vitals struct {
	LastMessage *time.Time
	// PausedWaiting is the earliest that a paused conversation began to wait.
	PausedWaiting *time.Time
	// Waits has each unpaused conversation that has mail and a live run, and the longest-waiting of those with no run.
	Waits []Wait
	// KilledTwice counts the turns that have lost two runs or more, and are open or have failed recently.
	KilledTwice int
	// LargestTranscript is by the sizes seen at each conversation's last wake or stop.
	LargestTranscript int64
}

// Wait is a conversation with mail. Since is when that arrived or, if later, when its last turn ended.
type Wait struct {
	Since time.Time
	Run   runstate.Snapshot
}

// Vitals reads no events, no files and no sleeping conversation but the largest, and of messages and turns only the unfinished and the recent.
func (s *Store) Vitals(ctx context.Context, recently time.Duration) (v Vitals, err error) {
	// Message ids rise with time. The loss that fails a turn is in its cause, and not in its counts.
	err = s.row(ctx, `
		SELECT (SELECT created_at FROM messages ORDER BY id DESC LIMIT 1),
			min(waiting_since) FILTER (WHERE `+pausedSince+` IS NOT NULL),
			(SELECT count(*) FROM turns WHERE status = 'running' AND crashes + stalls >= 2) +
			(SELECT count(*) FROM turns WHERE status = 'failed' AND ended_at > now() - $1::interval
				AND crashes + stalls + (cause = ANY($2))::int >= 2),
			greatest(0, max(names_cursor), (SELECT max(names_cursor) FROM conversations WHERE host IS NULL AND waiting_since IS NULL),
				(SELECT max(names_cursor) FROM conversations WHERE host IS NOT NULL))
		FROM conversations WHERE waiting_since IS NOT NULL`,
		args{recently, []runstate.Reason{runstate.Silent, runstate.StartDeadline, runstate.Crashed, runstate.OutOfMemory, runstate.Evicted}},
		&v.LastMessage, &v.PausedWaiting, &v.KilledTwice, &v.LargestTranscript)
	if err != nil {
		return v, err
	}
	v.Waits, err = list(ctx, s, `
		WITH waits AS (
			SELECT waiting_since, CASE WHEN lease_until > now() THEN
				(SELECT activity FROM runs WHERE conversation_id = c.id AND ended_at IS NULL) END AS activity
			FROM conversations c WHERE waiting_since IS NOT NULL AND `+pausedSince+` IS NULL)
		SELECT * FROM waits WHERE activity IS NOT NULL
		UNION ALL (SELECT * FROM waits WHERE activity IS NULL ORDER BY waiting_since LIMIT 1)`,
		nil, func(w *Wait) []any { return []any{&w.Since, &reported{&w.Run}} })
	return v, err
}
