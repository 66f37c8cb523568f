package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/search"
	"hubkeeper/internal/store"
	"hubkeeper/internal/testdb"
	"hubkeeper/provider"
)

const searchedHubs, generationsPerHub, turnsPerGeneration = 20, 50, 100

// invented is a generation of generated talk. The index reads only its entries, so it needs no file.
type invented struct {
	provider.Transcript
	hub, generation int
}

func (invented) Open(_ context.Context, c store.Conversation, generation int) (provider.Transcript, error) {
	return invented{hub: int(c.ID), generation: generation}, nil
}
func (invented) Size() int64  { return 1 }
func (invented) Close() error { return nil }

func (g invented) Entries(visit func(*provider.Entry) error) (provider.Skipped, error) {
	random := rand.New(rand.NewPCG(uint64(g.hub), uint64(g.generation)))
	vocabulary, common := rand.NewZipf(random, 1.1, 2, 30_000), []string{"the", "to", "of", "and", "is", "test", "build", "release"}
	prose := func(words int) string {
		var text strings.Builder
		for range words/2 + random.IntN(words) {
			if rank := int(vocabulary.Uint64()); rank < len(common) {
				text.WriteString(common[rank] + " ")
			} else {
				fmt.Fprintf(&text, "word%d ", rank)
			}
		}
		return text.String()
	}
	path := func() string { return fmt.Sprintf("internal/pkg%d/file%d.go", random.IntN(40), random.IntN(40)) }
	sometimes := func(oneIn int, text string) string {
		if random.IntN(oneIn) == 0 {
			return text
		}
		return ""
	}
	oldHabit := ""
	if g.generation <= generationsPerHub/2 {
		oldHabit = "kindly "
	}
	at := time.Date(2026, 1, 7*g.generation, 0, g.hub, 0, 0, time.UTC)
	for range turnsPerGeneration {
		for _, entry := range []provider.Entry{
			{Kind: provider.UserMessage, Text: "Please " + oldHabit + prose(20) + sometimes(4000, "zeppelin ") + sometimes(4000, "done")},
			{Kind: provider.AgentMessage, Text: prose(15) + sometimes(20, "東京のリリースノートを確認しました")},
			{Kind: provider.ToolCall, Tool: provider.Tool{Name: "Edit", Subject: "/workspace/" + path()}},
			{Kind: provider.ToolCall, Tool: provider.Tool{Name: "Bash", Subject: "go test ./" + path()}},
			{Kind: provider.AgentMessage, Text: "Done: " + prose(80) + sometimes(200, "rollback plan")},
		} {
			at = at.Add(15 * time.Minute)
			entry.Time = at
			if err := visit(&entry); err != nil {
				return provider.Skipped{}, err
			}
		}
	}
	return provider.Skipped{}, nil
}

// indexArchives fills the database through the real indexer, and leaves it as autovacuum would.
func indexArchives(b *testing.B, database string) {
	index := search.New(testdb.Open(b, database), invented{}, zerolog.Nop())
	testdb.Exec(b, database, `INSERT INTO conversations (name, dir, generation, tag)
		SELECT 'hub' || n, 'conversations/hub' || n, $2::int + 1, 'team' || n % 4 FROM generate_series(1, $1::int) n`, searchedHubs, generationsPerHub)
	testdb.Exec(b, database, `INSERT INTO rotations (conversation_id, generation, session_id, successor_id, state, reason, rescue, bytes, title, tag)
		SELECT id, n, 'old', 'new', $1, 'size', false, 1, '', '' FROM conversations, generate_series(1, generation - 1) n`, store.Pruned)
	query, err := search.Parse("anything")
	require.NoError(b, err)
	for behind, began := true, time.Now(); behind; {
		_, behind, err = index.Search(b.Context(), query, store.SearchFilter{}, 1)
		require.NoError(b, err)
		require.Less(b, time.Since(began), 10*time.Minute)
	}
	testdb.Exec(b, database, `VACUUM ANALYZE`)
}

func BenchmarkSearch(b *testing.B) {
	hub := hubtest.New(b, scripted.Echo)
	rows := []row{{work: "Index 1,000 generations", ours: millis(timed(func() { indexArchives(b, hub.Env["DATABASE_URL"]) }))}}
	hub.Spawn()
	const none, rounds = "nowhere", 5
	limit := millis(100 * time.Millisecond)
	for _, c := range []struct{ kind, query string }{
		{"rare word", "zeppelin"}, {"ubiquitous word", "the"}, {"once common word", "kindly"}, {"seldom together", "please done"},
		{"phrase", `"rollback plan"`}, {"common phrase", `"the release"`}, {"seldom adjacent", `"the done"`},
		{"path", "internal/pkg7/file21.go"}, {"CJK", "リリースノート"}, {"no match", none},
	} {
		var filtered [2]figure
		for i, filter := range []string{"", "conversation=hub7", "tag=team1", "speaker=user", "generation=3", "until=2026-06-01T00:00:00Z"} {
			parameters, err := url.ParseQuery("limit=20&" + filter)
			require.NoError(b, err)
			arguments := []string{"search", c.query}
			for name := range parameters {
				arguments = append(arguments, "--"+name+"="+parameters.Get(name))
			}
			parameters.Set("q", c.query)
			var api, command timings
			for range rounds {
				api = append(api, timed(func() {
					results, err := hub.API.Search(b.Context(), parameters)
					require.NoError(b, err)
					require.False(b, results.Behind)
					require.True(b, filter != "" || (len(results.Items) == 0) == (c.query == none), c.kind)
				}))
				command = append(command, timed(func() { hub.OK(arguments...) }))
			}
			for side, took := range []timings{api, command} {
				if median := took.percentile(50); i == 0 {
					rows = append(rows, row{work: "Search, " + c.kind + []string{", API", ", command"}[side], ours: median, limit: limit})
				} else if median.value > filtered[side].value {
					filtered[side] = median
				}
			}
		}
		rows = append(rows, row{work: "  slowest filter, API", ours: filtered[0], limit: limit}, row{work: "  slowest filter, command", ours: filtered[1], limit: limit})
	}
	report(b, rows...)
}
