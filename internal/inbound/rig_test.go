package inbound

import (
	"context"
	"math"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/channel"
	"hubkeeper/internal/layout"
	"hubkeeper/internal/store"
	"hubkeeper/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

const patience = 30 * time.Second

// puppet is a chat whose test plays the service.
type puppet struct {
	channel.Chat
	account string
	listen  func(context.Context, channel.Inbox) error
	// seen gets "CHAT: TEXT" for what is sent, and "+ID" and "-ID" for a sign.
	seen chan string
}

func (*puppet) Name() channel.Name { return channel.Telegram }
func (p *puppet) Account() string  { return p.account }

func (p *puppet) Listen(ctx context.Context, inbox channel.Inbox) error { return p.listen(ctx, inbox) }

func (p *puppet) Send(_ context.Context, to channel.Address, message channel.Outgoing) error {
	p.seen <- to.String() + ": " + message.Text
	return nil
}

func (p *puppet) ShowWorking(ctx context.Context, _ channel.Address, id string) {
	p.seen <- "+" + id
	<-ctx.Done()
	p.seen <- "-" + id
}

type rig struct {
	*Inbox
	*puppet
	t   *testing.T
	url string
}

// newRig hears the sender 1.
func newRig(t *testing.T) rig {
	t.Parallel()
	url, chat := testdb.Migrated(t), &puppet{account: "bot", seen: make(chan string, 1000)}
	r := rig{NewInbox(testdb.Open(t, url), layout.At(t.TempDir()), chat, zerolog.Nop()), chat, t, url}
	_, err := r.store.Allow(t.Context(), "telegram:1")
	require.NoError(t, err)
	return r
}

func background(t *testing.T, loop func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { loop(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

func receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		t.Fatal("nothing came")
	}
	return value
}

var lastID atomic.Int64

func said(address, text string) channel.Incoming {
	at := channel.ParseAddress(address)
	return channel.Incoming{ID: strconv.FormatInt(lastID.Add(1), 10), From: at, ReplyTo: at, Direct: true, SenderID: "1", Text: text}
}

func (r rig) hear(messages ...channel.Incoming) {
	r.t.Helper()
	for _, m := range messages {
		require.NoError(r.t, r.Accept(r.t.Context(), m))
	}
}

func (r rig) route(route store.ChatRoute) {
	r.t.Helper()
	require.NoError(r.t, CheckRoute(route))
	_, err := r.store.SetChatRoute(r.t.Context(), route)
	require.NoError(r.t, err)
}

func (r rig) messages(name string) []store.Message {
	conversation, err := r.store.Conversation(r.t.Context(), name)
	require.NoError(r.t, err)
	messages, err := r.store.Messages(r.t.Context(), conversation.ID, math.MaxInt64, 100)
	require.NoError(r.t, err)
	return messages
}

func (r rig) mail(m store.Message) store.Mail {
	mail, err := r.store.MailOf(r.t.Context(), m)
	require.NoError(r.t, err)
	return mail
}

// mailboxes maps "CONVERSATION AGENT" to its messages as "TEXT>DESTINATION", oldest first.
func (r rig) mailboxes() map[string][]string {
	conversations, err := r.store.Conversations(r.t.Context(), "", 100)
	require.NoError(r.t, err)
	all := map[string][]string{}
	for _, c := range conversations {
		var lines []string
		for _, m := range r.messages(c.Name) {
			lines = append([]string{m.Text + ">" + string(r.mail(m).Destination)}, lines...)
		}
		all[c.Name+" "+c.Agent.Name] = lines
	}
	return all
}

func (r rig) defaults() map[string]store.Destination {
	list, err := r.store.ConversationDefaults(r.t.Context(), "", 100)
	require.NoError(r.t, err)
	all := map[string]store.Destination{}
	for _, d := range list {
		all[d.Conversation] = d.Destination
	}
	return all
}

func (r rig) remove(name string) {
	testdb.Exec(r.t, r.url, `DELETE FROM conversations WHERE name = $1`, name)
}
