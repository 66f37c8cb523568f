package e2e

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/api"
	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/sample"
	"hubkeeper/internal/scripted"
)

func TestSearchFindsWhatWasJustSaidImportedOrRotated(t *testing.T) {
	t.Parallel()
	hub := hubtest.Start(t, scripted.Echo)
	find := func(parameters string) (results api.SearchResults) {
		values, err := url.ParseQuery(parameters)
		require.NoError(t, err)
		hubtest.Eventually(t, "the index", func() bool {
			results, err = hub.API.Search(t.Context(), values)
			require.NoError(t, err)
			return !results.Behind
		})
		return results
	}

	hub.Reply("ops", "Rename fetchZeppelin in 東京 \x1b[2J")
	require.Len(t, find("q=zeppelin").Items, 2)
	hub.OK("rotate", "ops")
	hub.Reply("ops", "Land the zeppelin")
	assert.Len(t, find("q=zeppelin").Items, 4, "the hand-off adds none")
	first := find("q=zeppelin&limit=3")
	assert.Len(t, find("q=zeppelin&cursor="+first.Next).Items, 1)

	summary := hub.Show("ops").Archives[0].Markdown
	hit := rawAPICall(t, hub, "GET", "/v1/search?q=zeppelin&generation=1&speaker=user", "")["items"].([]any)[0].(map[string]any)
	assert.NotEmpty(t, hit["time"])
	delete(hit, "time")
	assert.Equal(t, map[string]any{
		"conversation": "ops", "generation": 1.0, "speaker": "user", "markdown": summary,
		"snippet": "Rename fetchZeppelin in 東京 [2J", "matches": []any{map[string]any{"start": 12.0, "end": 20.0}},
	}, hit)

	shown := hub.OK("search", "東京", "rename", "--since=1h", "-c", "ops", "-n", "1")
	for _, want := range []string{"ops · generation 1 · ", "You said: Rename fetchZeppelin", summary, "--cursor="} {
		assert.Contains(t, shown, want)
	}
	assert.NotContains(t, shown, "\x1b")
	assert.Equal(t, "Nothing matches.\n", hub.OK("search", "zeppelin", "--until=2020-01-01"))
	assert.Contains(t, hub.Run("", "search", "zeppelin", "--since=soon").Stderr, "is not a date")

	hub.OK("fork", "ops", "copy")
	assert.Len(t, find("q=zeppelin&conversation=copy").Items, 4)

	transcript, facts := hubtest.Sample(t, sample.Spec{Seed: 4, Bytes: 100_000, Started: time.Now().Add(-time.Hour), Span: time.Hour, Tag: "releases"})
	hub.Import("imported", transcript)
	question := "q=" + url.QueryEscape(`"`+strings.ReplaceAll(facts.LastQuestion, `"`, " ")+`"`)
	assert.Len(t, find(question+"&tag=releases&speaker=user").Items, 1)
	assert.Empty(t, find(question+"&conversation=ops").Items)
	assert.Empty(t, find("q=zeppelin&tag=releases").Items)
}
