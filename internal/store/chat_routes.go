package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// Each is what gets a conversation of its own.
type Each string

// A chat's own conversation takes its threads too.
const (
	EachChat   Each = "chat"
	EachThread Each = "thread"
)

// ChatRoute says where the messages from a place go: to one Conversation, or to one for Each chat or thread.
type ChatRoute struct {
	// Place is CHANNEL, CHANNEL:CHAT or CHANNEL:CHAT/THREAD. The narrowest that fits a message wins.
	Place        string `json:"place"`
	Conversation string `json:"conversation,omitzero"`
	Each         Each   `json:"each,omitzero"`
	// Agent is that of the conversations which the route creates.
	Agent string `json:"agent,omitzero"`
}

const chatRouteColumns = `place, conversation, each, agent`

func (r *ChatRoute) fields() []any { return []any{&r.Place, &r.Conversation, &r.Each, &r.Agent} }

// ChatRoutes returns one page, in order, of those whose places sort after the given one.
func (s *Store) ChatRoutes(ctx context.Context, after string, limit int) ([]ChatRoute, error) {
	return list(ctx, s, `SELECT `+chatRouteColumns+` FROM chat_routes WHERE place > $1 ORDER BY place LIMIT $2`, args{after, limit}, (*ChatRoute).fields)
}

// SetChatRoute replaces any route of the same place. It creates the route's conversation, and makes a chat or a thread
// its default destination if it has none. An empty Agent is the conversation's, or the default one.
func (s *Store) SetChatRoute(ctx context.Context, r ChatRoute) (stored ChatRoute, err error) {
	if r.Conversation != "" {
		if err := s.CreateFor(ctx, r.Conversation, r.Agent); err != nil {
			return stored, err
		}
	}
	err = s.transact(ctx, statement{
		sql: `SELECT insist($2 = '' OR ` + agentExists + `, $1)`, params: args{ruleExists, r.Agent},
	}, forgetDefault(r.Place, r.Conversation), statement{sql: `
		INSERT INTO chat_routes AS old (place, conversation, each, agent)
		VALUES ($1, $2, $3, coalesce(nullif($4, ''), (SELECT agent FROM conversations WHERE name = $2), 'default'))
		ON CONFLICT (place) DO UPDATE SET conversation = $2, each = $3, agent = excluded.agent, heard = old.heard AND old.conversation = $2
		RETURNING ` + chatRouteColumns,
		params: args{r.Place, r.Conversation, r.Each, r.Agent}, into: stored.fields(),
	}, statement{
		sql:    `UPDATE conversations SET default_destination = $1 WHERE name = $2 AND default_destination = '' AND strpos($1, ':') > 0`,
		params: args{r.Place, r.Conversation},
	})
	if brokenRule(err) == ruleExists {
		return stored, NoAgent(r.Agent)
	}
	return stored, err
}

// RemoveChatRoute returns the route as it was.
func (s *Store) RemoveChatRoute(ctx context.Context, place string) (r ChatRoute, err error) {
	err = s.transact(ctx, forgetDefault(place, ""),
		statement{sql: `DELETE FROM chat_routes WHERE place = $1 RETURNING ` + chatRouteColumns, params: args{place}, into: r.fields()})
	if err == nil && r.Place == "" {
		return r, ErrNotFound
	}
	return r, err
}

// MoveChat gives a chat's route, conversations, default destinations and schedules to its new id. It can be repeated.
// A route or a conversation that the new id has already is kept.
func (s *Store) MoveChat(ctx context.Context, from, to Destination) error {
	var statements []statement
	for _, sql := range []string{
		`UPDATE conversations SET default_destination = $2 WHERE default_destination = $1`,
		`UPDATE schedules SET destination = $2 WHERE destination = $1`,
		`UPDATE chat_routes SET place = $2 WHERE place = $1 AND NOT EXISTS (SELECT FROM chat_routes WHERE place = $2)`,
		`UPDATE chat_conversations c SET place = $2
			WHERE place = $1 AND NOT EXISTS (SELECT FROM chat_conversations WHERE place = $2 AND agent = c.agent)`,
	} {
		statements = append(statements, statement{sql: sql, params: args{from, to}})
	}
	return s.transact(ctx, statements...)
}

// coversDefault says whether the route r's place holds the default destination of the conversation c.
const coversDefault = `r.place IN (c.default_destination, split_part(c.default_destination, '/', 1), split_part(c.default_destination, ':', 1))`

// forgetDefault keeps a conversation from speaking, unasked, in a chat that is about to lose its last route to it.
func forgetDefault(place, successor string) statement {
	return statement{sql: `
		UPDATE conversations c SET default_destination = ''
		WHERE name = (SELECT conversation FROM chat_routes WHERE place = $1) AND name <> $2
			AND ARRAY(SELECT place FROM chat_routes r WHERE conversation = c.name AND ` + coversDefault + `) = ARRAY[$1::text]`,
		params: args{place, successor},
	}
}

// ConversationDefault is where a conversation's schedules and unprompted messages go.
type ConversationDefault struct {
	Conversation string      `json:"conversation"`
	Destination  Destination `json:"destination"`
}

// ConversationDefaults returns one page, in name order, of the conversations after the given name that have one.
func (s *Store) ConversationDefaults(ctx context.Context, after string, limit int) ([]ConversationDefault, error) {
	return list(ctx, s, `SELECT name, default_destination FROM conversations WHERE name > $1 AND default_destination <> '' ORDER BY name LIMIT $2`,
		args{after, limit}, func(d *ConversationDefault) []any { return []any{&d.Conversation, &d.Destination} })
}

// ErrAgentRouted means that an agent cannot be removed.
var ErrAgentRouted = errors.New("routes still name")

// CheckUnrouted returns ErrAgentRouted if a route names one of agents.
func (s *Store) CheckUnrouted(ctx context.Context, agents []string) error {
	routed, err := list(ctx, s, `SELECT agent || ' (' || min(place) || ')' FROM chat_routes WHERE agent = ANY($1) AND agent <> 'default'
		GROUP BY agent ORDER BY agent`, args{agents}, func(text *string) []any { return []any{text} })
	if len(routed) > 0 {
		return fmt.Errorf("%w %s: replace them with `hubkeeper route add`, or remove them", ErrAgentRouted, strings.Join(routed, ", "))
	}
	return err
}
