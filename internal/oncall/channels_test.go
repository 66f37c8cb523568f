package oncall

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"hubkeeper/internal/store"
)

func TestAListenerIsTroubleAtOnceIfRefusedAndOtherwiseOnlyWhenStale(t *testing.T) {
	bot := store.ChatAccount{Channel: "telegram"}
	var got []string
	for _, f := range ListenerFindings([]store.ListenerHealth{
		{ChatAccount: bot, SilentSeconds: 119, Failure: "transient", Detail: "502"},
		{ChatAccount: bot, SilentSeconds: 120, Failure: "transient", Detail: "502"},
		{ChatAccount: bot, SilentSeconds: 600},
		{ChatAccount: bot, Failure: "conflict", Detail: "409"},
		{ChatAccount: bot, Failure: "revoked", Detail: "401"},
		{ChatAccount: bot, Gap: "no scope", GapAt: new(time.Now())},
		{ChatAccount: bot, Gap: "long ago", GapAt: new(time.Now().Add(-gapShownFor))},
	}) {
		got = append(got, f.Level.String()+" "+f.Cause+" "+f.Summary)
	}
	assert.Equal(t, []string{
		"trouble channel_stale The telegram listener has had no sign of life for 2m0s: 502.",
		"trouble channel_stale The telegram listener has had no sign of life for 10m0s.",
		"trouble channel_conflict Something else takes the telegram bot's messages: 409.",
		"trouble channel_revoked The telegram token is refused: 401.",
		"warning channel_gap Messages from telegram may have been missed: no scope.",
	}, got)
}

func TestTheOutboxWarnsOfLatePostsAndDeadLetters(t *testing.T) {
	now := time.Now()
	assert.Empty(t, OutboxFindings(store.OutboxSummary{Pending: 9, OldestPending: &now}, now.Add(lateDelivery-time.Second)))
	var got []string
	for _, f := range OutboxFindings(store.OutboxSummary{Pending: 9, OldestPending: &now, DeadLetters: 2}, now.Add(lateDelivery)) {
		got = append(got, f.Summary)
	}
	assert.Equal(t, []string{"Posts that wait for a channel: 9, the oldest for 5m0s.", "Posts that could not be delivered: 2."}, got)
}

func TestARestoredCopysIdleChannelsAreNoTrouble(t *testing.T) {
	now := time.Now()
	silent, late := []store.ListenerHealth{{SilentSeconds: 600}}, store.OutboxSummary{Pending: 1, OldestPending: new(now.Add(-time.Hour))}
	assert.Len(t, ChannelFindings(store.Fleet{}, silent, late, now), 2)
	assert.Empty(t, ChannelFindings(store.Fleet{ChannelsHeld: true}, nil, store.OutboxSummary{}, now))
	if held := ChannelFindings(store.Fleet{ChannelsHeld: true}, silent, late, now); assert.Len(t, held, 1) {
		assert.EqualValues(t, "channels_held", held[0].Cause)
	}
}
