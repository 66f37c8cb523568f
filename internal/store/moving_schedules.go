package store

import (
	"cmp"
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// pausedByImport keeps a schedule from firing twice while its source still runs, and a check from running unseen.
const pausedByImport = "it was imported"

// PortableSchedule is a schedule that has an occurrence left, without its runs.
type PortableSchedule struct {
	Name                string      `json:"name"`
	Fresh               bool        `json:"fresh,omitzero"`
	ByAgent             bool        `json:"by_agent,omitzero"`
	Spec                string      `json:"spec"`
	Zone                string      `json:"zone"`
	Text                string      `json:"text"`
	To                  Destination `json:"to,omitempty"`
	GraceSeconds        int32       `json:"grace_seconds"`
	Check               string      `json:"check,omitempty"`
	CheckTimeoutSeconds int32       `json:"check_timeout_seconds"`
	NextAt              time.Time   `json:"next_at"`
	// Paused says why, if it was at its source.
	Paused string `json:"paused,omitempty"`
}

// In returns the schedule as a conversation would have it.
func (p PortableSchedule) In(conversation string) Schedule {
	if p.To == ToConversation(conversation) {
		p.To = ""
	}
	return Schedule{
		Name: p.Name, Conversation: conversation, Fresh: p.Fresh, ByAgent: p.ByAgent, Spec: p.Spec, Zone: p.Zone, Text: p.Text,
		Destination: p.To, Grace: time.Duration(p.GraceSeconds) * time.Second, NextAt: &p.NextAt,
		Check: Check{Command: p.Check, Timeout: time.Duration(p.CheckTimeoutSeconds) * time.Second},
	}
}

func (s *Store) portableSchedules(ctx context.Context, conversationID int64) ([]PortableSchedule, error) {
	return list(ctx, s, `
		SELECT name, runs_in <> conversation_id, by_agent, spec, zone, text, destination, extract(epoch FROM grace)::int,
			check_command, extract(epoch FROM check_timeout)::int, next_at, paused
		FROM schedules WHERE conversation_id = $1 AND next_at IS NOT NULL ORDER BY name`,
		args{conversationID}, func(p *PortableSchedule) []any {
			return []any{&p.Name, &p.Fresh, &p.ByAgent, &p.Spec, &p.Zone, &p.Text, &p.To, &p.GraceSeconds, &p.Check, &p.CheckTimeoutSeconds, &p.NextAt, &p.Paused}
		})
}

// adoptSchedules returns the statements that add them, paused. One whose name is taken gets another.
func adoptSchedules(ctx context.Context, tx pgx.Tx, lease Lease, schedules []PortableSchedule) (statements []statement, err error) {
	named := map[string]bool{}
	for _, p := range schedules {
		var taken bool
		if err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM schedules WHERE name = $1)`, p.Name).Scan(&taken); err != nil {
			return nil, err
		}
		if taken || named[p.Name] {
			p.Name = NameAfter(p.Name, "copy")
		}
		named[p.Name] = true
		statements = append(statements, p.In(lease.Name).add()...)
		statements = append(statements, statement{sql: `UPDATE schedules SET paused = $2 WHERE name = $1`, params: args{p.Name, cmp.Or(p.Paused, pausedByImport)}})
	}
	return statements, nil
}
