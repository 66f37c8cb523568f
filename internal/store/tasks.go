package store

import (
	"context"

	"github.com/google/uuid"
)

// Task is work that an agent has left running in the background.
type Task struct {
	Description string `json:"description"`
	// Turn is the one that started it.
	Turn uuid.UUID `json:"turn"`
}

// TaskNews is a post, or a message to the agent, about a turn's background tasks. The post, or the message's answer,
// goes where that turn's answer went. If the turn is unknown or had no destination, that is the conversation's default.
type TaskNews struct {
	Turn uuid.UUID
	Text string
	// Kind is that of the post. With none, the news is a message, of which the agent reads Prompt.
	Kind   PostKind
	Prompt string
}

func (n TaskNews) insert(lease Lease) statement {
	if n.Kind != "" {
		return statement{sql: `
			INSERT INTO posts (id, conversation_id, turn_id, kind, destination, text, pending)
			SELECT $2, c.id, t.id, $4, goes_to, $5, goes_to <> ''
			FROM conversations c LEFT JOIN turns t ON t.conversation_id = c.id AND t.id = $3,
				coalesce(nullif(t.destination, ''), c.default_destination) goes_to
			WHERE c.id = $1`,
			params: args{lease.ID, uuid.Must(uuid.NewV7()), n.Turn, n.Kind, n.Text},
		}
	}
	return statement{sql: `
		WITH c AS (
			UPDATE conversations SET last_seq = last_seq + 1, waiting_since = coalesce(waiting_since, now()), active_at = now()
			WHERE id = $1 RETURNING id, last_seq)
		INSERT INTO messages (id, conversation_id, seq, text, prompt, source, destination, chain_id, hops, onward)
		SELECT $2, c.id, last_seq, $4, $5, $6, coalesce(t.destination, ''), t.chain_id, coalesce(t.hops, 0),
			coalesce((SELECT onward FROM messages WHERE turn_id = t.id ORDER BY cardinality(onward) DESC, seq LIMIT 1), '{}')
		FROM c LEFT JOIN turns t ON t.conversation_id = c.id AND t.id = $3`,
		params: args{lease.ID, uuid.Must(uuid.NewV7()), n.Turn, n.Text, n.Prompt, FromTask},
	}
}

// fencedWithNews commits news with statements.
func (s *Store) fencedWithNews(ctx context.Context, lease Lease, news []TaskNews, statements ...statement) error {
	for _, n := range news {
		statements = append(statements, n.insert(lease))
		defer s.publishNews(lease, n)
	}
	return s.fenced(ctx, lease, statements...)
}

func (s *Store) publishNews(lease Lease, news TaskNews) {
	if news.Kind != "" {
		s.publishPost(lease.Name)
		return
	}
	s.signals.publish(NewMail, lease.Name)
	s.signals.publish(Changed, lease.Name)
}

// SetOwedTasks records the tasks that a run has yet to report on, along with the news that settles any others.
func (s *Store) SetOwedTasks(ctx context.Context, lease Lease, runID string, owed []Task, news ...TaskNews) error {
	tasks := make([]Task, len(owed))
	for i, task := range owed {
		tasks[i] = Task{storableText(task.Description), task.Turn}
	}
	return s.fencedWithNews(ctx, lease, news, statement{sql: `UPDATE runs SET owed_tasks = $2 WHERE id = $1`, params: args{runID, tasks}})
}

// OwedTasks are those of one turn.
type OwedTasks struct {
	Turn         uuid.UUID
	Descriptions []string
	// Source is the turn's, or empty if that is unknown.
	Source Source
}

// OwedTasks returns what a run has yet to report on, the oldest turn first.
func (s *Store) OwedTasks(ctx context.Context, runID string) ([]OwedTasks, error) {
	return listByIndex(ctx, s, `
		SELECT task.turn, array_agg(task.description), coalesce((SELECT source FROM turns WHERE id = task.turn), '')
		FROM runs, jsonb_to_recordset(owed_tasks) task (description text, turn uuid) WHERE runs.id = $1 GROUP BY task.turn ORDER BY task.turn`,
		args{runID}, func(o *OwedTasks) []any { return []any{&o.Turn, &o.Descriptions, &o.Source} })
}
