package slack_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"hubkeeper/internal/channel"
	"hubkeeper/internal/channel/channeltest"
	"hubkeeper/internal/channel/slack"
	"hubkeeper/internal/channel/slack/slacktest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func start(t *testing.T) (*slacktest.Server, *slack.Adapter) {
	t.Parallel()
	server := slacktest.New(t)
	return server, server.Adapter(t).(*slack.Adapter)
}

func requireFailure(t *testing.T, err error, class channel.FailureClass, detail string) *channel.Failure {
	t.Helper()
	var failure *channel.Failure
	require.ErrorAs(t, err, &failure)
	assert.Equal(t, class, failure.Class, failure.Detail)
	assert.Contains(t, failure.Detail, detail)
	for _, secret := range new(slacktest.Server).Secrets() {
		assert.NotContains(t, failure.Detail, secret)
	}
	return failure
}

func saying(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, body)
	}
}

// elsewhere is a server that is not Slack's. It counts the requests that bring it a token.
func elsewhere(t *testing.T) (address string, tokens *atomic.Int32) {
	tokens = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" || r.FormValue("token") != "" {
			tokens.Add(1)
		}
		fmt.Fprint(w, "from elsewhere")
	}))
	t.Cleanup(server.Close)
	return server.URL, tokens
}

func TestBadTokensNameTheirVariable(t *testing.T) {
	server, adapter := start(t)
	assert.Equal(t, "A0HUB", adapter.Account())
	for _, c := range []struct{ bot, app, want string }{
		{slacktest.BotToken, "", "^SLACK_APP_TOKEN is not set"},
		{"", slacktest.AppToken, "^SLACK_BOT_TOKEN is not set"},
		{slacktest.AppToken, slacktest.BotToken, "^SLACK_BOT_TOKEN does not start with xoxb-.*\nSLACK_APP_TOKEN does not start with xapp-"},
		{"xoxb-stand-in-wrong", slacktest.AppToken, "SLACK_BOT_TOKEN: Slack answered invalid_auth"},
		{slacktest.BotToken, "xapp-stand-in-wrong", "SLACK_APP_TOKEN: Slack answered invalid_auth"},
	} {
		settings := server.AdapterSettings(t)
		settings.BotToken, settings.AppToken = c.bot, c.app
		adapter, err := slack.New(settings)
		if err == nil {
			assert.NotContains(t, adapter.Account(), "stand-in")
			_, err = adapter.Check(t.Context())
		}
		require.Error(t, err)
		assert.Regexp(t, c.want, err.Error())
		assert.NotContains(t, err.Error(), "stand-in")
	}
	bot, err := adapter.Check(t.Context())
	require.NoError(t, err)
	assert.Equal(t, slacktest.BotName, bot)
	assert.Zero(t, server.Record().MostListeners())
}

func TestTextNeitherPingsNorUnfurls(t *testing.T) {
	server, adapter := start(t)
	thread := server.Open(channeltest.Thread)
	const text = "<!channel> @here <@U1> <!subteam^S1>"
	for i, plain := range []bool{false, true} {
		require.NoError(t, adapter.Send(t.Context(), thread, channel.Outgoing{Text: text, Plain: plain}))
		assert.Equal(t, channeltest.Delivery{To: thread, Text: text, Plain: plain}, server.Record().Deliveries(thread.Chat)[i])
		call := server.Calls("chat.postMessage")[i]
		assert.Equal(t, []string{"false", "false"}, []string{call.Get("unfurl_links"), call.Get("unfurl_media")})
	}
}

func TestASendIsTriedOnceAndClassified(t *testing.T) {
	server, adapter := start(t)
	chat := server.Open(channeltest.Direct)
	other, tokens := elsewhere(t)
	for i, c := range []struct {
		answer http.HandlerFunc
		plain  bool
		class  channel.FailureClass
		detail string
	}{
		{slacktest.Refusal("not_in_channel"), false, channel.Permanent, "invite the bot"},
		{saying(`{"ok":false,"error":"missing_scope","needed":"chat:write"}`), false, channel.Permanent, "the scope chat:write"},
		{slacktest.Refusal("account_inactive"), false, channel.Revoked, "account_inactive"},
		{slacktest.Refusal("service_unavailable"), false, channel.Transient, "service_unavailable"},
		{slacktest.Refusal("fatal_error"), false, channel.OutcomeUnknown, "fatal_error"},
		{slacktest.Refusal("no_text"), false, channel.BadMarkup, "no_text"},
		{slacktest.Refusal("no_text"), true, channel.Permanent, "no_text"},
		{slacktest.Refusal("bad\n" + slacktest.BotToken), false, channel.Permanent, "bad [token]"},
		{saying(`{}`), false, channel.OutcomeUnknown, "not from Slack"},
		{saying(`{"ok":tr`), false, channel.OutcomeUnknown, "unexpected EOF"},
		{func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, false, channel.OutcomeUnknown, "no answer"},
		{http.RedirectHandler(other, http.StatusTemporaryRedirect).ServeHTTP, false, channel.Transient, "307"},
	} {
		server.AnswerNext("chat.postMessage", c.answer)
		_ = requireFailure(t, adapter.Send(t.Context(), chat, channel.Outgoing{Text: "hello", Plain: c.plain}), c.class, c.detail)
		assert.Len(t, server.Calls("chat.postMessage"), i+1)
	}
	assert.Zero(t, tokens.Load())

	server.Faults().Queue(channeltest.RateLimit)
	limited := requireFailure(t, adapter.Send(t.Context(), chat, channel.Outgoing{Text: "hello"}), channel.Transient, "429")
	assert.Equal(t, channeltest.RetryAfter, limited.RetryAfter)
}

func TestAConnectionNeverMadeIsTransient(t *testing.T) {
	server, _ := start(t)
	settings := server.AdapterSettings(t)
	settings.Transport.DialContext = func(context.Context, string, string) (net.Conn, error) {
		return nil, &net.OpError{Op: "dial", Err: io.ErrClosedPipe}
	}
	adapter, err := slack.New(settings)
	require.NoError(t, err)
	_ = requireFailure(t, adapter.Send(t.Context(), server.Open(channeltest.Direct), channel.Outgoing{Text: "hello"}), channel.Transient, "cannot connect")
}

func TestUpload(t *testing.T) {
	server, adapter := start(t)
	thread := server.Open(channeltest.Thread)
	send := func(content string) error {
		file := channel.OutgoingFile{Name: "a.txt", Bytes: int64(len(content)), Content: strings.NewReader(content)}
		return adapter.Send(t.Context(), thread, channel.Outgoing{File: &file})
	}
	_ = requireFailure(t, send(""), channel.Permanent, "empty")
	other, tokens := elsewhere(t)
	server.AnswerNext("files.getUploadURLExternal", saying(`{"ok":true,"file_id":"F1","upload_url":"`+other+`"}`))
	_ = requireFailure(t, send("text"), channel.Permanent, "not Slack's")
	assert.Zero(t, tokens.Load())
	server.AnswerNext("files.getUploadURLExternal", slacktest.Refusal("internal_error"))
	_ = requireFailure(t, send("text"), channel.Transient, "internal_error")
	server.Faults().Queue(channeltest.DropBefore)
	_ = requireFailure(t, send("text"), channel.OutcomeUnknown, "share a file")

	require.NoError(t, send("text"))
	assert.Equal(t, []channeltest.Delivery{{To: thread, File: &channeltest.File{Name: "a.txt", Content: []byte("text")}}}, server.Record().Deliveries(thread.Chat))
}

func TestTheReactionComesDown(t *testing.T) {
	server, adapter := start(t)
	chat := server.Open(channeltest.Direct)
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		adapter.ShowWorking(ctx, chat, "1.2")
	}()
	server.Record().AwaitWorking(t, chat.Chat)
	assert.True(t, server.Reacted("1.2"))
	cancel()
	receive(t, done)
	assert.False(t, server.Reacted("1.2"))
}

func receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(30 * time.Second):
		t.Fatal("nothing came")
	}
	return value
}

func TestAFileForAPersonGoesToTheirDirectChat(t *testing.T) {
	server, adapter := start(t)
	direct := server.Open(channeltest.Direct)
	send := func(person string) error {
		server.AnswerNext("users.conversations", func(w http.ResponseWriter, _ *http.Request) {
			_, _ = w.Write([]byte(`{"ok":true,"channels":[{"id":"D0","user":"U0"},{"id":"` + direct.Chat + `","user":"U1"}]}`))
		})
		file := &channel.OutgoingFile{Name: "report", Bytes: 1, Content: strings.NewReader("x")}
		return adapter.Send(t.Context(), channel.Address{Chat: person}, channel.Outgoing{File: file})
	}
	require.NoError(t, send("U1"))
	assert.Len(t, server.Record().Deliveries(direct.Chat), 1)
	_ = requireFailure(t, send("U2"), channel.Permanent, "no direct chat")
}
