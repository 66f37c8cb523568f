package store

import (
	"context"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgtype"
)

// keptRuns is about how many of a schedule's runs are remembered. An older one that let the model sleep takes its turn and message with it.
const keptRuns = 100

// lostOneOff is for SQL's format, with a schedule's name and the reason.
const lostOneOff = "The one-off schedule %1$s did not run: %2$s. `hubkeeper schedule run %1$s` runs it now."

// UntilDue returns the database's time, which all hosts go by, and how long it is until a schedule is due, up to most.
func (s *Store) UntilDue(ctx context.Context, most time.Duration) (now time.Time, wait time.Duration, err error) {
	var first time.Time
	err = s.row(ctx, `SELECT now(), least(now() + $1::interval, (SELECT min(next_at) FROM schedules WHERE paused = ''))`, args{most}, &now, &first)
	return now, first.Sub(now), err
}

// DueSchedules returns those that have been due for longest. Fire decides which host gets each.
func (s *Store) DueSchedules(ctx context.Context, now time.Time, limit int) ([]Schedule, error) {
	return list(ctx, s, `SELECT `+scheduleColumns+fromSchedules+`WHERE s.paused = '' AND next_at <= $1 ORDER BY next_at LIMIT $2`,
		args{now, limit}, (*Schedule).fields)
}

// Firing is what is to become of a schedule that is due.
type Firing struct {
	ScheduleID int64
	// Due is the schedule's NextAt, and Next the one that replaces it, or zero.
	Due, Next time.Time
	// Occurrence is the one to run, with Prompt, or zero.
	Occurrence time.Time
	Prompt     string
	// Missed, if set, says why Due is not run.
	Missed string
}

// Fire claims the schedules that are still due and that nobody has locked, and queues their messages in the same transaction.
func (s *Store) Fire(ctx context.Context, firings []Firing) (claimed int, err error) {
	return s.fire(ctx, firings, false, "")
}

// FireByHand queues a run, and leaves the schedule's own times alone. Of several with one key, only the first is queued.
func (s *Store) FireByHand(ctx context.Context, firing Firing, key string) error {
	_, err := s.fire(ctx, []Firing{firing}, true, key)
	if sqlState(err) == stateUniqueViolation {
		return nil
	}
	return err
}

// firingSQL locks conversations before schedules, as the removal of a conversation does.
// A one-off may leave a notice, which needs the lock of its conversation as well as that of the one that it runs in.
// A filter in coalesce is hidden from the planner, which would expect one row to pass it and join the rest in nested loops.
func firingSQL(byHand bool) string {
	ifLocked := `SKIP LOCKED`
	if byHand {
		ifLocked = ``
	}
	return `
	WITH planned AS (
		SELECT * FROM unnest($1::bigint[], $2::timestamptz[], $3::timestamptz[], $4::timestamptz[], $5::text[], $6::text[], $7::uuid[])
			AS p (id, due, following, occurrence, prompt, missed, message_id)),
	held AS MATERIALIZED (
		SELECT id FROM conversations WHERE id = ANY(ARRAY(
			SELECT runs_in FROM schedules WHERE id = ANY($1)
			UNION ALL SELECT conversation_id FROM schedules WHERE id = ANY(ARRAY(SELECT id FROM planned WHERE following IS NULL AND NOT $8))))
		ORDER BY id FOR NO KEY UPDATE ` + ifLocked + `),
	claimed AS MATERIALIZED (
		SELECT p.*, s.name, s.text, s.runs_in, s.skipping, s.conversation_id, c.name AS conversation, c.agent,
			` + noticeGoesTo + ` AS notice_to,
			CASE WHEN s.runs_in <> c.id AND s.destination = '' THEN '` + AudienceScheme + `:' || c.name ELSE s.destination END AS destination,
			CASE WHEN s.busy THEN 'its previous run had not ended'
				WHEN s.runs_in = c.id THEN ''
				WHEN c.paused_at IS NOT NULL THEN 'its conversation was paused'
				WHEN ` + dealsWithAgents(`s.runs_in`) + ` THEN 'its previous run awaited other agents' ELSE '' END AS obstacle
		FROM planned p JOIN schedules s ON s.id = p.id JOIN conversations c ON c.id = s.conversation_id
		WHERE coalesce(s.runs_in IN (SELECT id FROM held) AND ($8 OR s.next_at = p.due AND s.paused = ''
			AND (p.following IS NOT NULL OR c.id IN (SELECT id FROM held))), false)
		FOR NO KEY UPDATE OF s ` + ifLocked + `),
	recorded AS (
		INSERT INTO schedule_runs (schedule_id, occurrence, manual, message_id, outcome, detail)
		SELECT id, occurrence, $8, CASE WHEN obstacle = '' THEN message_id END, CASE WHEN obstacle = '' THEN '' ELSE 'skipped' END, obstacle
		FROM claimed WHERE occurrence IS NOT NULL
		UNION ALL SELECT id, due, false, NULL, 'missed', missed FROM claimed WHERE missed <> ''
		ON CONFLICT (schedule_id, occurrence) DO NOTHING RETURNING schedule_id, outcome, detail),
	queued AS (
		SELECT *, row_number() OVER (PARTITION BY runs_in ORDER BY occurrence DESC, id DESC) - 1 AS from_last
		FROM claimed WHERE coalesce(id IN (SELECT schedule_id FROM recorded WHERE outcome = ''), false)),
	advanced AS (
		UPDATE schedules s SET next_at = CASE WHEN $8 THEN s.next_at ELSE c.following END,
			busy = s.busy OR s.id IN (SELECT id FROM queued), skipping = c.obstacle <> ''
		FROM claimed c WHERE s.id = c.id),
	numbered AS (
		UPDATE conversations c SET last_seq = c.last_seq + q.added, waiting_since = coalesce(c.waiting_since, now()), active_at = now(),
			agent = CASE WHEN c.side_of IS NULL THEN c.agent ELSE q.agent END
		FROM (SELECT runs_in, count(*) AS added, min(agent) AS agent FROM queued GROUP BY runs_in) q WHERE c.id = q.runs_in
		RETURNING c.id, c.name, c.last_seq, c.lease_until),
	sent AS (
		INSERT INTO messages (id, conversation_id, seq, text, prompt, source, sender, destination, idempotency_key)
		SELECT message_id, runs_in, last_seq - from_last, text, prompt, 'schedule', q.name, destination, nullif($10, '')
		FROM queued q JOIN numbered n ON n.id = runs_in),
	told AS (
		INSERT INTO events (conversation, kind, reason, detail, actor)
		SELECT conversation, 'schedule', outcome, name || ': ' || detail, '' FROM recorded JOIN claimed ON id = schedule_id
		WHERE outcome = 'missed' OR outcome = 'skipped' AND NOT skipping RETURNING reason),
	noticed AS (
		INSERT INTO posts (id, conversation_id, kind, destination, text, pending)
		SELECT message_id, conversation_id, '` + string(PostNotice) + `', notice_to, format($11, name, detail), notice_to <> ''
		FROM recorded JOIN claimed ON id = schedule_id WHERE outcome <> '' AND following IS NULL AND NOT $8 RETURNING conversation_id),
	forgotten AS (
		DELETE FROM schedule_runs r USING claimed c, LATERAL (
			SELECT occurrence FROM schedule_runs WHERE schedule_id = c.id ORDER BY occurrence DESC OFFSET $9 LIMIT 1) oldest
		WHERE r.schedule_id = c.id AND r.occurrence <= oldest.occurrence AND r.outcome <> '' RETURNING r.message_id, r.outcome),
	swept AS (
		DELETE FROM turns WHERE id = ANY(ARRAY(
			SELECT turn_id FROM messages m WHERE id = ANY(ARRAY(SELECT message_id FROM forgotten WHERE outcome = 'not_needed'))
				AND idempotency_key IS NULL AND NOT EXISTS (SELECT FROM posts WHERE turn_id = m.turn_id OFFSET 0))))
	SELECT (SELECT count(*) FROM claimed), ARRAY(SELECT name FROM numbered WHERE lease_until > now()), ARRAY(SELECT reason FROM told),
		ARRAY(SELECT name FROM conversations WHERE id = ANY(ARRAY(SELECT conversation_id FROM noticed)))`
}

func (s *Store) fire(ctx context.Context, firings []Firing, byHand bool, key string) (claimed int, err error) {
	var (
		ids                    []int64
		due, next, occurrences []pgtype.Timestamptz
		prompts, missed        []string
		messages               []uuid.UUID
		owned, eventReasons    []string
		noticed                []string
	)
	orNull := func(at time.Time) pgtype.Timestamptz { return pgtype.Timestamptz{Time: at, Valid: !at.IsZero()} }
	for _, f := range firings {
		ids, messages = append(ids, f.ScheduleID), append(messages, uuid.Must(uuid.NewV7()))
		due, next, occurrences = append(due, orNull(f.Due)), append(next, orNull(f.Next)), append(occurrences, orNull(f.Occurrence))
		prompts, missed = append(prompts, f.Prompt), append(missed, f.Missed)
	}
	// A plan that was kept from a batch of one would join a thousand row by row.
	err = s.transact(ctx, statement{sql: `SELECT set_config('plan_cache_mode', 'force_custom_plan', true), set_config('jit', 'off', true)`}, statement{
		sql:    firingSQL(byHand),
		params: args{ids, due, next, occurrences, prompts, missed, messages, byHand, keptRuns - 1, key, lostOneOff},
		into:   []any{&claimed, &owned, &eventReasons, &noticed},
	})
	if err != nil || claimed == 0 {
		return 0, err
	}
	for _, name := range owned {
		s.signals.publish(NewMail, name)
	}
	for _, name := range noticed {
		s.publishPost(name)
	}
	s.signals.publish(Claimable, "")
	for _, reason := range eventReasons {
		s.observe(Event{Kind: EventSchedule, Reason: reason})
	}
	return claimed, nil
}
