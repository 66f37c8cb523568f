package store

import (
	"context"

	"github.com/google/uuid"
)

// Spend is one line of a report: an agent's day, a conversation or a turn.
type Spend struct {
	Agent, Day, Conversation string
	// ID orders a conversation's turns.
	ID     int64
	Turn   uuid.UUID
	Models []string
	Tally
}

func (s *Spend) fields(own ...any) []any {
	own = append(own, &s.Agent)
	for _, count := range s.counts() {
		own = append(own, count)
	}
	return append(own, &s.LastAt)
}

func spendDayFields(s *Spend) []any          { return s.fields(&s.Day) }
func spendConversationFields(s *Spend) []any { return s.fields(&s.Conversation) }

var (
	spendDays          = `SELECT to_char(day, 'YYYY-MM-DD'), agent, ` + tallyColumns + ` FROM spend_days `
	spendConversations = `SELECT conversation, agent, ` + tallyColumns + ` FROM spend_conversations `
)

// SpendOn returns what each agent has spent on a UTC date, on all hosts.
func (s *Store) SpendOn(ctx context.Context, day string) ([]Spend, error) {
	return list(ctx, s, spendDays+`WHERE day = $1::text::date`, args{day}, spendDayFields)
}

// SpendByDay lists agents' days, newest first, that come after the given line. A zero one starts the list.
func (s *Store) SpendByDay(ctx context.Context, after Spend, limit int) ([]Spend, error) {
	return list(ctx, s, spendDays+`
		WHERE (day, agent) < (coalesce(nullif($1::text, ''), 'infinity')::date, $2) ORDER BY day DESC, agent DESC LIMIT $3`,
		args{after.Day, after.Agent, limit}, spendDayFields)
}

// SpendByConversation lists conversations, by falling Cost plus Reserve, that come after the given line.
func (s *Store) SpendByConversation(ctx context.Context, after Spend, limit int) ([]Spend, error) {
	return list(ctx, s, spendConversations+`
		WHERE $2 = '' OR (cost + reserve, conversation) < ($1, $2) ORDER BY cost + reserve DESC, conversation DESC LIMIT $3`,
		args{int64(after.Cost + after.Reserve), after.Conversation, limit}, spendConversationFields)
}

// SpendOf returns the total of the conversations that have had this name, or ErrNotFound if they spent nothing.
func (s *Store) SpendOf(ctx context.Context, conversation string) (total Spend, err error) {
	err = s.row(ctx, spendConversations+`WHERE conversation = $1`, args{conversation}, spendConversationFields(&total)...)
	return total, err
}

// SpendByTurn lists a conversation's turns, newest first, whose ID is below before.
func (s *Store) SpendByTurn(ctx context.Context, conversation string, before int64, limit int) ([]Spend, error) {
	return list(ctx, s, `
		SELECT id, turn, models, conversation, agent, `+tallyColumns+` FROM spend_turns
		WHERE conversation = $1 AND id < $2 ORDER BY id DESC LIMIT $3`,
		args{conversation, before, limit}, func(s *Spend) []any { return s.fields(&s.ID, &s.Turn, &s.Models, &s.Conversation) })
}
