package inbound

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/store"
	"hubkeeper/internal/testdb"
)

func (r rig) schedule(name, conversation, destination string) {
	testdb.Exec(r.t, r.url, `INSERT INTO schedules (name, conversation_id, runs_in, spec, zone, text, destination, grace)
		SELECT $1, id, id, '@daily', 'UTC', 'report', $3, '1h' FROM conversations WHERE name = $2`, name, conversation, destination)
}

func TestAChatWithANewIDKeepsItsConversationAndItsRoute(t *testing.T) {
	r := newRig(t)
	r.route(store.ChatRoute{Place: "telegram:-2", Conversation: "ops"})
	r.route(store.ChatRoute{Place: "telegram:-3", Conversation: "old"})
	r.route(store.ChatRoute{Place: "telegram:-103", Conversation: "chosen"})
	r.hear(said("-1", "before"))
	for range 2 {
		for _, id := range []string{"1", "2", "3"} {
			require.NoError(t, r.Moved(t.Context(), "-"+id, "-10"+id))
		}
	}
	r.hear(said("-101/7", "after"), said("-102", "routed"), said("-103", "rerouted"))
	assert.Equal(t, map[string][]string{
		"telegram--1 default": {"before>telegram:-1", "after>telegram:-101/7"},
		"ops default":         {"routed>telegram:-102"}, "old default": nil, "chosen default": {"rerouted>telegram:-103"},
	}, r.mailboxes())
	assert.EqualValues(t, "telegram:-102", r.defaults()["ops"])
}

func TestAWithdrawnSenderIsNeitherObeyedNorWrittenTo(t *testing.T) {
	r := newRig(t)
	ctx := t.Context()
	for _, sender := range []string{"telegram:2", "slack:U1"} {
		_, err := r.store.Allow(ctx, sender)
		require.NoError(t, err)
	}
	r.route(store.ChatRoute{Place: "telegram:-5", Conversation: "group"})
	r.hear(said("1", "direct"), said("-5", "theirs"), from("2", said("-5", "another's")))
	r.schedule("theirs", "group", "telegram:1")
	r.schedule("ours", "group", "telegram:-5")
	gone, err := r.store.Disallow(ctx, "telegram:1")
	require.NoError(t, err)
	assert.Equal(t, store.Withdrawal{ChatSender: gone.ChatSender, Cancelled: 2, Conversations: []string{"telegram-1"}, Schedules: []string{"theirs"}}, gone)
	group := r.messages("group")
	assert.Equal(t, []store.Status{store.Failed, store.Queued, store.Failed}, []store.Status{r.messages("telegram-1")[0].Status, group[0].Status, group[1].Status})

	r.route(store.ChatRoute{Place: "slack:D1", Conversation: "direct"})
	_, err = r.store.Send(ctx, store.Mail{Conversation: "direct", Text: "hi", Source: store.FromChat, Sender: "slack:U1", Destination: "slack:D1/7"})
	require.NoError(t, err)
	_, err = r.store.Disallow(ctx, "slack:U1")
	require.NoError(t, err)

	r.route(store.ChatRoute{Place: "telegram:3", Conversation: "reader"})
	r.hear(from("3", said("3", "only a request")))
	_, err = r.store.Disallow(ctx, "telegram:3")
	require.NoError(t, err)
	assert.Equal(t, map[string]store.Destination{"group": "telegram:-5", "reader": "telegram:3"}, r.defaults())
}

func TestAChatIsToldOnceWhyNoTurnTakesItsMessages(t *testing.T) {
	for want, paused := range map[string]bool{"An operator has paused": true, "No container is free": false} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t)
			r.signs.longWait = 0
			a, b := said("1", "a"), said("1", "b")
			r.hear(a, b)
			if paused {
				require.NoError(t, r.store.Pause(t.Context(), ""))
			}
			stop := background(t, r.signs.run)
			assert.Contains(t, receive(t, r.remarks).text, want)
			require.NoError(t, r.store.CancelQueued(t.Context(), r.messages("telegram-1")[1]))
			assert.Equal(t, []string{"+" + a.ID, "-" + a.ID, "+" + b.ID}, []string{receive(t, r.seen), receive(t, r.seen), receive(t, r.seen)})
			stop()
			assert.Empty(t, r.remarks)
		})
	}
}

func TestAWaitBehindAnOpenTurnIsNotRemarkedOn(t *testing.T) {
	r := newRig(t)
	r.hear(said("1", "a"))
	leases, err := r.store.ClaimMail(t.Context(), store.Claimant{Host: "a", Term: time.Hour}, 1)
	require.NoError(t, err)
	testdb.Exec(t, r.url, `INSERT INTO turns (id, conversation_id, prompt_id, status) VALUES (gen_random_uuid(), $1, gen_random_uuid(), 'running')`, leases[0].ID)
	assert.False(t, r.signs.explainWait(t.Context(), unanswered{stored: r.messages("telegram-1")[0]}))
}
