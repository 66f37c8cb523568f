package store

import (
	"context"
	"fmt"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
)

// History is what the database knows of a conversation, in a form that holds on any installation.
type History struct {
	Title          string             `json:"title"`
	GeneratedTitle string             `json:"generated_title"`
	AgentTitled    bool               `json:"agent_titled,omitzero"`
	Tag            string             `json:"tag"`
	Session        PortableSession    `json:"session"`
	Generations    []PastGeneration   `json:"generations"`
	Pins           []Pin              `json:"pins,omitempty"`
	Schedules      []PortableSchedule `json:"schedules,omitempty"`
	// Messages is how many are stored.
	Messages int64 `json:"messages"`
}

// PortableSession is the live session. Bytes is 0 if it has no transcript.
type PortableSession struct {
	ID            string    `json:"id"`
	Generation    int       `json:"generation"`
	Origin        Origin    `json:"origin"`
	Turns         int       `json:"turns"`
	Since         time.Time `json:"since"`
	Bytes         int64     `json:"bytes"`
	RestoredBytes int64     `json:"restored_bytes"`
}

// PastGeneration is one that is retired or pruned.
type PastGeneration struct {
	Generation  int           `json:"generation"`
	SessionID   string        `json:"session_id"`
	SuccessorID string        `json:"successor_id"`
	State       RotationState `json:"state"`
	Reason      Reason        `json:"reason"`
	Title       string        `json:"title"`
	Tag         string        `json:"tag"`
	RotatedAt   time.Time     `json:"rotated_at"`
	HasSummary  bool          `json:"has_summary"`
	Bytes       int64         `json:"bytes"`
	StoredBytes int64         `json:"stored_bytes"`
	SHA256      string        `json:"sha256"`
	SideSHA256  string        `json:"side_sha256"`
	HandOff     string        `json:"hand_off"`
}

const pastColumns = `generation, session_id, successor_id, state, reason, title, tag, rotated_at, bytes, stored_bytes, sha256, side_sha256, hand_off`

// PastMessage is a message with the ending of its turn.
type PastMessage struct {
	Text      string    `json:"text"`
	CreatedAt time.Time `json:"created_at"`
	// Turn is the same for messages that were answered together.
	Turn      string    `json:"turn"`
	Status    Status    `json:"status"`
	Reply     string    `json:"reply,omitempty"`
	Error     string    `json:"error,omitempty"`
	Cause     string    `json:"cause,omitempty"`
	StartedAt time.Time `json:"started_at"`
	EndedAt   time.Time `json:"ended_at"`
}

// Check says what is wrong with a history that came from outside.
func (h History) Check() error {
	if !slices.Contains([]Origin{OriginNew, OriginSeeded, OriginImported, OriginRestored, OriginLost}, h.Session.Origin) {
		return fmt.Errorf("the session has the unknown origin %.40q", h.Session.Origin)
	}
	last := 0
	for _, g := range h.Generations {
		if g.Generation <= last || g.State != Retired && g.State != Pruned {
			return fmt.Errorf("generation %d is out of order, or neither retired nor pruned", g.Generation)
		}
		last = g.Generation
	}
	if h.Session.Generation <= last || h.Session.Generation >= math.MaxInt32 {
		return fmt.Errorf("the session cannot be generation %d", h.Session.Generation)
	}
	return CheckPins(h.Pins)
}

// HistoryOf returns all of a conversation's but Messages and the session's Bytes.
func (s *Store) HistoryOf(ctx context.Context, c Conversation) (History, error) {
	generations, err := list(ctx, s, `SELECT `+pastColumns+`, markdown <> '' FROM rotations WHERE conversation_id = $1 AND generation < $2 ORDER BY generation`,
		args{c.ID, c.Session.Generation}, func(g *PastGeneration) []any {
			return []any{
				&g.Generation, &g.SessionID, &g.SuccessorID, &g.State, &g.Reason, &g.Title, &g.Tag, &g.RotatedAt,
				&g.Bytes, &g.StoredBytes, &g.SHA256, &g.SideSHA256, &g.HandOff, &g.HasSummary,
			}
		})
	if err != nil {
		return History{}, err
	}
	schedules, err := s.portableSchedules(ctx, c.ID)
	if err != nil {
		return History{}, err
	}
	pins, err := s.Pins(ctx, c.ID)
	live := c.Session
	return History{
		Title: c.Names.Title.Value, GeneratedTitle: c.Names.Generated, AgentTitled: c.Names.AgentTitled, Tag: c.Names.Tag.Value,
		Generations: generations, Pins: pins, Schedules: schedules,
		Session: PortableSession{ID: live.ID, Generation: live.Generation, Origin: live.Origin, Turns: live.Turns, Since: live.Since, RestoredBytes: live.RestoredBytes},
	}, err
}

// EachMessage streams a conversation's messages, oldest first. One that has not ended is shown as failed, so that no copy sends it again.
func (s *Store) EachMessage(ctx context.Context, conversationID int64, each func(PastMessage) error) error {
	rows, err := s.pool.Query(ctx, `
		SELECT m.text, m.created_at, coalesce(t.id, m.id)::text, coalesce(t.status, 'failed'), coalesce(t.reply, ''),
			coalesce(t.error, 'it had not ended when the conversation was exported'), coalesce(t.cause, ''),
			coalesce(t.started_at, m.created_at), coalesce(t.ended_at, m.created_at)
		FROM messages m LEFT JOIN turns t ON t.id = m.turn_id AND t.ended_at IS NOT NULL WHERE m.conversation_id = $1 ORDER BY m.seq`, conversationID)
	if err != nil {
		return err
	}
	var m PastMessage
	_, err = pgx.ForEachRow(rows, []any{&m.Text, &m.CreatedAt, &m.Turn, &m.Status, &m.Reply, &m.Error, &m.Cause, &m.StartedAt, &m.EndedAt},
		func() error { return each(m) })
	return err
}

// AdoptHistory gives a conversation that has had no session another's past, in one transaction. Messages get new ids, and come
// before any that it has. summary returns the stored path of a generation's summary. The notes are left to AddPins.
func (s *Store) AdoptHistory(ctx context.Context, lease Lease, h History, messages iter.Seq2[PastMessage, error], summary func(generation int) string) error {
	err := pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		// They wait under negative numbers, because the conversation's row must not be locked for so long.
		count, turns := 0, uuid.New()
		for m, err := range messages {
			if err != nil {
				return err
			}
			count++
			_, err = tx.Exec(ctx, `
				WITH turn AS (INSERT INTO turns (id, conversation_id, prompt_id, status, reply, error, cause, started_at, ended_at)
					VALUES ($2, $1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT (id) DO NOTHING)
				INSERT INTO messages (id, conversation_id, seq, text, turn_id, created_at) VALUES ($9, $1, $10, $11, $2, $12)`,
				args{
					lease.ID, uuid.NewSHA1(turns, []byte(m.Turn)), m.Status, m.Reply, m.Error, m.Cause, m.StartedAt, m.EndedAt,
					uuid.Must(uuid.NewV7()), -count, m.Text, m.CreatedAt,
				}.storable()...)
			if err != nil {
				return err
			}
		}
		schedules, err := adoptSchedules(ctx, tx, lease, h.Schedules)
		if err != nil {
			return err
		}
		var batch pgx.Batch
		for _, st := range append(adoptHistory(lease, h, count, summary), schedules...) {
			batch.Queue(st.sql, st.params.storable()...)
		}
		return tx.SendBatch(ctx, &batch).Close()
	})
	if sqlState(err) == stateLeaseLost {
		return ErrLeaseLost
	}
	return err
}

func adoptHistory(lease Lease, h History, messages int, summary func(generation int) string) []statement {
	live := h.Session
	statements := []statement{
		{sql: `SELECT hold_lease($1, $2)`, params: args{lease.ID, lease.Epoch}},
		{sql: `UPDATE messages SET seq = -seq - $2 WHERE conversation_id = $1 AND seq > 0`, params: args{lease.ID, messages}},
		{sql: `UPDATE messages SET seq = -seq WHERE conversation_id = $1`, params: args{lease.ID}},
		continueWith(lease, live.ID, live.Generation, Successor{Origin: live.Origin, Bytes: live.RestoredBytes}),
		{
			sql: `UPDATE conversations SET last_seq = last_seq + $2, session_turns = $3, session_since = $4, names_cursor = $5, title = $6,
				generated_title = $7, tag = $8, agent_titled = $9, title_unwritten = true, tag_unwritten = true,
				names_version = names_version + 1 WHERE id = $1`,
			params: args{lease.ID, messages, live.Turns, live.Since, live.Bytes, h.Title, h.GeneratedTitle, h.Tag, h.AgentTitled},
		},
	}
	for _, g := range h.Generations {
		markdown := ""
		if g.HasSummary {
			markdown = summary(g.Generation)
		}
		statements = append(statements, statement{
			sql: `INSERT INTO rotations (conversation_id, rescue, markdown, ` + pastColumns + `)
				VALUES ($1, false, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)`,
			params: args{
				lease.ID, markdown, g.Generation, g.SessionID, g.SuccessorID, g.State, g.Reason, g.Title, g.Tag, g.RotatedAt,
				g.Bytes, g.StoredBytes, g.SHA256, g.SideSHA256, g.HandOff,
			},
		})
	}
	return statements
}
