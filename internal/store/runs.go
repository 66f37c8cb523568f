package store

import (
	"context"
	"encoding/json"
	"time"

	"hubkeeper/internal/runstate"
)

// Run is the record of one container's life.
type Run struct {
	ID, Host  string
	StartedAt time.Time
	// EndedAt is nil until the run is known to be dead.
	EndedAt *time.Time
	Stop    runstate.Stop
	// Stderr is the end of what the CLI wrote there.
	Stderr string
}

// BeginRun records a run before it is started, so that no container is ever unaccounted for.
// It fails while the conversation's previous run is open.
func (s *Store) BeginRun(ctx context.Context, lease Lease, runID, host string) error {
	return s.fenced(ctx, lease, statement{
		sql: `INSERT INTO runs (id, conversation_id, host) VALUES ($1, $2, $3)`, params: args{runID, lease.ID, host},
	}, setState(lease, Starting), Event{Conversation: lease.Name, Kind: EventWake, Detail: "run " + runID + " on " + host}.insert())
}

// AddSandbox records that an open run, whose last sandbox is dead, is about to have another.
func (s *Store) AddSandbox(ctx context.Context, lease Lease, runID, sandboxID string) error {
	return s.fenced(ctx, lease, statement{sql: `UPDATE runs SET sandbox = $2, dead_by = NULL WHERE id = $1`, params: args{runID, sandboxID}})
}

// OpenRun is a run whose death has not been recorded.
type OpenRun struct {
	// SandboxID is what a runner knows it by. If that is not ID, it may be on another host than Host.
	ID, SandboxID, Host string
	// DeadIn is how long its shim's lease can last at most. It is nil for a run that was started under the present lease.
	DeadIn *time.Duration
}

// OpenRun returns the conversation's, or ErrNotFound.
func (s *Store) OpenRun(ctx context.Context, lease Lease) (r OpenRun, err error) {
	err = s.row(ctx, `SELECT id, coalesce(sandbox, id), host, dead_by - now() FROM runs WHERE conversation_id = $1 AND ended_at IS NULL`,
		args{lease.ID}, &r.ID, &r.SandboxID, &r.Host, &r.DeadIn)
	return r, err
}

// ReportRun stores what a run is doing, and the end of its standard error, unless its conversation has changed hands.
func (s *Store) ReportRun(ctx context.Context, activity runstate.Snapshot, stderr string) error {
	encoded, err := json.Marshal(activity)
	if err != nil {
		return err
	}
	return s.exec(ctx, `UPDATE runs SET activity = $2, stderr = $3 WHERE id = $1 AND sandbox IS NULL AND ended_at IS NULL AND dead_by IS NULL`,
		args{activity.RunID, string(encoded), stderr})
}

// SetStop records why a run ends, and returns the reason that stands: the first.
func (s *Store) SetStop(ctx context.Context, lease Lease, runID string, stop runstate.Stop) (first runstate.Stop, err error) {
	err = s.fenced(ctx, lease, statement{
		sql:    `UPDATE runs SET stop_reason = $2, stop_detail = $3 WHERE id = $1 AND stop_reason = ''`,
		params: args{runID, stop.Reason, stop.Detail},
	}, statement{sql: `SELECT stop_reason, stop_detail FROM runs WHERE id = $1`, params: args{runID}, into: []any{&first.Reason, &first.Detail}})
	return first, err
}

// EndRun records that a run is dead, with the news of the tasks that it cut off. Nothing remains to be done about it.
func (s *Store) EndRun(ctx context.Context, lease Lease, runID string, stop runstate.Stop, news ...TaskNews) error {
	return s.fencedWithNews(ctx, lease, news, statement{sql: `UPDATE runs SET ended_at = now(), activity = '', owed_tasks = '[]' WHERE id = $1`, params: args{runID}},
		setState(lease, Asleep), Event{Conversation: lease.Name, Kind: EventStop, Reason: string(stop.Reason), Detail: stop.Detail}.insert())
}

// Runs returns a conversation's latest runs, newest first. Only the newest can be open.
func (s *Store) Runs(ctx context.Context, conversationID int64, limit int) ([]Run, error) {
	return list(ctx, s, `SELECT id, host, started_at, ended_at, stop_reason, stop_detail, stderr FROM runs
		WHERE conversation_id = $1 ORDER BY started_at DESC LIMIT $2`, args{conversationID, limit},
		func(r *Run) []any {
			return []any{&r.ID, &r.Host, &r.StartedAt, &r.EndedAt, &r.Stop.Reason, &r.Stop.Detail, &r.Stderr}
		})
}
