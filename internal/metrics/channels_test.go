package metrics

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/store"
)

func TestChannelsShowTheirWorstBotAndTheOutbox(t *testing.T) {
	r := newRig(t)
	for _, text := range []string{"dead", "old", "new"} {
		require.NoError(t, r.store.PostUnasked(t.Context(), "ops", store.PostNotice, "telegram:1", text))
	}
	r.exec(`UPDATE posts SET pending = false, dead_at = now(), queued_at = now() - interval '1 day' WHERE text = 'dead';
		UPDATE posts SET queued_at = now() - interval '1 hour' WHERE text = 'old';
		UPDATE chat_listeners SET alive_at = now() - interval '2 hours', failure = 'conflict' WHERE account = '1'`)
	values := r.scrape()
	assert.InDelta(t, 3600, values["outbox_oldest_seconds"], 60)
	assert.InDelta(t, 7200, values[`channel_silent_seconds{channel="telegram"}`], 60)
	assert.Subset(t, values, map[string]float64{
		"outbox_pending": 2, "dead_letters": 1,
		`channel_failing{channel="telegram",class="conflict"}`: 1, `channel_failing{channel="telegram",class="revoked"}`: 0,
	})
	assert.NotContains(t, values, `channel_silent_seconds{channel="slack"}`)
}

func TestAGapShowsForADay(t *testing.T) {
	r := newRig(t)
	for ago, want := range map[string]float64{"23 hours": 1, "25 hours": 0} {
		r.exec(`DELETE FROM chat_bookmarks;
			INSERT INTO chat_bookmarks (channel, account, gap_at) VALUES ('telegram', '2', now() - interval '` + ago + `')`)
		assert.Subset(t, r.scrape(), map[string]float64{`channel_gap{channel="telegram"}`: want}, ago)
	}
}
