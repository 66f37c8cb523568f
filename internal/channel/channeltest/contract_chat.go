package channeltest

import (
	"context"
	"errors"
	"io"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/channel"
)

// chatting is sending, for an adapter that also listens.
type chatting struct {
	sending
	service Service
	chat    channel.Chat
}

// ChatContract is SenderContract, and what a channel.Chat passes besides.
func ChatContract(t *testing.T, start func(testing.TB) Service) {
	SenderContract(t, func(t testing.TB) Receiver { return start(t) })
	for name, check := range map[string]func(chatting){
		"people are heard and can be answered": chatting.peopleAreHeard,
		"files come in":                        chatting.filesComeIn,
		"only what is stored is acknowledged":  chatting.onlyStoredIsAcknowledged,
		"noise is not passed on":               chatting.noiseIsDropped,
		"a repeat has the same id":             chatting.repeatsKeepTheirID,
		"faults lose and reorder nothing":      chatting.orderOutlastsFaults,
		"refused markup goes as plain text":    chatting.plainTextGetsThrough,
		"a check leaves the listener alone":    chatting.checkDisturbsNothing,
		"a revoked token ends the listener":    chatting.revokedEndsListening,
		"a sign of work is shown":              chatting.showsWorking,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			service := start(t)
			chat, listens := service.Adapter(t).(channel.Chat)
			require.True(t, listens)
			check(chatting{sending{t, service, chat}, service, chat})
		})
	}
}

// inbox passes on what it accepts.
type inbox struct {
	NoBookmarks
	heard chan channel.Incoming
	alive chan struct{}
	// store, if set, can refuse a message.
	store func(channel.Incoming) error
}

func newInbox() *inbox {
	return &inbox{heard: make(chan channel.Incoming, 1000), alive: make(chan struct{}, 1)}
}

func (in *inbox) Accept(_ context.Context, message channel.Incoming) error {
	if in.store != nil {
		if err := in.store(message); err != nil {
			return err
		}
	}
	in.heard <- message
	return nil
}

func (*inbox) Moved(context.Context, string, string) error { return nil }

func (in *inbox) Alive() {
	select {
	case in.alive <- struct{}{}:
	default:
	}
}

func receive[T any](t testing.TB, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		t.Fatalf("waited %s for a %T", patience, value)
	}
	return value
}

// listen keeps a new adapter listening, as a supervisor would, until stop or the test's end.
func (c chatting) listen(in *inbox) (stop func()) {
	ctx, cancel := context.WithCancel(c.Context())
	chat := c.Adapter(c).(channel.Chat)
	var listening sync.WaitGroup
	listening.Go(func() {
		for ctx.Err() == nil {
			if err := chat.Listen(ctx, in); err != nil {
				for _, secret := range c.Secrets() {
					assert.NotContains(c, err.Error(), secret)
				}
			}
		}
	})
	c.Cleanup(listening.Wait)
	return func() {
		cancel()
		listening.Wait()
	}
}

// next skips the repeats, which an adapter may pass on, of the messages that came before.
func (c chatting) next(in *inbox, at channel.Address, id string) channel.Incoming {
	for {
		if message := receive(c, in.heard); message.ID == id && message.From.Chat == at.Chat {
			return message
		}
	}
}

func (c chatting) peopleAreHeard() {
	in := newInbox()
	c.listen(in)
	senders := map[string]bool{}
	for i, kind := range []Place{Direct, Group, Thread} {
		said := Said{At: c.Open(kind), Person: i + 1, Name: "Zoë <b>", Mention: kind != Direct, Text: "is 1 < 2 & é 🌍?\nyes"}
		got := c.next(in, said.At, c.service.Say(said))
		assert.Equal(c, said.Text, got.Text)
		assert.Equal(c, said.Name, got.SenderName)
		assert.Equal(c, said.At, got.From)
		assert.Equal(c, kind == Direct, got.Direct)
		assert.True(c, got.Direct || got.Addresses)
		if kind != Group { // There, an answer may open a thread.
			assert.Equal(c, said.At, got.ReplyTo)
		}
		require.NoError(c, c.say(got.ReplyTo, "an answer"))
		assert.Equal(c, []string{"an answer"}, c.texts(said.At))
		senders[got.SenderID] = true
	}
	assert.Len(c, senders, 3)

	group := c.Open(Group)
	c.service.Say(Said{At: group, Person: 1, Name: "A", Text: "among ourselves"})
	last := c.service.Say(Said{At: group, Person: 1, Name: "A", Mention: true, Text: "to the bot"})
	for got := (channel.Incoming{}); got.ID != last || got.From != group; {
		got = receive(c, in.heard)
		assert.False(c, got.Text == "among ourselves" && (got.Direct || got.Addresses))
	}
	receive(c, in.alive)
}

func (c chatting) filesComeIn() {
	in := newInbox()
	c.listen(in)
	said := Said{At: c.Open(Direct), Person: 1, Name: "A", Text: "see this", Files: []File{{"résumé 1.bin", []byte("\x00\xffbytes")}}}
	got := c.next(in, said.At, c.service.Say(said))
	assert.Equal(c, said.Text, got.Text)
	require.Len(c, got.Files, 1)
	content, err := got.Files[0].Open(c.Context())
	require.NoError(c, err)
	defer content.Close()
	data, err := io.ReadAll(content)
	require.NoError(c, err)
	assert.Equal(c, said.Files[0], File{got.Files[0].Name, data})

	c.Revoke()
	_, err = got.Files[0].Open(c.Context())
	c.refused(err, channel.Revoked, channel.Permanent)
}

func (c chatting) onlyStoredIsAcknowledged() {
	at := c.Open(Direct)
	first := c.service.Say(Said{At: at, Person: 1, Name: "A", Text: "first"})
	second := c.service.Say(Said{At: at, Person: 1, Name: "A", Text: "second"})
	broken, offered := newInbox(), make(chan struct{})
	broken.store = func(message channel.Incoming) error {
		assert.Equal(c, first, message.ID, "a message overtook one that was not stored")
		select {
		case offered <- struct{}{}:
		default:
		}
		return errors.New("the database is down")
	}
	stop := c.listen(broken)
	receive(c, offered)
	receive(c, offered)
	stop()
	assert.False(c, c.Record().Acknowledged(at.Chat, first))
	assert.False(c, c.Record().Acknowledged(at.Chat, second))

	mended := newInbox()
	c.listen(mended)
	assert.Equal(c, "first", receive(c, mended.heard).Text)
	assert.Equal(c, "second", c.next(mended, at, second).Text)
	c.Record().AwaitAcknowledged(c, at.Chat, first)
	c.Record().AwaitAcknowledged(c, at.Chat, second)
}

func (c chatting) noiseIsDropped() {
	in := newInbox()
	c.listen(in)
	for _, kind := range []Place{Direct, Group, Thread} {
		at := c.Open(kind)
		c.service.MakeNoise(at)
		require.NoError(c, c.say(at, NoiseText))
		last := c.service.Say(Said{At: at, Person: 1, Name: "A", Mention: kind != Direct, Text: "still there?"})
		for got := (channel.Incoming{}); got.ID != last || got.From != at; {
			got = receive(c, in.heard)
			assert.NotContains(c, got.Text, NoiseText)
		}
	}
}

func (c chatting) repeatsKeepTheirID() {
	before, after, at := newInbox(), newInbox(), c.Open(Group)
	stop := c.listen(before)
	id := c.service.Say(Said{At: at, Person: 1, Name: "A", Mention: true, Text: "once"})
	first := c.next(before, at, id)
	c.Record().AwaitAcknowledged(c, at.Chat, id)
	stop()
	c.service.Redeliver(at, id)
	c.listen(after)
	assert.Equal(c, first, receive(c, after.heard))
}

func (c chatting) orderOutlastsFaults() {
	const rounds = 20
	in := newInbox()
	c.Faults().AtRandom(1, 0.15)
	c.listen(in)
	chats := []channel.Address{c.Open(Direct), c.Open(Group), c.Open(Thread)}
	said, heard := map[channel.Address][]string{}, map[channel.Address][]string{}
	for round := range rounds {
		for _, at := range chats {
			for i := range 2 {
				said[at] = append(said[at], c.service.Say(Said{At: at, Person: 1, Name: "A", Mention: true, Text: strconv.Itoa(2*round + i)}))
			}
		}
		for awaited := 2 * len(chats); awaited > 0; {
			if got := receive(c, in.heard); !slices.Contains(heard[got.From], got.ID) {
				heard[got.From] = append(heard[got.From], got.ID)
				awaited--
			}
		}
	}
	assert.Equal(c, said, heard)
	assert.NotEmpty(c, c.Faults().Injected())
}

func (c chatting) plainTextGetsThrough() {
	to := c.Open(Direct)
	c.Faults().Queue(RefuseMarkup, RefuseMarkup)
	c.refused(c.say(to, "**bold**"), channel.BadMarkup)
	require.NoError(c, c.send(to, channel.Outgoing{Text: "**bold**", Plain: true}))
	assert.Equal(c, []string{"**bold**"}, c.texts(to))
}

func (c chatting) checkDisturbsNothing() {
	in, at := newInbox(), c.Open(Direct)
	c.listen(in)
	c.Record().AwaitListener(c)
	bot, err := c.chat.Check(c.Context())
	require.NoError(c, err)
	assert.NotEmpty(c, bot)
	c.next(in, at, c.service.Say(Said{At: at, Person: 1, Name: "A", Text: "hello"}))
	assert.Equal(c, 1, c.Record().MostListeners())

	assert.NotEmpty(c, c.chat.Account())
	assert.Equal(c, c.chat.Account(), c.Adapter(c).(channel.Chat).Account())
	for _, secret := range c.Secrets() {
		assert.NotContains(c, c.chat.Account(), secret)
	}
}

func (c chatting) revokedEndsListening() {
	ended := make(chan error, 1)
	go func() { ended <- c.chat.Listen(c.Context(), newInbox()) }()
	c.Record().AwaitListener(c)
	c.Revoke()
	// A socket that is closed need not say why.
	c.refused(receive(c, ended), channel.Revoked, channel.Transient, channel.OutcomeUnknown)
	c.refused(c.chat.Listen(c.Context(), newInbox()), channel.Revoked)
	_, err := c.chat.Check(c.Context())
	c.refused(err, channel.Revoked)
}

func (c chatting) showsWorking() {
	at := c.Open(Thread)
	id := c.service.Say(Said{At: at, Person: 1, Name: "A", Mention: true, Text: "hello"})
	ctx, takeDown := context.WithCancel(c.Context())
	down := make(chan struct{})
	go func() {
		defer close(down)
		c.chat.ShowWorking(ctx, at, id)
	}()
	c.Record().AwaitWorking(c, at.Chat)
	takeDown()
	receive(c, down)
}
