package store

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"
)

// FailuresToPause is how many runs in a row must fail for a schedule to pause itself.
const FailuresToPause = 3

// Outcome is how a schedule's run went, or how far it has come.
type Outcome string

// The outcomes.
const (
	RunQueued   Outcome = "queued"
	RunRunning  Outcome = "running"
	RunAnswered Outcome = "answered"
	// RunSilent: the agent had nothing to say. RunNotNeeded: the check let it sleep.
	RunSilent    Outcome = "silent"
	RunNotNeeded Outcome = "not_needed"
	RunFailed    Outcome = "failed"
	RunCancelled Outcome = "cancelled"
	RunSkipped   Outcome = "skipped"
	RunMissed    Outcome = "missed"
)

// Verdict is what a check has decided. It is empty until then.
type Verdict string

// The verdicts.
const (
	Wake  Verdict = "wake"
	Sleep Verdict = "sleep"
)

const (
	fromScheduleRuns = ` FROM schedule_runs r LEFT JOIN messages m ON m.id = r.message_id LEFT JOIN turns t ON t.id = m.turn_id `
	// noticeGoesTo routes a notice about the schedule s of the conversation c.
	noticeGoesTo = `CASE WHEN c.default_destination <> '' OR starts_with(s.destination, '` + conversationScheme + `')
		THEN c.default_destination ELSE s.destination END`
	// runOutcome asks the turn, so it is right before the ending has been counted.
	runOutcome = `CASE WHEN r.outcome <> '' THEN r.outcome WHEN t.id IS NULL THEN 'queued' WHEN t.status = 'running' THEN 'running'
		WHEN NOT (` + uncancelled + `) THEN 'cancelled' WHEN t.status = 'failed' THEN 'failed'
		WHEN r.verdict = 'sleep' THEN 'not_needed' WHEN t.reply = '' THEN 'silent' ELSE 'answered' END`
)

// ScheduleRun is one occurrence of a schedule.
type ScheduleRun struct {
	Occurrence time.Time
	Manual     bool
	Outcome    Outcome
	// Detail says why it failed, or was not run.
	Detail    string
	MessageID string
	// Cost leaves out UnpricedTokens.
	Cost           Nanodollars
	UnpricedTokens int64
}

// ScheduleRuns returns a schedule's history, newest first.
func (s *Store) ScheduleRuns(ctx context.Context, of Schedule) ([]ScheduleRun, error) {
	return list(ctx, s, `
		SELECT occurrence, manual, `+runOutcome+`, coalesce(t.error, r.detail), coalesce(m.id::text, ''), coalesce(cost, 0), coalesce(unpriced_tokens, 0)`+
		fromScheduleRuns+`LEFT JOIN spend_turns spent ON spent.conversation = $2 AND spent.turn = t.id
		WHERE schedule_id = $1 ORDER BY occurrence DESC`,
		args{of.ID, of.RunsIn}, func(r *ScheduleRun) []any {
			return []any{&r.Occurrence, &r.Manual, &r.Outcome, &r.Detail, &r.MessageID, &r.Cost, &r.UnpricedTokens}
		})
}

// CheckOfTurn returns the check that a scheduled turn stands behind, if any, and what that has decided so far.
func (s *Store) CheckOfTurn(ctx context.Context, turnID uuid.UUID) (check Check, verdict Verdict, err error) {
	err = s.transact(ctx, statement{
		sql: `SELECT check_command, check_timeout, verdict
			FROM messages m JOIN schedule_runs ON message_id = m.id JOIN schedules s ON s.id = schedule_id WHERE turn_id = $1`,
		params: args{turnID}, into: []any{&check.Command, &check.Timeout, &verdict},
	})
	return check, verdict, err
}

// SetVerdict commits a check's verdict, adds findings to the turn's prompt, and updates turn to match.
func (s *Store) SetVerdict(ctx context.Context, lease Lease, turn *Turn, verdict Verdict, findings string) error {
	return s.fenced(ctx, lease, statement{sql: `
		WITH m AS (UPDATE messages SET prompt = prompt || $3 WHERE turn_id = $1 RETURNING id, prompt),
		decided AS (UPDATE schedule_runs SET verdict = $2 WHERE message_id IN (SELECT id FROM m))
		SELECT prompt FROM m`,
		params: args{turn.ID, verdict, findings}, into: []any{&turn.Text},
	})
}

// dealsWithAgents says whether a conversation awaits another agent's answer, or has yet to finish with one's message.
func dealsWithAgents(id string) string {
	return `(EXISTS (SELECT FROM errands WHERE asker_id = ` + id + `)
		OR EXISTS (SELECT FROM messages WHERE conversation_id = ` + id + ` AND turn_id IS NULL AND source = 'agent')
		OR EXISTS (SELECT FROM turns WHERE conversation_id = ` + id + ` AND status = 'running' AND source = 'agent'))`
}

// FreshRunIsOver reports whether a side conversation's session has served: no answer or news of a task is to come to it, or the next run has begun.
func (s *Store) FreshRunIsOver(ctx context.Context, side Lease) (over bool, err error) {
	err = s.row(ctx, `SELECT NOT `+dealsWithAgents(`$1`)+`
			AND NOT EXISTS (SELECT FROM messages WHERE conversation_id = $1 AND turn_id IS NULL AND source = 'task')
			AND NOT EXISTS (SELECT FROM turns WHERE conversation_id = $1 AND status = 'running' AND source = 'task')
		OR EXISTS (SELECT FROM turns WHERE conversation_id = $1 AND status = 'running' AND source = 'schedule')`, args{side.ID}, &over)
	return over, err
}

type endedRun struct {
	Schedule
	message uuid.UUID
	outcome Outcome
}

// CountEndedRuns frees the schedules whose runs have ended, and pauses those that keep failing.
// Any number of hosts may call it at once.
func (s *Store) CountEndedRuns(ctx context.Context) error {
	ended, err := list(ctx, s, `
		SELECT `+scheduleColumns+`, message_id, result`+fromSchedules+`JOIN (
			SELECT schedule_id, message_id, `+runOutcome+` AS result`+fromScheduleRuns+`WHERE r.outcome = '' AND t.status <> 'running'
		) ended ON schedule_id = s.id`,
		nil, func(r *endedRun) []any { return append(r.fields(), &r.message, &r.outcome) })
	for i := 0; err == nil && i < len(ended); i++ {
		err = s.countRun(ctx, ended[i])
	}
	return err
}

func (s *Store) countRun(ctx context.Context, run endedRun) error {
	count := statement{sql: `
		WITH counted AS (UPDATE schedule_runs SET outcome = $3 WHERE message_id = $2 AND outcome = '' RETURNING schedule_id)
		UPDATE schedules SET busy = false, failures = CASE $3 WHEN 'failed' THEN failures + 1 WHEN 'cancelled' THEN failures ELSE 0 END
		WHERE id = $1 AND EXISTS (SELECT FROM counted)`,
		params: args{run.ID, run.message, run.outcome},
	}
	return s.haltAfter(ctx, run.Schedule, fmt.Sprintf("%d runs in a row failed", FailuresToPause), FailuresToPause, count)
}

// HaltSchedule pauses a schedule that cannot go on, and says so.
func (s *Store) HaltSchedule(ctx context.Context, halted Schedule, why string) error {
	return s.haltAfter(ctx, halted, why, 0)
}

// Halted are the schedules that have paused themselves. The rest describes the first by name.
type Halted struct {
	Count     int
	Name, Why string
}

// HaltedSchedules covers those that belong to a conversation or run in it or, with no name, all.
func (s *Store) HaltedSchedules(ctx context.Context, conversation string) (h Halted, err error) {
	err = s.transact(ctx, statement{
		sql: `SELECT count(*) OVER (), s.name, s.paused` + fromSchedules + `
			WHERE s.paused NOT IN ('', $2, $3) AND $1 IN ('', c.name, venue.name) ORDER BY s.name LIMIT 1`,
		params: args{conversation, pausedByOperator, pausedByImport}, into: []any{&h.Count, &h.Name, &h.Why},
	})
	return h, err
}

// haltAfter runs first, and in the same transaction halts the schedule if it has that many failures.
func (s *Store) haltAfter(ctx context.Context, of Schedule, why string, failures int, first ...statement) error {
	var halted bool
	event := Event{Conversation: of.Conversation, Kind: EventSchedule, Reason: "paused", Detail: of.Name + ": " + why}
	notice := fmt.Sprintf("The schedule %[1]s has paused itself: %[2]s. See `hubkeeper schedule show %[1]s`, then `hubkeeper schedule resume %[1]s`.", of.Name, why)
	// Conversation, schedule, run: a removal takes its locks in that order too.
	statements := append([]statement{
		{sql: `SELECT FROM conversations WHERE name = $1 FOR NO KEY UPDATE`, params: args{of.Conversation}},
		{sql: `SELECT FROM schedules WHERE id = $1 FOR NO KEY UPDATE`, params: args{of.ID}},
	}, first...)
	err := s.transact(ctx, append(statements, statement{sql: `
		WITH halted AS (UPDATE schedules SET paused = $2 WHERE id = $1 AND paused = '' AND failures >= $3 RETURNING conversation_id, destination),
		told AS (INSERT INTO events (conversation, kind, reason, detail, actor) SELECT $4, $5, $6, $7, '' FROM halted)
		INSERT INTO posts (id, conversation_id, kind, destination, text, pending)
		SELECT $8, c.id, $9, goes_to, $10, goes_to <> ''
		FROM halted s JOIN conversations c ON c.id = conversation_id, LATERAL (SELECT ` + noticeGoesTo + `) route (goes_to) RETURNING true`,
		params: args{of.ID, why, failures, event.Conversation, event.Kind, event.Reason, event.Detail, uuid.Must(uuid.NewV7()), PostNotice, notice},
		into:   []any{&halted},
	})...)
	if err == nil && halted {
		s.observe(event)
		s.publishPost(of.Conversation)
	}
	return err
}
