package store

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"
)

// Nanodollars are billionths of a US dollar, which add up exactly.
type Nanodollars int64

// Dollar is one US dollar.
const Dollar Nanodollars = 1e9

// USD is the amount in dollars.
func (n Nanodollars) USD() float64 { return float64(n) / float64(Dollar) }

// Tally is what some requests to a model used.
type Tally struct {
	// Estimated counts the requests whose tokens are partly a guess.
	Requests, Estimated                                  int64
	Input, Output, CacheRead, CacheWrite5m, CacheWrite1h int64
	UnpricedTokens                                       int64
	// Cost is that of the tokens that had a price. Reserve is what a budget counts for the others.
	Cost, Reserve Nanodollars
	LastAt        time.Time
}

// tallyCounts names the columns of Tally.counts.
var tallyCounts = []string{
	"requests", "estimated", "input", "output", "cache_read", "cache_write_5m", "cache_write_1h", "unpriced_tokens", "cost", "reserve",
}

func (t *Tally) counts() []*int64 {
	return []*int64{
		&t.Requests, &t.Estimated, &t.Input, &t.Output, &t.CacheRead, &t.CacheWrite5m, &t.CacheWrite1h, &t.UnpricedTokens,
		(*int64)(&t.Cost), (*int64)(&t.Reserve),
	}
}

// Add counts more in.
func (t *Tally) Add(more Tally) {
	counts := t.counts()
	for i, count := range more.counts() {
		*counts[i] += *count
	}
	if more.LastAt.After(t.LastAt) {
		t.LastAt = more.LastAt
	}
}

// eachCount formats every counted column's name, and lists the results.
func eachCount(format string) string {
	parts := make([]string, len(tallyCounts))
	for i, column := range tallyCounts {
		parts[i] = fmt.Sprintf(format, column)
	}
	return strings.Join(parts, ", ")
}

// SpendKey says whose a Tally is. With no Conversation, it counts only for the agent's day.
type SpendKey struct {
	Agent, Conversation, Model string
	// Day is a UTC date, as time.DateOnly writes it.
	Day  string
	Turn uuid.UUID
}

// SpendBatch is one write. Its ID must stay the same when it is tried again.
type SpendBatch struct {
	ID      uuid.UUID
	Tallies map[SpendKey]Tally
}

var (
	tallyColumns = eachCount("%s") + ", last_at"
	tallySums    = eachCount("sum(%s)") + ", max(last_at)"
	tallyMerge   = eachCount("%[1]s = kept.%[1]s + excluded.%[1]s") + ", last_at = greatest(kept.last_at, excluded.last_at)"

	// Rows are written in the order of their keys, so that two hosts cannot deadlock.
	addSpend = `
		WITH fresh AS (
			INSERT INTO spend_batches AS kept VALUES ($1, $2)
			ON CONFLICT (host) DO UPDATE SET batch = $2 WHERE kept.batch <> $2 RETURNING 1
		), batch AS (
			SELECT * FROM jsonb_to_recordset($3::text::jsonb)
				AS (agent text, conversation text, model text, day date, turn uuid, last_at timestamptz, ` + eachCount("%s bigint") + `)
			WHERE EXISTS (SELECT FROM fresh)
		), conversations AS (
			INSERT INTO spend_conversations AS kept (conversation, agent, ` + tallyColumns + `)
			SELECT conversation, max(agent), ` + tallySums + ` FROM batch WHERE conversation <> '' GROUP BY 1 ORDER BY 1
			ON CONFLICT (conversation) DO UPDATE SET agent = excluded.agent, ` + tallyMerge + `
		), turns AS (
			INSERT INTO spend_turns AS kept (conversation, turn, agent, models, ` + tallyColumns + `)
			SELECT conversation, turn, max(agent), array_remove(array_agg(DISTINCT model), ''), ` + tallySums + `
			FROM batch WHERE conversation <> '' GROUP BY 1, 2 ORDER BY 1, 2
			ON CONFLICT (conversation, turn) DO UPDATE SET ` + tallyMerge + `,
				models = ARRAY(SELECT DISTINCT unnest(kept.models || excluded.models) ORDER BY 1 LIMIT 20)
		)
		INSERT INTO spend_days AS kept (day, agent, ` + tallyColumns + `)
		SELECT day, agent, ` + tallySums + ` FROM batch GROUP BY 1, 2 ORDER BY 1, 2
		ON CONFLICT (day, agent) DO UPDATE SET ` + tallyMerge
)

// AddSpend counts a batch in. Repeating a host's latest batch changes nothing.
func (s *Store) AddSpend(ctx context.Context, host string, batch SpendBatch) error {
	rows := make([]map[string]any, 0, len(batch.Tallies))
	for key, tally := range batch.Tallies {
		row := map[string]any{
			"agent": key.Agent, "conversation": key.Conversation, "model": storableText(key.Model),
			"day": key.Day, "turn": key.Turn.String(), "last_at": tally.LastAt,
		}
		for i, count := range tally.counts() {
			row[tallyCounts[i]] = *count
		}
		rows = append(rows, row)
	}
	encoded, err := json.Marshal(rows, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	return s.exec(ctx, addSpend, args{host, batch.ID, string(encoded)})
}
