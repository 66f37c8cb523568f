package telegram_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/channel"
	"hubkeeper/internal/channel/channeltest"
	"hubkeeper/internal/channel/telegram/telegramtest"
)

type object = telegramtest.Object

// inbox calls its functions, if they are set.
type inbox struct {
	channeltest.NoBookmarks
	accept func(channel.Incoming) error
	alive  func()
	moved  func(from, to string) error
}

func (i inbox) Accept(_ context.Context, message channel.Incoming) error { return i.accept(message) }

func (i inbox) Moved(_ context.Context, from, to string) error {
	if i.moved == nil {
		return nil
	}
	return i.moved(from, to)
}

func (i inbox) Alive() {
	if i.alive != nil {
		i.alive()
	}
}

func start(t *testing.T) (*telegramtest.Server, channel.Chat) {
	t.Parallel()
	server := telegramtest.New(t)
	return server, server.Adapter(t).(channel.Chat)
}

var errEnough = errors.New("enough")

// hearAll returns what the server has to offer. It knows the end by a last message of its own.
func hearAll(t *testing.T, server *telegramtest.Server, adapter channel.Chat) (heard []channel.Incoming) {
	end := server.Open(channeltest.Direct)
	server.Offer(end, object{"text": "end"})
	require.ErrorIs(t, adapter.Listen(t.Context(), inbox{accept: func(message channel.Incoming) error {
		if message.From == end {
			return errEnough
		}
		heard = append(heard, message)
		return nil
	}}), errEnough)
	return heard
}

func requireClass(t *testing.T, want channel.FailureClass, err error) channel.Failure {
	t.Helper()
	failure, ok := errors.AsType[*channel.Failure](err)
	require.True(t, ok, "%v is no failure", err)
	require.Equal(t, want, failure.Class, failure.Detail)
	_, secret, _ := strings.Cut(telegramtest.Token, ":")
	require.NotContains(t, failure.Detail, secret[:8])
	require.NotContains(t, failure.Detail, "\n")
	return *failure
}

func TestWhatAGroupsMessageSaysAndWhetherItAddressesTheBot(t *testing.T) {
	server, adapter := start(t)
	const handle = "@" + telegramtest.Username
	marked := func(text, kind string, offset, length int) object {
		return object{"text": text, "entities": []object{{"type": kind, "offset": offset, "length": length, "url": "https://example.org", "user": object{"id": telegramtest.BotID}}}}
	}
	cases := []struct {
		fields    object
		text      string
		addresses bool
	}{
		{marked("😀 "+strings.ToUpper(handle)+" look", "mention", 3, len(handle)), "😀 look", true},
		{marked(handle, "mention", 0, len(handle)), "[a mention, with no text]", true},
		{marked(handle+"2 look", "mention", 0, len(handle)+1), handle + "2 look", false},
		{marked(handle, "code", 0, len(handle)), handle, false},
		{marked("Hub look", "text_mention", 0, 3), "look", true},
		{marked("/ask"+handle+" why", "bot_command", 0, 4+len(handle)), "/ask why", true},
		{marked("/ask@other_bot", "bot_command", 0, 14), "/ask@other_bot", false},
		{marked("/ask", "bot_command", 0, 4), "/ask", false},
		{marked("see this now", "text_link", 4, 4), "see this (https://example.org) now", false},
		{marked("short", "mention", 3, 1<<62), "short", false},
		{marked("short", "mention", -1, 2), "short", false},
		{object{"text": "yes", "reply_to_message": object{"from": object{"id": telegramtest.BotID}}, "message_thread_id": 5}, "yes", true},
		{object{"text": "no", "reply_to_message": object{"from": object{"id": 2}}}, "no", false},
		{object{"text": "news", "forward_origin": object{"type": "yet_to_come"}}, "[forwarded]\nnews", false},
		{object{"text": "odd", "sticker": nil, "photo": 7}, "odd", false},
		{object{"sticker": object{"emoji": "👍"}}, "[sticker 👍]", false},
		{object{"location": object{"latitude": 1.5, "longitude": -2}}, "[location: 1.5, -2]", false},
		{object{"poll": object{"question": "When?"}}, "[poll: When?]", false},
	}
	group := server.Open(channeltest.Group)
	for _, c := range cases {
		server.Offer(group, c.fields)
		server.MakeNoise(group)
	}
	heard := hearAll(t, server, adapter)
	require.Len(t, heard, len(cases))
	for i, c := range cases {
		assert.Equal(t, c.text, heard[i].Text)
		assert.Equal(t, c.addresses, heard[i].Addresses, c.text)
		assert.Equal(t, group, heard[i].ReplyTo, c.text)
	}
}

func TestBeingInATopicThatTheBotOpenedIsNoReplyToIt(t *testing.T) {
	server, adapter := start(t)
	topic := server.Open(channeltest.Thread)
	id := server.Offer(topic, object{"text": "hello", "from": object{"id": 8, "first_name": "First", "last_name": "Last"}})
	assert.Equal(t, []channel.Incoming{{
		ID: id, From: topic, ReplyTo: topic, SenderID: "8", SenderName: "First Last", ChatName: "Group " + topic.Chat, Text: "hello",
	}}, hearAll(t, server, adapter))
}

func TestEachKindOfMediaIsOneFile(t *testing.T) {
	server, adapter := start(t)
	chat, media := server.Open(channeltest.Direct), server.File("", []byte("media"))
	want := []string{
		"photo-" + server.Offer(chat, object{"photo": []object{server.File("", []byte("thumbnail")), media}}) + ".jpg",
		"voice-" + server.Offer(chat, object{"voice": media}) + ".ogg",
		"video-" + server.Offer(chat, object{"video_note": media}) + ".mp4",
		"animation-" + server.Offer(chat, object{"animation": media, "document": media}) + ".mp4",
	}
	heard := hearAll(t, server, adapter)
	require.Len(t, heard, len(want))
	for i, message := range heard {
		require.Len(t, message.Files, 1)
		assert.Equal(t, want[i], message.Files[0].Name)
		body, err := message.Files[0].Open(t.Context())
		require.NoError(t, err)
		content, err := io.ReadAll(body)
		require.NoError(t, errors.Join(err, body.Close()))
		assert.Equal(t, "media", string(content))
	}
}

func TestAFileOverTheLimitIsRefusedForGoodAndItsMessageIsHeard(t *testing.T) {
	server, adapter := start(t)
	chat, large := server.Open(channeltest.Direct), server.File("large", make([]byte, 20<<20+1))
	server.Offer(chat, object{"document": large}, object{"document": object{"file_id": large["file_id"]}})
	heard := hearAll(t, server, adapter)
	require.Len(t, heard, 2)
	for i, cause := range []string{"20 MB", "too big"} {
		_, err := heard[i].Files[0].Open(t.Context())
		assert.Contains(t, requireClass(t, channel.Permanent, err).Detail, cause)
	}
}

func TestAnAlbumThatArrivesInPiecesIsOneMessage(t *testing.T) {
	server, adapter := start(t)
	chat, other := server.Open(channeltest.Direct), server.Open(channeltest.Direct)
	item := func(name, caption string) object {
		return object{"media_group_id": "a", "document": server.File(name, []byte(name)), "caption": caption}
	}
	server.Offer(chat, object{"text": "before"})
	id := server.Offer(chat, item("one", ""))
	var heard []channel.Incoming
	err := adapter.Listen(t.Context(), inbox{accept: func(message channel.Incoming) error {
		switch heard = append(heard, message); message.Text {
		case "before":
			server.Offer(other, object{"text": "between"})
			server.Offer(chat, item("two", "both"), object{"text": "after"})
		case "after":
			return errEnough
		}
		return nil
	}})
	require.ErrorIs(t, err, errEnough)
	require.Len(t, heard, 4)
	assert.Equal(t, []string{id, "both", "between"}, []string{heard[1].ID, heard[1].Text, heard[2].Text})
	assert.Len(t, heard[1].Files, 2)
	assert.False(t, server.Record().Acknowledged(chat.Chat, id))
}

func TestABacklogComesInOrderOverManyPolls(t *testing.T) {
	server, adapter := start(t)
	chat := server.Open(channeltest.Direct)
	var want, got []string
	for range 250 {
		want = append(want, server.Offer(chat, object{"text": "x"}))
	}
	for _, message := range hearAll(t, server, adapter) {
		got = append(got, message.ID)
	}
	assert.Equal(t, want, got)
}

func TestAConflictDoesNotLookHealthyOnTheNextTry(t *testing.T) {
	server, adapter := start(t)
	// The rival polls again as soon as it loses.
	ctx, stop := context.WithCancel(t.Context())
	rival, stopped := server.Adapter(t).(channel.Chat), make(chan struct{})
	go func() {
		defer close(stopped)
		for ctx.Err() == nil {
			_ = rival.Listen(ctx, inbox{})
		}
	}()
	defer func() { stop(); <-stopped }()
	requireClass(t, channel.Conflict, adapter.Listen(ctx, inbox{}))
	requireClass(t, channel.Conflict, adapter.Listen(ctx, inbox{alive: func() { t.Error("a good poll was reported") }}))
}

func TestAWebhookIsAConflict(t *testing.T) {
	server, adapter := start(t)
	name, err := adapter.Check(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "@"+telegramtest.Username, name)
	server.SetWebhook()
	_, err = adapter.Check(t.Context())
	requireClass(t, channel.Conflict, err)
	assert.Zero(t, server.Record().MostListeners(), "Check polled")
	requireClass(t, channel.Conflict, adapter.Listen(t.Context(), inbox{}))
}

func TestAnOffsetIsNotKeptOnceItIsConfirmed(t *testing.T) {
	t.Parallel()
	var polls atomic.Int32
	adapter := answeredBy(t, func(w http.ResponseWriter, r *http.Request) {
		result := `{"id":1}`
		if strings.HasSuffix(r.URL.Path, "/getUpdates") {
			poll := polls.Add(1) - 1
			assert.Equal(t, []string{"0", "901", "0"}[poll], r.FormValue("offset"))
			result = []string{`[{"update_id":900}]`, `[]`, `[{"no_id":true}]`}[poll]
		}
		_, _ = io.WriteString(w, `{"ok":true,"result":`+result+`}`)
	})
	requireClass(t, channel.Transient, adapter.Listen(t.Context(), inbox{}))
	assert.EqualValues(t, 3, polls.Load())
}

func TestAPollWhoseMessageCannotBeStoredIsNoSignOfLife(t *testing.T) {
	server, adapter := start(t)
	server.Offer(server.Open(channeltest.Direct), object{"caption": "held back at first", "media_group_id": "a"})
	require.ErrorIs(t, adapter.Listen(t.Context(), inbox{
		accept: func(channel.Incoming) error { return errEnough }, alive: func() { t.Error("the back-off was reset") },
	}), errEnough)
}

func TestAGroupsNewIDIsPassedOnBetweenItsMessages(t *testing.T) {
	server, adapter := start(t)
	group := server.Open(channeltest.Group)
	server.Offer(group, object{"text": "before"})
	supergroup := server.Migrate(group)
	server.Offer(supergroup, object{"text": "after"})
	var heard []string
	listen := func(failure error) error {
		return adapter.Listen(t.Context(), inbox{accept: func(message channel.Incoming) error {
			if heard = append(heard, message.Text); message.Text == "after" {
				return errEnough
			}
			return nil
		}, moved: func(from, to string) error {
			heard = append(heard, from+" "+to)
			return failure
		}})
	}
	require.ErrorIs(t, listen(io.ErrClosedPipe), io.ErrClosedPipe)
	require.ErrorIs(t, listen(nil), errEnough)
	move := group.Chat + " " + supergroup.Chat
	assert.Equal(t, []string{"before", move, "before", move, move, "after"}, heard)
}
