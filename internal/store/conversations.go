package store

import (
	"context"
	"crypto/rand"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"hubkeeper/internal/lazy"
)

// State is what a conversation's container is doing.
type State string

// The states of a conversation.
const (
	Asleep   State = "asleep"
	Starting State = "starting"
	Idle     State = "idle"
	Busy     State = "busy"
	// Paused is shown in place of Asleep and Idle. It is never stored.
	Paused State = "paused"
)

// Origin says how a session began.
type Origin string

// The origins of a session.
const (
	OriginNew      Origin = "new"
	OriginSeeded   Origin = "seeded"
	OriginImported Origin = "imported"
	// OriginRestored is a copy of an earlier generation, of this conversation or of the one it was forked from.
	OriginRestored Origin = "restored"
)

// Session is a conversation's continuation. Its ID is empty before the first wake.
type Session struct {
	ID         string
	Generation int
	Origin     Origin
	// Turns counts those that have ended in this session under our supervision.
	Turns int
	// Since is when it became the continuation, and RestoredBytes its size then, if it was restored.
	Since         time.Time
	RestoredBytes int64
}

const sessionColumns = `session_id, generation, session_origin, session_turns, session_since, restored_bytes`

func (s *Session) fields() []any {
	return []any{&s.ID, &s.Generation, &s.Origin, &s.Turns, &s.Since, &s.RestoredBytes}
}

// AgentRef names a conversation's agent. Version changes whenever a file changes the agent.
type AgentRef struct {
	Name    string
	Version int64
}

const agentColumns = `agent, coalesce((SELECT version FROM agents WHERE agents.name = agent), 0)`

// Conversation is the lasting identity behind a name.
type Conversation struct {
	ID        int64
	Name, Dir string
	// WorkspaceOwner is the folder that holds its workspace: Dir, unless it is a side conversation.
	WorkspaceOwner string
	State          State
	// Host is empty while nobody owns the conversation.
	Host                string
	Agent               AgentRef
	Session             Session
	Names               Names
	CreatedAt, ActiveAt time.Time
	// Waiting says whether any message has not ended yet.
	Waiting bool
	// KeepWarm is the operator's wish, also while a stop or a pause outranks it.
	KeepWarm bool
}

const shownState = `CASE WHEN lease_until > now() AND state IN ('starting', 'busy') THEN state
	WHEN ` + pausedSince + ` IS NOT NULL THEN 'paused' WHEN lease_until > now() THEN state ELSE 'asleep' END`

const conversationColumns = `id, name, dir, coalesce((SELECT dir FROM conversations main WHERE main.id = conversations.side_of), dir),
	` + shownState + `, CASE WHEN lease_until > now() THEN host ELSE '' END,
	created_at, active_at, waiting_since IS NOT NULL, keep_warm, ` + agentColumns + `, ` + sessionColumns + `, ` + namesColumns

func (c *Conversation) fields() []any {
	return slices.Concat([]any{
		&c.ID, &c.Name, &c.Dir, &c.WorkspaceOwner, &c.State, &c.Host, &c.CreatedAt, &c.ActiveAt, &c.Waiting, &c.KeepWarm, &c.Agent.Name, &c.Agent.Version,
	}, c.Session.fields(), c.Names.fields())
}

var validName = lazy.Regexp(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)

// CheckName says why name cannot be a conversation's. A valid one is safe in a path, a URL and a label.
func CheckName(name string) error {
	if validName().MatchString(name) {
		return nil
	}
	return fmt.Errorf("bad conversation name %.80q: use 1 to 64 letters, digits, '.', '_' or '-', starting with a letter or digit", name)
}

// newDir has a random part, so that a name that is used again never inherits files.
func newDir(name string) string {
	return path.Join("conversations", name+"-"+strings.ToLower(rand.Text()[:8]))
}

// Create makes an empty conversation, unless the name is taken.
func (s *Store) Create(ctx context.Context, name string) error {
	if err := CheckName(name); err != nil {
		return err
	}
	return s.exec(ctx, `INSERT INTO conversations (name, dir) VALUES ($1, $2) ON CONFLICT (name) DO NOTHING`, args{name, newDir(name)})
}

// Conversation looks a conversation up by name.
func (s *Store) Conversation(ctx context.Context, name string) (Conversation, error) {
	return oneByIndex(ctx, s, `SELECT `+conversationColumns+` FROM conversations WHERE name = $1`, args{name}, (*Conversation).fields)
}

// Conversations returns one page, in name order, of those that sort after the given name.
func (s *Store) Conversations(ctx context.Context, after string, limit int) ([]Conversation, error) {
	return list(ctx, s, `SELECT `+conversationColumns+` FROM conversations WHERE name > $1 ORDER BY name LIMIT $2`,
		args{after, limit}, (*Conversation).fields)
}

// StartSession records the id of a new session that follows none with any history.
func (s *Store) StartSession(ctx context.Context, lease Lease, sessionID string) error {
	return s.fenced(ctx, lease, statement{
		sql:    `UPDATE conversations SET session_id = $2, session_origin = 'new', ` + forgetFileNames + ` WHERE id = $1`,
		params: args{lease.ID, sessionID},
	})
}

// SetState records what the conversation's container is doing.
func (s *Store) SetState(ctx context.Context, lease Lease, state State) error {
	return s.fenced(ctx, lease, setState(lease, state))
}

func setState(lease Lease, state State) statement {
	return statement{sql: `UPDATE conversations SET state = $2 WHERE id = $1`, params: args{lease.ID, state}}
}
