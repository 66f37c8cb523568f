package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"
)

// Scheduled hints that a schedule has changed. It has an empty name.
const Scheduled Topic = "scheduled"

// ReasonFresh ends the session of a side conversation after each run.
const ReasonFresh Reason = "fresh"

// AudienceScheme starts the Destination of a fresh run: its posts become those of the conversation that it names.
const AudienceScheme = "audience"

// Errors about a schedule's name.
var (
	ErrNoSchedule    = errors.New("no schedule is named")
	ErrScheduleTaken = errors.New("there is a schedule already with the name")
)

// Check is a shell command that decides whether a run needs the model. With no Command, every run does.
type Check struct {
	Command string
	Timeout time.Duration
}

// Schedule is a message that is sent at set times.
type Schedule struct {
	ID                 int64
	Name, Conversation string
	// RunsIn is Conversation or, if Fresh, a side conversation.
	RunsIn           string
	Fresh, ByAgent   bool
	Spec, Zone, Text string
	Destination      Destination
	Grace            time.Duration
	Check            Check
	// NextAt is nil once no occurrence is left.
	NextAt *time.Time
	// Paused says why, if it is.
	Paused    string
	CreatedAt time.Time
}

const (
	scheduleColumns = `s.id, s.name, c.name, venue.name, s.runs_in <> c.id, s.by_agent, s.spec, s.zone, s.text, s.destination, s.grace,
		s.check_command, s.check_timeout, s.next_at, s.paused, s.created_at`
	fromSchedules = ` FROM schedules s JOIN conversations c ON c.id = s.conversation_id JOIN conversations venue ON venue.id = s.runs_in `
)

func (s *Schedule) fields() []any {
	return []any{
		&s.ID, &s.Name, &s.Conversation, &s.RunsIn, &s.Fresh, &s.ByAgent, &s.Spec, &s.Zone, &s.Text, &s.Destination, &s.Grace,
		&s.Check.Command, &s.Check.Timeout, &s.NextAt, &s.Paused, &s.CreatedAt,
	}
}

// NameAfter returns a new valid name that starts with as much of another as fits.
func NameAfter(name, kind string) string {
	const longest = 64
	suffix := "." + kind + "-" + strings.ToLower(rand.Text()[:6])
	return name[:min(len(name), longest-len(suffix))] + suffix
}

// AddSchedule stores a schedule, and creates its conversation if the name is new.
func (s *Store) AddSchedule(ctx context.Context, n Schedule) error {
	defer s.signals.publish(Scheduled, "")
	err := s.transact(ctx, n.add()...)
	if sqlState(err) == stateUniqueViolation {
		return fmt.Errorf("%w %q", ErrScheduleTaken, n.Name)
	}
	return err
}

func (s Schedule) add() []statement {
	statements := []statement{{
		sql: `INSERT INTO conversations (name, dir) VALUES ($1, $2) ON CONFLICT (name) DO NOTHING`, params: args{s.Conversation, newDir(s.Conversation)},
	}}
	if s.RunsIn = s.Conversation; s.Fresh {
		s.RunsIn = NameAfter(s.Conversation, "fresh")
		statements = append(statements, statement{
			sql:    `INSERT INTO conversations (name, dir, agent, side_of) SELECT $2, $3, agent, coalesce(side_of, id) FROM conversations WHERE name = $1`,
			params: args{s.Conversation, s.RunsIn, newDir(s.RunsIn)},
		})
	}
	return append(statements, s.insert(`true`))
}

func (s Schedule) insert(condition string, more ...any) statement {
	return statement{sql: `
		INSERT INTO schedules (name, conversation_id, runs_in, by_agent, spec, zone, text, destination, grace, check_command, check_timeout, next_at)
		SELECT $1, c.id, venue.id, $4, $5, $6, $7, $8, $9, $10, $11, $12 FROM conversations c, conversations venue
		WHERE c.name = $2 AND venue.name = $3 AND ` + condition + ` RETURNING true`,
		params: append(args{
			s.Name, s.Conversation, s.RunsIn, s.ByAgent, s.Spec, s.Zone, s.Text, s.Destination, s.Grace, s.Check.Command, s.Check.Timeout, s.NextAt,
		}, more...),
	}
}

// AddOwnSchedule stores an agent's schedule, unless it has mostLive that are not over, or has made mostAnHour in the last hour.
// It forgets the agent's one-offs that have been over for a day.
func (s *Store) AddOwnSchedule(ctx context.Context, lease Lease, n Schedule, mostLive, mostAnHour int) (added bool, err error) {
	defer s.signals.publish(Scheduled, "")
	n.Conversation, n.RunsIn, n.ByAgent = lease.Name, lease.Name, true
	insert := n.insert(`(SELECT count(next_at) < $13 AND count(*) FILTER (WHERE created_at > now() - interval '1 hour') < $14
		FROM schedules WHERE conversation_id = c.id AND by_agent)`, mostLive, mostAnHour)
	insert.into = []any{&added}
	err = s.fenced(ctx, lease, statement{sql: `
		DELETE FROM schedules s WHERE conversation_id = $1 AND by_agent AND next_at IS NULL AND NOT busy
			AND NOT EXISTS (SELECT FROM schedule_runs WHERE schedule_id = s.id AND occurrence > now() - interval '1 day')`,
		params: args{lease.ID},
	}, insert)
	return added, err
}

// OwnSchedules returns those that a conversation's agent has set and that are not over, the soonest first.
func (s *Store) OwnSchedules(ctx context.Context, lease Lease) ([]Schedule, error) {
	return list(ctx, s, `SELECT `+scheduleColumns+fromSchedules+`WHERE c.id = $1 AND by_agent AND next_at IS NOT NULL ORDER BY next_at`,
		args{lease.ID}, (*Schedule).fields)
}

// ListedSchedule is a schedule with how its latest run went. That is empty if it has had none.
type ListedSchedule struct {
	Schedule
	Last Outcome
}

const selectListedSchedules = `SELECT ` + scheduleColumns + `,
	coalesce((SELECT ` + runOutcome + fromScheduleRuns + `WHERE r.schedule_id = s.id ORDER BY occurrence DESC LIMIT 1), '')` + fromSchedules

func (s *ListedSchedule) fields() []any { return append(s.Schedule.fields(), &s.Last) }

// Schedule looks one up by name.
func (s *Store) Schedule(ctx context.Context, name string) (found ListedSchedule, err error) {
	if err = s.row(ctx, selectListedSchedules+`WHERE s.name = $1`, args{name}, found.fields()...); errors.Is(err, ErrNotFound) {
		err = fmt.Errorf("%w %.80q", ErrNoSchedule, name)
	}
	return found, err
}

// Schedules returns one page, in name order, of a conversation's or, with no name, of all.
func (s *Store) Schedules(ctx context.Context, conversation, after string, limit int) ([]ListedSchedule, error) {
	return list(ctx, s, selectListedSchedules+`WHERE $1 IN ('', c.name) AND s.name > $2 ORDER BY s.name LIMIT $3`,
		args{conversation, after, limit}, (*ListedSchedule).fields)
}

const pausedByOperator = "an operator paused it"

// PauseSchedule queues no more runs. One that is queued goes on. A schedule that had paused itself no longer counts as halted.
func (s *Store) PauseSchedule(ctx context.Context, id int64) error {
	return s.exec(ctx, `UPDATE schedules SET paused = $2 WHERE id = $1`, args{id, pausedByOperator})
}

// ResumeSchedule has a paused schedule go on from next, with its failures forgiven.
func (s *Store) ResumeSchedule(ctx context.Context, id int64, next *time.Time) error {
	defer s.signals.publish(Scheduled, "")
	return s.exec(ctx, `UPDATE schedules SET paused = '', failures = 0, next_at = $2 WHERE id = $1 AND paused <> ''`, args{id, next})
}

// RemoveSchedule deletes a schedule with its history, and cancels a run that has not begun.
func (s *Store) RemoveSchedule(ctx context.Context, gone Schedule) error {
	return s.removeSchedule(ctx, gone, func(statements ...statement) error { return s.transact(ctx, statements...) })
}

// RemoveOwnSchedule is RemoveSchedule for an agent, while its lease holds.
func (s *Store) RemoveOwnSchedule(ctx context.Context, lease Lease, gone Schedule) error {
	return s.removeSchedule(ctx, gone, func(statements ...statement) error { return s.fenced(ctx, lease, statements...) })
}

func (s *Store) removeSchedule(ctx context.Context, gone Schedule, transact func(...statement) error) error {
	var open uuid.NullUUID
	err := transact(
		statement{sql: `SELECT FROM schedules WHERE id = $1 FOR UPDATE`, params: args{gone.ID}},
		statement{sql: `SELECT message_id FROM schedule_runs WHERE schedule_id = $1 AND outcome = ''`, params: args{gone.ID}, into: []any{&open}},
		statement{sql: `DELETE FROM schedules WHERE id = $1`, params: args{gone.ID}})
	if err != nil || !open.Valid {
		return err
	}
	return s.CancelQueued(ctx, Message{ID: open.UUID, Conversation: gone.RunsIn})
}
