package search

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"hubkeeper/internal/store"
	"hubkeeper/internal/testdb"
	"hubkeeper/provider"
)

func TestMain(m *testing.M) { testdb.Main(m) }

// history is a transcript in the neutral stream. err follows its entries.
type history struct {
	provider.Transcript
	size    int64
	entries []provider.Entry
	err     error
}

func (h history) Size() int64  { return h.size }
func (h history) Close() error { return nil }

func (h history) Entries(visit func(*provider.Entry) error) (provider.Skipped, error) {
	for _, entry := range h.entries {
		if err := visit(&entry); err != nil {
			return provider.Skipped{}, err
		}
	}
	return provider.Skipped{}, h.err
}

func said(size int64, texts ...string) history {
	h := history{size: size}
	for i, text := range texts {
		h.entries = append(h.entries, provider.Entry{Kind: provider.UserMessage, Text: text, Time: time.Unix(int64(1e9+i), 0)})
	}
	return h
}

// rig is an index on a real database.
type rig struct {
	*Index
	t         *testing.T
	url       string
	histories sync.Map
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{t: t, url: testdb.Migrated(t)}
	r.Index = New(testdb.Open(t, r.url), r, zerolog.Nop())
	return r
}

func (r *rig) Open(_ context.Context, c store.Conversation, generation int) (provider.Transcript, error) {
	if h, _ := r.histories.Load(fmt.Sprint(c.Name, generation)); h != nil {
		return h.(provider.Transcript), nil
	}
	return nil, provider.ErrNoTranscript
}

// turn ends one, and leaves the transcript as given. A nil one is lost.
func (r *rig) turn(name string, generation int, transcript provider.Transcript) {
	r.histories.Store(fmt.Sprint(name, generation), transcript)
	require.NoError(r.t, r.store.Create(r.t.Context(), name))
	testdb.Exec(r.t, r.url, `UPDATE conversations SET session_id = 's', generation = $2, session_turns = session_turns + 1 WHERE name = $1`, name, generation)
}

func (r *rig) hits(text string, filter store.SearchFilter, limit int) []store.Hit {
	query, err := Parse(text)
	require.NoError(r.t, err)
	for began := time.Now(); ; {
		asked := time.Now()
		hits, behind, err := r.Search(r.t.Context(), query, filter, limit)
		require.NoError(r.t, err, text)
		if !behind {
			return hits
		}
		require.Less(r.t, time.Since(began), time.Minute)
		// On a busy machine, no search may have the time for a huge entry. That is left to the loop, which is played here.
		if time.Since(asked) >= catchUpLimit {
			due, err := r.store.GenerationsDue(r.t.Context(), 0, 0, dueAtOnce)
			require.NoError(r.t, err)
			_, err = r.updateAll(r.t.Context(), due)
			require.NoError(r.t, err)
		}
	}
}

// find returns the hits' snippets, with each match in brackets.
func (r *rig) find(text string) (found []string) {
	query, err := Parse(text)
	require.NoError(r.t, err)
	for _, hit := range r.hits(text, store.SearchFilter{}, 100) {
		snippet, matches := query.Snippet(hit.Text)
		characters, marked, passed := []rune(snippet), "", 0
		for _, m := range matches {
			marked, passed = marked+string(characters[passed:m.Start])+"["+string(characters[m.Start:m.End])+"]", m.End
		}
		found = append(found, marked+string(characters[passed:]))
	}
	return found
}

func TestIdentifiersPathsAndCJKAreFound(t *testing.T) {
	r := newRig(t)
	r.turn("ops", 1, said(1, "call parseHTTPRequest", "set max_retry_count", "/srv/internal/store/lease.go:12", "東京都のAPIリリース",
		"the rollback\nplan", "Cafe\u0301 Straße", "ﾃﾞｰﾀ", "it's a\x00 \x1b<b>\\"))
	for query, want := range map[string]string{
		"parsehttprequest": "call [parseHTTPRequest]", "HTTP": "call parse[HTTP]Request", "httpRequest": "call parse[HTTPRequest]",
		"MAX_RETRY_COUNT": "set [max_retry_count]", "retry": "set max_[retry]_count", "count_max": "",
		`"call parse"`: "[call parse]HTTPRequest", `"call parsehttprequest"`: "[call parseHTTPRequest]",
		"lease.go": "/srv/internal/store/[lease.go]:12", "internal/store": "/srv/[internal/store]/lease.go:12", "internal/lease.go": "",
		"/srv/internal/store/lease.go": "/[srv/internal/store/lease.go]:12",
		"京":                            "東[京]都のAPIリリース", "京都": "東[京都]のAPIリリース", "都のapiリリ": "東京[都のAPIリリ]ース", "ス": "東京都のAPIリリー[ス]", "東都": "",
		"plan rollback": "the [rollback] [plan]", `"rollback plan"`: "the [rollback plan]", `“plan rollback”`: "", `"the rollback`: "[the rollback] plan",
		"CAFÉ strasse": "[Cafe\u0301] [Straße]", "データ": "[ﾃﾞｰﾀ]",
		"!plan & (rollback:*": "the [rollback] [plan]", "plan | call": "", `it's \ '`: `[it's] a <b>\`,
	} {
		assert.Equal(t, want, strings.Join(r.find(query), "\n"), query)
	}
}

func TestAnyTextFindsItself(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(strings.Fields(rapid.StringOfN(rapid.RuneFrom([]rune("aAbB1_ /東京ｶﾞーé\u0301ßİ'")), 1, 40, -1).Draw(t, "text")), " ")
		if query, err := Parse(`"` + text + `"`); err == nil {
			snippet, matches := query.Snippet(text)
			require.Equal(t, text, snippet)
			require.NotEmpty(t, matches)
		}
	})
}

func TestAHugeMessageIsFoundEverywhereAndOnce(t *testing.T) {
	r := newRig(t)
	var distinct strings.Builder
	for i := range 90_000 {
		fmt.Fprintf(&distinct, "number%06d ", i)
	}
	long := strings.Repeat("x", 900)
	r.turn("ops", 1, said(1, distinct.String()+"very end", strings.Repeat("again ", 600)+"finale", strings.Repeat("y", 5000)+" "+long+" after"))
	for _, query := range []string{`"number089999 very end"`, `"again finale"`, "again", long, "after"} {
		found := r.find(query)
		require.Len(t, found, 1, query)
		assert.Contains(t, found[0], "[")
	}
	for i := 1250; i < 1270; i++ {
		assert.Len(t, r.find(fmt.Sprintf(`"number%06d number%06d"`, i, i+1)), 1, "across the end of a passage")
	}
}

func TestSpeakersAreToldApartAndHandOffsLeftOut(t *testing.T) {
	r := newRig(t)
	r.turn("ops", 1, history{size: 1, entries: []provider.Entry{
		{Kind: provider.HandOff, Text: "kiwi"}, {Kind: provider.UserMessage, Text: "kiwi"}, {Kind: provider.AgentMessage, Text: "kiwi"},
		{Kind: provider.ToolCall, Tool: provider.Tool{Name: "Grep", Subject: "kiwi"}}, {Kind: provider.Compaction, Text: "kiwi"},
		{Kind: provider.UserMessage, Text: "kiwi"},
	}})
	var speakers []store.Speaker
	for _, hit := range r.hits("kiwi", store.SearchFilter{}, 10) {
		speakers = append(speakers, hit.Speaker)
	}
	assert.Equal(t, []store.Speaker{"user", "summary", "tool", "agent", "user"}, speakers)
	assert.Len(t, r.hits("kiwi", store.SearchFilter{Speaker: store.SpeakerUser}, 10), 2)
}

func TestTheIndexFollowsTheBranchAndOutlivesTheTranscript(t *testing.T) {
	r := newRig(t)
	r.turn("ops", 1, said(10, "a one", "a two"))
	assert.Equal(t, []string{"[a] two", "[a] one"}, r.find("a"))
	r.turn("ops", 1, said(20, "a one", "a other"))
	for _, next := range []provider.Transcript{said(30, "a one", "a other"), nil, said(5), said(40, "b")} {
		assert.Equal(t, []string{"[a] other", "[a] one"}, r.find("a"))
		r.turn("ops", 1, next)
	}
	assert.Len(t, r.find("a"), 2)
}

func TestARestoredEntryIsOneHit(t *testing.T) {
	r := newRig(t)
	r.turn("ops", 1, said(1, "kiwi"))
	r.turn("ops", 2, said(1, "kiwi"))
	for asked, want := range []int{2, 1, 2} {
		hits := r.hits("kiwi", store.SearchFilter{SearchScope: store.SearchScope{Generation: asked}}, 10)
		require.Len(t, hits, 1)
		assert.Equal(t, want, hits[0].Generation)
	}
}

func TestAFailingGenerationHoldsUpNoOtherAndIsResumed(t *testing.T) {
	r := newRig(t)
	broken := said(1, strings.Repeat("filler words ", 40_000)+"pear")
	broken.err = errors.New("disk fault")
	r.turn("sound", 1, said(1, "kiwi"))
	r.turn("broken", 1, broken)
	query, err := Parse("kiwi")
	require.NoError(t, err)
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		hits, behind, err := r.Search(t.Context(), query, store.SearchFilter{}, 10)
		require.NoError(c, err)
		assert.True(c, behind)
		assert.Len(c, hits, 1)
	}, time.Minute, time.Millisecond)

	broken.err = nil
	r.turn("broken", 1, broken)
	testdb.Exec(t, r.url, `UPDATE search_generations SET retry_at = now()`)
	assert.Len(t, r.find("pear"), 1)
	assert.Len(t, r.find("filler"), 1)
}

func TestHostsShareTheBacklogAndPagesCoverIt(t *testing.T) {
	r := newRig(t)
	for i := range 6 {
		r.turn(fmt.Sprint("hub", i), 1, said(1, strings.Split(strings.Repeat("kiwi,", 10)+strings.Repeat("later,", 400), ",")...))
	}
	stored := func() []store.Hit {
		hits, err := r.store.Search(t.Context(), "kiwi", store.SearchFilter{}, 100)
		require.NoError(t, err)
		return hits
	}
	testdb.Exec(t, r.url, `UPDATE search_generations SET changed_at = now() - interval '1 hour'`)
	var hosts sync.WaitGroup
	for _, host := range []*Index{r.Index, New(testdb.Open(t, r.url), r, zerolog.Nop())} {
		hosts.Go(func() { assert.NoError(t, host.indexDue(t.Context(), func() {})) })
	}
	hosts.Wait()
	require.Len(t, stored(), 60)

	var paged []store.Hit
	for page := r.hits("kiwi", store.SearchFilter{}, 7); len(page) > 0; {
		paged = append(paged, page...)
		page = r.hits("kiwi", store.SearchFilter{After: page[len(page)-1].HitPlace}, 7)
	}
	assert.Equal(t, stored(), paged)
	assert.Len(t, r.hits("kiwi", store.SearchFilter{Since: time.Unix(1e9+2, 0), Until: time.Unix(1e9+4, 0)}, 100), 12)
}

func TestTheLoopWaitsForQuietButNotForEver(t *testing.T) {
	r := newRig(t)
	r.turn("ops", 1, said(1, "kiwi"))
	for want, scene := range []string{`changed_at = now() + interval '1 hour'`, `due_since = now() - interval '1 hour'`} {
		testdb.Exec(t, r.url, `UPDATE search_generations SET `+scene)
		require.NoError(t, r.indexDue(t.Context(), func() {}))
		hits, err := r.store.Search(t.Context(), "kiwi", store.SearchFilter{}, 10)
		require.NoError(t, err)
		assert.Len(t, hits, want)
	}
}
