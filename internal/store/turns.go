package store

import (
	"context"
	"time"

	"github.com/google/uuid"

	"hubkeeper/internal/runstate"
)

// A turn takes the waiting messages up to these bounds, and always at least one.
const (
	turnMessages = 50
	turnBytes    = 256 << 10
	// The model is shown a turn's first images up to these bounds. The rest are in the workspace.
	turnImages     = 20
	turnImageBytes = 12 << 20
)

// Turn is the waiting messages as one prompt, and what has gone wrong with it so far.
type Turn struct {
	ID   uuid.UUID
	Text string
	// PromptID is that of the last prompt which may have been sent: ID for Text itself, any other for "Continue.".
	PromptID uuid.UUID
	// Fresh means that the turn began with this call, so nothing of it has been sent.
	Fresh bool
	// Wait is what remains of its back-off.
	Wait time.Duration
	// Paused means that it must not be tried until an operator resumes the conversation.
	Paused bool
	Agent  AgentRef
	Source Source
	// HasImages says whether Images would find any.
	HasImages bool
	// PinsUntold says whether the session may lack the present notes.
	PinsUntold bool
	// Steers are the prompt ids of the messages that were sent into it and are not settled, oldest first.
	Steers []uuid.UUID
	Setbacks
}

// Setbacks are a turn's record of interruptions.
type Setbacks struct {
	Crashes, Stalls, OutageTries int
	// OutageFor is how long the present outage has lasted.
	OutageFor time.Duration
	// Rescue is why the session must be rotated before the next try, if it must.
	Rescue  Reason
	Rescued bool
	Notice  string
	// Cause and Detail describe the latest. They are written, and not read back.
	Cause  runstate.Cause
	Detail string
	// ShunnedHost, if set, lets the other hosts claim first when the back-off ends. It is not read back either.
	ShunnedHost string
}

// turnPrompt is the messages of the turn t, as the agent reads them.
const turnPrompt = `(SELECT string_agg(coalesce(prompt, text), E'\n\n' ORDER BY seq) FROM messages WHERE turn_id = t.id)`

// NextTurn returns the conversation's open turn, or begins one from its queued messages. It is nil with no mail.
func (s *Store) NextTurn(ctx context.Context, lease Lease) (*Turn, error) {
	var t Turn
	newID := uuid.Must(uuid.NewV7())
	err := s.fenced(ctx, lease, statement{sql: `
		WITH queued AS (
			SELECT id, source, destination, chain_id, hops, row_number() OVER inline AS place, sum(octet_length(text)) OVER inline AS bytes,
				min(source || ' ' || destination) OVER inline = max(source || ' ' || destination) OVER inline AS alike
			FROM messages WHERE conversation_id = $1 AND turn_id IS NULL WINDOW inline AS (ORDER BY seq) ORDER BY seq LIMIT $3),
		taken AS (
			SELECT * FROM queued WHERE place = 1 OR (bytes <= $4 AND alike AND source <> 'schedule')),
		begun AS (
			INSERT INTO turns (id, conversation_id, prompt_id, source, destination, chain_id, hops)
			SELECT $2, $1, $2, source, destination, chain_id, hops FROM conversations, (SELECT * FROM taken ORDER BY hops DESC LIMIT 1) farthest
			WHERE conversations.id = $1 AND ` + pausedSince + ` IS NULL
			ON CONFLICT (conversation_id) WHERE status = 'running' DO NOTHING RETURNING id),
		busy AS (
			UPDATE conversations SET state = 'busy' WHERE id = $1 AND state = 'idle' AND EXISTS (SELECT FROM begun))
		UPDATE messages SET turn_id = $2
		WHERE id = ANY(ARRAY(SELECT id FROM taken)) AND EXISTS (SELECT FROM begun)`,
		params: args{lease.ID, newID, turnMessages, turnBytes},
	}, statement{
		sql: `
		SELECT t.id, ` + turnPrompt + `, prompt_id,
			greatest(retry_at, now()) - now(), crashes, stalls, outage_tries, now() - coalesce(outage_since, now()), rescue, rescued, notice,
			` + pausedSince + ` IS NOT NULL, ` + agentColumns + `, source,
			EXISTS (SELECT FROM messages m JOIN attachments ON message_id = m.id WHERE turn_id = t.id AND image IS NOT NULL), ` + pinsUntold + `,
			(SELECT array_agg(steer_id ORDER BY seq) FROM messages WHERE turn_id = t.id AND steer_id IS NOT NULL)
		FROM turns t JOIN conversations c ON c.id = conversation_id WHERE conversation_id = $1 AND status = 'running'`,
		params: args{lease.ID},
		into: []any{&t.ID, &t.Text, &t.PromptID, &t.Wait, &t.Crashes, &t.Stalls, &t.OutageTries, &t.OutageFor, &t.Rescue, &t.Rescued, &t.Notice, &t.Paused,
			&t.Agent.Name, &t.Agent.Version, &t.Source, &t.HasImages, &t.PinsUntold, &t.Steers},
	})
	if err != nil || t.ID == uuid.Nil {
		return nil, err
	}
	t.Fresh = t.ID == newID
	return &t, nil
}

// Images returns the pictures that the model is shown with a turn's messages. Only Image and ImageType are set.
func (s *Store) Images(ctx context.Context, turnID uuid.UUID) ([]Attachment, error) {
	return s.images(ctx, "turn_id", turnID)
}

func (s *Store) images(ctx context.Context, column string, id uuid.UUID) ([]Attachment, error) {
	return list(ctx, s, `
		SELECT image_type, image FROM (
			SELECT image_type, image, seq, place, sum(octet_length(image)) OVER (ORDER BY seq, place) AS bytes
			FROM messages m JOIN attachments ON message_id = m.id WHERE `+column+` = $1 AND image IS NOT NULL) images
		WHERE bytes <= $2 ORDER BY seq, place LIMIT $3`,
		args{id, turnImageBytes, turnImages}, func(a *Attachment) []any { return []any{&a.ImageType, &a.Image} })
}

// OpenTurnID returns the id of the conversation's open turn, or nothing.
func (s *Store) OpenTurnID(ctx context.Context, conversationID int64) (id string, err error) {
	err = s.row(ctx, `SELECT coalesce((SELECT id::text FROM turns WHERE conversation_id = $1 AND status = 'running'), '')`, args{conversationID}, &id)
	return id, err
}

// SetPrompt commits the id of a "Continue." before it is sent.
func (s *Store) SetPrompt(ctx context.Context, lease Lease, turnID, promptID uuid.UUID) error {
	return s.fenced(ctx, lease, statement{sql: `UPDATE turns SET prompt_id = $2 WHERE id = $1`, params: args{turnID, promptID}})
}

// Notify tells a turn's senders why it is late, while the CLI goes on trying.
func (s *Store) Notify(ctx context.Context, lease Lease, turnID uuid.UUID, b Setbacks) error {
	defer s.publishPost(lease.Name)
	return s.fenced(ctx, lease, statement{sql: `UPDATE turns SET notice = $2 WHERE id = $1`, params: args{turnID, b.Notice}},
		tellChats(lease, turnID, b.Notice), setback(lease, b.Cause, b.Detail))
}

// tellChats posts a turn's notice, if it has one, once to each chat that waits for the turn or behind it.
func tellChats(lease Lease, turnID uuid.UUID, notice string) statement {
	return statement{sql: `
		INSERT INTO posts (id, conversation_id, turn_id, kind, destination, text, pending)
		SELECT gen_random_uuid(), $1, $2, 'notice', destination, $3, true FROM (
			SELECT destination FROM messages WHERE turn_id = $2 AND source = 'chat'
			UNION SELECT destination FROM messages WHERE conversation_id = $1 AND turn_id IS NULL AND source = 'chat'
			EXCEPT SELECT destination FROM posts WHERE turn_id = $2 AND kind = 'notice') untold
		WHERE $3 <> '' AND destination <> ''`,
		params: args{lease.ID, turnID, notice},
	}
}

func setback(lease Lease, cause runstate.Cause, detail string) statement {
	return Event{Conversation: lease.Name, Kind: EventSetback, Reason: string(cause), Detail: detail}.insert()
}

// DeferTurn records a setback. The turn stays open, to be tried again after delay.
func (s *Store) DeferTurn(ctx context.Context, lease Lease, turnID uuid.UUID, b Setbacks, delay time.Duration) error {
	defer s.publishPost(lease.Name)
	return s.fenced(ctx, lease, statement{
		sql: `UPDATE turns SET crashes = $2, stalls = $3, outage_tries = $4, rescue = $5, notice = $6,
			outage_since = CASE WHEN $4 > 0 THEN coalesce(outage_since, now()) END,
			cause = $7, cause_detail = $8, cause_since = CASE WHEN cause = $7 THEN cause_since ELSE now() END WHERE id = $1`,
		params: args{turnID, b.Crashes, b.Stalls, b.OutageTries, b.Rescue, b.Notice, b.Cause, b.Detail},
	}, tellChats(lease, turnID, b.Notice), setback(lease, b.Cause, b.Detail), statement{
		sql:    `UPDATE conversations SET retry_at = now() + $2, shunned_host = $3, state = replace(state, 'busy', 'idle') WHERE id = $1`,
		params: args{lease.ID, delay, b.ShunnedHost},
	})
}

// Ending is how a turn ended: with an Error, or else with a Reply, which is empty if the agent had nothing to say.
type Ending struct {
	Reply, Error string
	// Unheard means that the session holds nothing of the turn, so losing that session would not lose it.
	Unheard bool
	// Poison means that the model API refuses the turn itself, so no hand-off may quote it.
	Poison bool
	// Cause classifies Error.
	Cause runstate.Cause
	// FollowOn, if set, is a steer that the turn did not consume. It becomes the open turn, under the same id.
	FollowOn uuid.UUID
}

func (e Ending) events(lease Lease, turnID uuid.UUID) []statement {
	ended := Event{Conversation: lease.Name, Kind: EventTurn, Reason: string(Answered), Detail: "turn " + turnID.String()}
	if e.Error != "" {
		ended.Reason = string(Failed)
		return []statement{setback(lease, e.Cause, e.Error), ended.insert()}
	}
	if e.Reply == "" {
		ended.Reason = "empty"
	}
	return []statement{ended.insert()}
}

// uncancelled leaves out the turns that stand for a message cancelled in the queue, which no agent has seen.
const uncancelled = `cause <> '` + string(runstate.Cancelled) + `'`

// quotable also leaves out the turns that ended as Poison: only they end with a rescue for it still due.
// And it leaves out the scheduled runs with no reply, which a frequent check makes enough of to crowd out all else.
const quotable = uncancelled + ` AND NOT (status = 'failed' AND rescue = 'poisoned') AND NOT (t.source = 'schedule' AND reply = '')`

// Aftermath is a conversation as a turn's ending left it.
type Aftermath struct {
	// More says that messages are waiting, and that the conversation has gone to the back of the line.
	More    bool
	Session Session
}

// EndTurn commits the ending of all of a turn's messages.
func (s *Store) EndTurn(ctx context.Context, lease Lease, turnID uuid.UUID, ending Ending) (after Aftermath, err error) {
	defer s.signals.publish(Changed, lease.Name)
	var pending, outbound bool
	// Asking for a running turn would let the planner read all of turns_open, in place of one key.
	statements := append(ending.events(lease, turnID), statement{
		sql: `
		WITH ended AS (
			UPDATE turns SET status = CASE WHEN $3 = '' THEN 'answered' ELSE 'failed' END, reply = $2, error = $3, ended_at = now(),
				rescue = CASE WHEN $4 THEN 'poisoned' ELSE '' END, cause = $5
			WHERE id = $1 AND status NOT IN ('answered', 'failed') RETURNING *)
		INSERT INTO posts (id, conversation_id, turn_id, kind, destination, text, pending, unlisted)
		SELECT t.id, c.id, t.id, CASE WHEN error = '' THEN 'reply' ELSE 'failure' END, goes_to, reply || error, goes_to <> '', unlisted
		FROM ended t JOIN conversations c ON c.id = $7, ` + answerGoesTo(`t`, `$6`) + `,
			LATERAL (SELECT source = 'api' OR reply || error = '' AS unlisted) listing
		WHERE NOT unlisted OR source IN ('api', 'webhook') AND goes_to <> '' RETURNING pending, outbound`,
		params: args{turnID, ending.Reply, ending.Error, ending.Poison, ending.Cause, s.webhook, lease.ID},
		into:   []any{&pending, &outbound},
	})
	if ending.FollowOn != uuid.Nil {
		statements = append(statements, followOn(turnID, ending.FollowOn))
	}
	err = s.fenced(ctx, lease, append(statements, statement{
		sql: `
		UPDATE conversations SET session_turns = session_turns + (session_id <> '' AND NOT $2)::int,
			active_at = now(), retry_at = '-infinity',
			state = replace(state, 'busy', 'idle'),
			waiting_since = CASE WHEN $3 OR EXISTS (SELECT FROM messages WHERE conversation_id = $1 AND turn_id IS NULL) THEN now() END
		WHERE id = $1 RETURNING waiting_since IS NOT NULL, ` + sessionColumns,
		params: args{lease.ID, ending.Unheard, ending.FollowOn != uuid.Nil},
		into:   append([]any{&after.More}, after.Session.fields()...),
	})...)
	if outbound {
		s.signals.publish(Outbound, "")
	} else if pending {
		s.signals.publish(Posted, "")
	}
	return after, err
}

// Exchange is an ended turn, as its senders saw it.
type Exchange struct {
	At            time.Time
	Prompt, Reply string
}

// Exchanges returns a conversation's latest turns that ended after since, oldest first.
func (s *Store) Exchanges(ctx context.Context, conversationID int64, since time.Time, limit int) ([]Exchange, error) {
	return list(ctx, s, `
		SELECT started_at, `+turnPrompt+`, reply
		FROM (SELECT * FROM turns t WHERE conversation_id = $1 AND ended_at > $2 AND `+quotable+` ORDER BY started_at DESC LIMIT $3) t
		ORDER BY started_at`,
		args{conversationID, since, limit}, func(e *Exchange) []any { return []any{&e.At, &e.Prompt, &e.Reply} })
}

// OpeningRequest returns the text of a conversation's first message that was neither poison nor cancelled,
// or nothing if that is still waiting for its ending.
func (s *Store) OpeningRequest(ctx context.Context, conversationID int64) (text string, err error) {
	err = s.row(ctx, `SELECT coalesce((SELECT CASE WHEN status <> 'running' THEN coalesce(prompt, text) END FROM messages m JOIN turns t ON t.id = turn_id
		WHERE m.conversation_id = $1 AND `+quotable+` ORDER BY seq LIMIT 1), '')`, args{conversationID}, &text)
	return text, err
}
