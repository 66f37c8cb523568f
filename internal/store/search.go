package store

import (
	"context"
	"time"
)

// SearchScope picks generations. A zero field picks all.
type SearchScope struct {
	ConversationID int64
	Tag            string
	Generation     int
}

// SearchFilter picks passages. A zero field picks all.
type SearchFilter struct {
	SearchScope
	Speaker Speaker
	// Since is inclusive, and Until is not.
	Since, Until time.Time
	// After is the last hit of the page before.
	After HitPlace
}

// HitPlace is a hit's place in the order of results.
type HitPlace struct {
	At time.Time
	ID int64
}

// Hit is a passage that matches.
type Hit struct {
	HitPlace
	Conversation string
	Generation   int
	Speaker      Speaker
	Text         string
	// Markdown is relative to the data directory, and empty while the generation has no summary.
	Markdown string
}

// Every search is planned for its own values, so the conditions of unused filters fall away.
const passageFilter = `($3::bigint = 0 OR conversation_id = $3)
	AND ($4 = '' OR conversation_id = ANY(ARRAY(SELECT id FROM conversations WHERE tag = $4)))
	AND ($5::int = 0 OR generation = $5) AND ($6 = '' OR speaker = $6)
	AND ($7::timestamptz IS NULL OR said_at >= $7) AND ($8::timestamptz IS NULL OR said_at < $8)
	AND ($9::timestamptz IS NULL OR (said_at, id) < ($9, $10::bigint))`

// The planner cannot tell how often words meet, and a wrong guess reads the whole table. So a search tries the newest
// passages, which settles it for common words, and only then asks the inverted index, which is quick for all others.
// ts_match_vq is @@ in a form that no index serves. OFFSET 0 keeps a subquery's plan apart.
const (
	amongNewest = `SELECT * FROM (SELECT * FROM search_passages WHERE ` + passageFilter + ` ORDER BY said_at DESC, id DESC LIMIT 2000) newest
		WHERE ts_match_vq(lexemes, $1::text::tsquery)`
	amongAll = `SELECT * FROM (SELECT id, said_at, conversation_id, entry, generation, part FROM search_passages
		WHERE lexemes @@ $1::text::tsquery AND ` + passageFilter + ` OFFSET 0) matching ORDER BY said_at DESC, id DESC OFFSET 0`
)

// Search returns the newest passages that match a tsquery. An entry makes one hit: its first part that matches,
// in the latest generation that has it.
func (s *Store) Search(ctx context.Context, tsquery string, f SearchFilter, limit int) ([]Hit, error) {
	var ids []int64
	for _, matches := range []string{amongNewest, amongAll} {
		err := s.transact(ctx, statement{
			sql: `SELECT set_config('plan_cache_mode', 'force_custom_plan', true), set_config('jit', 'off', true),
				set_config('work_mem', '32MB', true), set_config('random_page_cost', '1.1', true)`,
		}, statement{
			sql: `SELECT ARRAY(SELECT id FROM (` + matches + `) p WHERE (
				SELECT true FROM search_passages twin WHERE twin.conversation_id = p.conversation_id AND twin.entry = p.entry
				AND (twin.generation > p.generation AND $5 = 0 OR twin.generation = p.generation AND twin.part < p.part)
				AND ts_match_vq(twin.lexemes, $1::text::tsquery) LIMIT 1) IS NULL
			ORDER BY said_at DESC, id DESC LIMIT $2)`,
			params: args{tsquery, limit, f.ConversationID, f.Tag, f.Generation, f.Speaker, orNull(f.Since), orNull(f.Until), orNull(f.After.At), f.After.ID},
			into:   []any{&ids},
		})
		if err != nil {
			return nil, err
		}
		if len(ids) == limit {
			break
		}
	}
	return list(ctx, s, `SELECT said_at, p.id, name, p.generation, speaker, text, coalesce(markdown, '')
		FROM search_passages p LEFT JOIN rotations r USING (conversation_id, generation) JOIN conversations c ON c.id = p.conversation_id
		WHERE p.id = ANY($1) ORDER BY said_at DESC, p.id DESC`, args{ids},
		func(h *Hit) []any {
			return []any{&h.At, &h.ID, &h.Conversation, &h.Generation, &h.Speaker, &h.Text, &h.Markdown}
		})
}

func orNull(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return &t
}
