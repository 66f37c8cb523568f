package store

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"
)

// Worker is a conversation that another one, its hub, has started.
type Worker struct {
	Name  string `json:"name"`
	Agent string `json:"agent"`
	// Finished means that the hub has been sent the ending of all that it asked, and the worker awaits no answer itself.
	Finished  bool      `json:"finished"`
	CreatedAt time.Time `json:"created_at"`
}

const (
	workersOfHub     = ` FROM workers w JOIN conversations c ON c.id = w.conversation_id WHERE w.hub_id = $1 `
	workerUnfinished = `(c.name IN (SELECT answerer FROM errands WHERE asker_id = $1) OR EXISTS (SELECT FROM errands WHERE asker_id = c.id))`
)

// StartWorker creates a worker of the given agent with its first task, and returns its name.
func (s *Store) StartWorker(ctx context.Context, hub Lease, agent, task string, quota int64) (string, error) {
	// The random part keeps clear of people's names, and of the workers of an earlier hub with this name.
	name := fmt.Sprintf("%.54s.w-%s", hub.Name, strings.ToLower(rand.Text()[:7]))
	err := s.request(ctx, hub, request{to: name, text: task, tasks: 1, with: []statement{{sql: `
		WITH c AS (INSERT INTO conversations (name, agent, dir) SELECT $3, $2, $4 WHERE ` + agentExists + ` RETURNING id),
			w AS (INSERT INTO workers (conversation_id, hub_id) SELECT id, $1 FROM c)
		SELECT insist(EXISTS (SELECT FROM c), $5)`,
		params: args{hub.ID, agent, name, newDir(name), ruleExists},
	}, withinQuota(hub, quota)}})
	if brokenRule(err) == ruleExists {
		return "", NoAgent(agent)
	}
	return name, err
}

// TaskWorker gives one of the hub's workers more to do. For any other name it returns ErrNotFound.
func (s *Store) TaskWorker(ctx context.Context, hub Lease, worker, task string, quota int64) error {
	if err := s.row(ctx, `SELECT c.id`+workersOfHub+`AND c.name = $2`, args{hub.ID, worker}, new(int64)); err != nil {
		return err
	}
	return s.request(ctx, hub, request{to: worker, text: task, tasks: 1, with: []statement{withinQuota(hub, quota)}})
}

func withinQuota(hub Lease, quota int64) statement {
	return statement{sql: `SELECT insist(count(*) <= $2, $3)` + workersOfHub + `AND ` + workerUnfinished, params: args{hub.ID, quota, limitQuota}}
}

func (w *Worker) fields() []any { return []any{&w.Name, &w.Agent, &w.Finished, &w.CreatedAt} }

const selectWorkers = `SELECT c.name, c.agent, NOT ` + workerUnfinished + ` AS finished, c.created_at` + workersOfHub

// Workers returns one page, in name order, of a hub's workers that sort after the given name.
func (s *Store) Workers(ctx context.Context, hubID int64, after string, limit int) ([]Worker, error) {
	return list(ctx, s, selectWorkers+`AND c.name > $2 ORDER BY c.name LIMIT $3`, args{hubID, after, limit}, (*Worker).fields)
}

// LatestWorkers returns a hub's unfinished workers, and then its newest others.
func (s *Store) LatestWorkers(ctx context.Context, hubID int64, limit int) ([]Worker, error) {
	return list(ctx, s, selectWorkers+`ORDER BY finished, c.id DESC LIMIT $2`, args{hubID, limit}, (*Worker).fields)
}

// ClaimAwaited breaks a deadlock. If each of holders has spent longer than patience in a turn while another agent's message to it
// was owed or queued, this leases the deepest conversation that owes an answer. With slots already lent, that must be more hops
// along its chain than there are loans, or owe its answer to the newest turn: so loans follow one line of waiting, and do not spread.
func (s *Store) ClaimAwaited(ctx context.Context, claimant Claimant, holders []int64, patience time.Duration, loans int) ([]Lease, error) {
	const holding = ` FROM turns t WHERE t.status = 'running' AND t.conversation_id = ANY($5::bigint[]) `
	return s.claim(ctx, claimant, 1, mailDueHere+`
		AND cardinality($5::bigint[]) = (SELECT count(*)`+holding+`AND started_at < now() - $6::interval AND (
			EXISTS (SELECT FROM errands WHERE asker_id = t.conversation_id AND created_at < now() - $6::interval) OR
			EXISTS (SELECT FROM messages WHERE conversation_id = t.conversation_id AND turn_id IS NULL AND source = 'agent')))
		AND name IN (SELECT answerer FROM errands WHERE hops > $7 OR asker_id = (SELECT conversation_id`+holding+`ORDER BY started_at DESC LIMIT 1))
		ORDER BY (SELECT max(hops) FROM errands WHERE answerer = name) DESC, waiting_since`, holders, patience, loans)
}
