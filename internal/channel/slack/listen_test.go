package slack_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/channel"
	"hubkeeper/internal/channel/channeltest"
	"hubkeeper/internal/channel/slack"
	"hubkeeper/internal/channel/slack/slacktest"
)

// inbox holds each Accept until the test gives its verdict.
type inbox struct {
	channel.Bookmarks
	offered chan offered
	alive   chan struct{}
	ended   chan error
}

type offered struct {
	channel.Incoming
	verdict chan<- error
}

func (i *inbox) Accept(ctx context.Context, message channel.Incoming) error {
	verdict := make(chan error, 1)
	select {
	case i.offered <- offered{message, verdict}:
	case <-ctx.Done():
	}
	select {
	case err := <-verdict:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (*inbox) Moved(context.Context, string, string) error { return errors.ErrUnsupported }

func (i *inbox) Alive() {
	select {
	case i.alive <- struct{}{}:
	default:
	}
}

func (i *inbox) take(t *testing.T) channel.Incoming {
	t.Helper()
	next := receive(t, i.offered)
	next.verdict <- nil
	return next.Incoming
}

func listen(t *testing.T, adapter *slack.Adapter) *inbox {
	return listenFrom(t, adapter, channeltest.NoBookmarks{})
}

func listenFrom(t *testing.T, adapter *slack.Adapter, bookmarks channel.Bookmarks) *inbox {
	in := &inbox{bookmarks, make(chan offered), make(chan struct{}, 1), make(chan error, 1)}
	go func() {
		defer close(in.ended)
		in.ended <- adapter.Listen(t.Context(), in)
	}()
	t.Cleanup(func() { _ = receive(t, in.ended) })
	return in
}

func say(server *slacktest.Server, at channel.Address, text string) string {
	return server.Say(channeltest.Said{At: at, Person: 1, Name: "Person One", Text: text})
}

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	require.Eventually(t, holds, 30*time.Second, 5*time.Millisecond)
}

func TestAMentionIsOneMessageAnsweredInAThread(t *testing.T) {
	server, adapter := start(t)
	group, direct := server.Open(channeltest.Group), server.Open(channeltest.Direct)
	id := server.Say(channeltest.Said{At: group, Person: 1, Name: "Person One", Mention: true, Text: "is a < b?"})
	say(server, direct, "read after both events")
	in := listen(t, adapter)
	held := map[bool]offered{}
	for range 2 {
		next := receive(t, in.offered)
		held[next.Direct] = next
	}
	assert.Equal(t, channel.Incoming{
		ID: id, From: group, ReplyTo: channel.Address{Chat: group.Chat, Thread: id}, Addresses: true,
		SenderID: slacktest.PersonID(1), SenderName: "Person One", ChatName: "team-" + strings.ToLower(group.Chat), Text: "is a < b?",
	}, held[false].Incoming)
	assert.Equal(t, direct, held[true].ReplyTo)
	held[false].verdict <- nil
	held[true].verdict <- nil
	eventually(t, func() bool { return server.Unacknowledged() == 0 })

	lookUps := len(server.Calls("users.info"))
	thread := held[false].ReplyTo
	server.Push(thread, slacktest.Event{
		"type": "app_mention", "text": "see <@" + slacktest.BotID + "> what <@" + slacktest.PersonID(1) + "> said",
		"attachments": []any{map[string]any{"is_share": true, "author_name": "Two", "text": "a\nb"}, map[string]any{"text": "a preview"}},
	})
	next := in.take(t)
	assert.Equal(t, "see what @Person One said\n\nForwarded from Two:\n> a\n> b", next.Text)
	assert.Equal(t, []channel.Address{thread, thread}, []channel.Address{next.From, next.ReplyTo})
	assert.Len(t, server.Calls("users.info"), lookUps)
}

func TestNoiseIsAcknowledgedAndDropped(t *testing.T) {
	server, adapter := start(t)
	chat := server.Open(channeltest.Direct)
	server.MakeNoise(chat)
	require.NoError(t, adapter.Send(t.Context(), chat, channel.Outgoing{Text: "our own"}))
	server.AnswerNext("users.info", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	say(server, chat, "real")
	message := listen(t, adapter).take(t)
	assert.Equal(t, "real", message.Text)
	assert.Equal(t, slacktest.PersonID(1), message.SenderName, "a look-up that hangs holds nothing up")
	eventually(t, func() bool { return server.Unacknowledged() == 0 })
}

func TestAStuckChatKeepsItsOrderAndHoldsUpNoOther(t *testing.T) {
	server, adapter := start(t)
	slow, quick := server.Open(channeltest.Direct), server.Open(channeltest.Direct)
	in := listen(t, adapter)
	first := say(server, slow, "first")
	stuck := receive(t, in.offered)
	say(server, slow, "second")
	server.Redeliver(slow, first)
	other := say(server, quick, "other")
	assert.Equal(t, "other", in.take(t).Text)
	server.Record().AwaitAcknowledged(t, quick.Chat, other)

	stuck.verdict <- errors.New("the database is away")
	again := receive(t, in.offered)
	assert.Equal(t, "first", again.Text)
	assert.False(t, server.Record().Acknowledged(slow.Chat, first))
	again.verdict <- nil
	assert.Equal(t, "second", in.take(t).Text)
	server.Record().AwaitAcknowledged(t, slow.Chat, first)
}

func TestTheBacklogOutlivesASocket(t *testing.T) {
	server, adapter := start(t)
	in := listen(t, adapter)
	say(server, server.Open(channeltest.Direct), "kept")
	receive(t, in.offered)
	server.Disconnect("some_new_reason")
	_ = requireFailure(t, receive(t, in.ended), channel.Transient, "some_new_reason")
	server.AnswerNext("auth.test", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	assert.Equal(t, "kept", listen(t, adapter).take(t).Text, "no socket is open to bring it again")
}

func TestARefreshOpensTheNextSocketFirst(t *testing.T) {
	server, adapter := start(t)
	chat := server.Open(channeltest.Direct)
	adapter.SetRecountAfter(time.Millisecond)
	in := listen(t, adapter)
	receive(t, in.alive)
	server.Disconnect("warning")
	server.Disconnect("refresh_requested")
	eventually(t, func() bool { return server.Record().MostListeners() == 2 })
	id := say(server, chat, "after")
	assert.Equal(t, "after", in.take(t).Text)
	server.Record().AwaitAcknowledged(t, chat.Chat, id)
	assert.Len(t, server.Calls("apps.connections.open"), 2)
	assert.Empty(t, in.ended)
}

func TestPingsAreLifeAndSilenceEndsASocket(t *testing.T) {
	server, adapter := start(t)
	adapter.SetSilenceLimit(2 * time.Second)
	in := listen(t, adapter)
	for range 25 { // Longer than the limit.
		receive(t, in.alive)
	}
	server.FallSilent()
	_ = requireFailure(t, receive(t, in.ended), channel.Transient, "no ping")
}

func TestAnotherListenerIsAConflictButMakesNobodyDeaf(t *testing.T) {
	server, adapter := start(t)
	server.SetRivals(1)
	say(server, server.Open(channeltest.Direct), "heard")
	adapter.SetRecountAfter(time.Second)
	in := listen(t, adapter)
	assert.Equal(t, "heard", in.take(t).Text)
	_ = requireFailure(t, receive(t, in.ended), channel.Conflict, "2 sockets")
	assert.Empty(t, in.alive)
}

func TestASocketThatSlackSoonStopsCountingIsNoConflict(t *testing.T) {
	server, adapter := start(t)
	server.SetRivals(1)
	adapter.SetRecountAfter(time.Second)
	in := listen(t, adapter)
	server.Record().AwaitListener(t)
	server.SetRivals(0)
	receive(t, in.alive)
	assert.Empty(t, in.ended)
}

func TestWhyListeningEnds(t *testing.T) {
	socketAt := func(address string) func(*slacktest.Server) {
		return func(s *slacktest.Server) {
			s.AnswerNext("apps.connections.open", saying(`{"ok":true,"url":"ws`+s.URL()[4:]+address+s.Secrets()[2]+`"}`))
			s.Disconnect("refresh_requested")
		}
	}
	for detail, c := range map[string]struct {
		cause func(*slacktest.Server)
		class channel.FailureClass
	}{
		"too many sockets": {func(s *slacktest.Server) { s.SetRivals(10); s.Disconnect("warning") }, channel.Conflict},
		"switched off":     {func(s *slacktest.Server) { s.Disconnect("link_disabled") }, channel.Revoked},
		"404":              {socketAt("/gone?ticket="), channel.Transient},
		"not from Slack":   {socketAt("/%zz?ticket="), channel.Transient},
		"token_revoked": {func(s *slacktest.Server) {
			s.AnswerNext("auth.test", slacktest.Refusal("token_revoked"))
			s.Push(channel.Address{}, slacktest.Event{"type": "tokens_revoked"})
		}, channel.Revoked},
	} {
		t.Run(detail, func(t *testing.T) {
			server, adapter := start(t)
			in := listen(t, adapter)
			receive(t, in.alive)
			c.cause(server)
			_ = requireFailure(t, receive(t, in.ended), c.class, detail)
		})
	}
}

func TestDownload(t *testing.T) {
	server, adapter := start(t)
	chat := server.Open(channeltest.Direct)
	other, tokens := elsewhere(t)
	in := listen(t, adapter)
	read := func(file channel.IncomingFile) (string, error) {
		content, err := file.Open(t.Context())
		if err != nil {
			return "", err
		}
		defer content.Close()
		all, err := io.ReadAll(content)
		return string(all), err
	}
	server.Say(channeltest.Said{At: chat, Person: 1, Files: []channeltest.File{{Name: "a.txt", Content: []byte("text")}}})
	file := in.take(t).Files[0]
	assert.Empty(t, server.Calls("download"))

	server.AnswerNext("download", http.RedirectHandler("/?redir=%2Ffiles-pri", http.StatusFound).ServeHTTP)
	_, err := read(file)
	_ = requireFailure(t, err, channel.Permanent, "files:read")
	server.AnswerNext("download", http.NotFound)
	_, err = read(file)
	_ = requireFailure(t, err, channel.Permanent, "404")
	server.Faults().Queue(channeltest.ServerError)
	_, err = read(file)
	_ = requireFailure(t, err, channel.Transient, "503")
	server.AnswerNext("download", http.RedirectHandler(other, http.StatusFound).ServeHTTP)
	content, err := read(file)
	require.NoError(t, err)
	assert.Equal(t, "from elsewhere", content)

	server.Push(chat, slacktest.Event{"files": []any{
		map[string]any{"id": "F1", "url_private": other},
		map[string]any{"id": "F2", "file_access": "check_file_info"},
	}})
	files := in.take(t).Files
	_, err = read(files[0])
	_ = requireFailure(t, err, channel.Permanent, "not kept by Slack")
	assert.Zero(t, tokens.Load())
	server.AnswerNext("files.info", saying(`{"ok":true,"file":{"url_private":"`+server.URL()+`/files-pri/F2"}}`))
	server.AnswerNext("download", saying("shared"))
	content, err = read(files[1])
	require.NoError(t, err)
	assert.Equal(t, "shared", content)
}
