package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/api"
	"hubkeeper/internal/client"
	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/store"
)

type consoleAnswer struct {
	status int
	header http.Header
	body   string
}

// askConsole posts form, if there is one, and follows no redirect. headers are names and values in turn.
func askConsole(t *testing.T, hub *hubtest.Hub, path string, form url.Values, headers ...string) consoleAnswer {
	t.Helper()
	method := http.MethodGet
	if form != nil {
		method = http.MethodPost
	}
	r, err := http.NewRequestWithContext(t.Context(), method, "http://"+hub.API.Address()+path, strings.NewReader(form.Encode()))
	require.NoError(t, err)
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(r)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return consoleAnswer{response.StatusCode, response.Header, string(body)}
}

// consoleCookie logs in with a token as it is pasted, with its line break.
func consoleCookie(t *testing.T, hub *hubtest.Hub, token string) string {
	t.Helper()
	cookie, _, _ := strings.Cut(askConsole(t, hub, "/console/login", url.Values{"token": {token + "\n"}}).header.Get("Set-Cookie"), ";")
	require.NotEmpty(t, cookie)
	return cookie
}

func TestConsoleGuardsItsForms(t *testing.T) {
	t.Parallel()
	hub := hubtest.Start(t, scripted.Echo, "HUBKEEPER_READ_TOKEN="+consoleReadToken)
	_, err := hub.API.PullForAll(t.Context(), client.Pause)
	require.NoError(t, err)
	operator, reader := consoleCookie(t, hub, hubtest.Token), consoleCookie(t, hub, consoleReadToken)
	get := func(path string) consoleAnswer { return askConsole(t, hub, path, nil, "Cookie", operator) }

	const send = "/console/c/ops/messages"
	message := url.Values{"text": {"one\r\ntwo"}, "key": {"form"}}
	for path, form := range map[string]url.Values{send: message, "/console/levers": {"lever": {"resume"}}} {
		assert.Equal(t, http.StatusUnauthorized, askConsole(t, hub, path, form).status)
		assert.Equal(t, http.StatusForbidden, askConsole(t, hub, path, form, "Cookie", reader).status)
		assert.Equal(t, http.StatusForbidden, askConsole(t, hub, path, form, "Cookie", operator, "Sec-Fetch-Site", "same-site").status)
		assert.Equal(t, http.StatusForbidden, askConsole(t, hub, path, form, "Cookie", operator, "Origin", "http://127.0.0.1:1").status)
	}
	for range 2 {
		assert.Equal(t, http.StatusSeeOther, askConsole(t, hub, send, message, "Cookie", operator).status)
	}
	tooLong := askConsole(t, hub, send, url.Values{"text": {strings.Repeat("x", api.MaxBodyBytes) + "the end"}}, "Cookie", operator)
	assert.Equal(t, http.StatusRequestEntityTooLarge, tooLong.status)
	assert.True(t, strings.Contains(tooLong.body, "the end"), "the draft comes back")
	queued, err := hub.API.MessagePage(t.Context(), "ops", nil)
	require.NoError(t, err)
	require.Len(t, queued.Items, 1)
	assert.Equal(t, "one\ntwo", queued.Items[0].Text)

	hub.Post("ops", strings.Repeat("long ", 4000)+"tail")
	assert.Contains(t, get("/console/c/ops").body, "?whole&amp;cursor=3")
	assert.NotContains(t, get("/console/c/ops").body, "long tail")
	assert.Contains(t, get("/console/c/ops?whole&cursor=3").body, "long tail")
	for i := range 51 {
		hub.Post("ops", "more")
		hub.Post(fmt.Sprintf("c%02d", i), "hello")
	}
	assert.Contains(t, get("/console/c/ops").body, `href="/console/c/ops?cursor=29"`)
	assert.Contains(t, get("/console/").body, `href="/console/?cursor=c49"`)
	assert.Contains(t, get("/console/?cursor=c49").body, `id="all-c50"`)

	for path, status := range map[string]int{
		"/console/c/nobody": 404, "/console/c/a%20b": 400, "/console/c/ops?cursor=x": 400, "/console/c/ops/archives/9": 404,
		"/console/c/ops/archives/x": 400, "/console/events?kind=x": 400, "/console/search?q=word&since=soon": 400, "/console/nothing": 404,
		"/console/?cursor=%00%ff": 200, "/console/c?name=ops": 303, "/console/c?name=/": 400,
	} {
		answer := get(path)
		assert.Equal(t, status, answer.status, path)
		assert.Contains(t, answer.header.Get("Content-Security-Policy"), "default-src 'none'", path)
		assert.Equal(t, "no-store", answer.header.Get("Cache-Control"), path)
	}

	askConsole(t, hub, "/console/logout", url.Values{}, "Cookie", operator)
	assert.Equal(t, http.StatusUnauthorized, get("/console/").status, "a copy of the cookie ends with it")
}

func TestConsoleLeversReachARunningTurn(t *testing.T) {
	t.Parallel()
	asked := make(chan struct{}, 1)
	hub := hubtest.Start(t, func(ctx context.Context, _ *scripted.Request) scripted.Reply {
		store.Poke(asked)
		<-ctx.Done()
		return scripted.Reply{}
	})
	cookie := consoleCookie(t, hub, hubtest.Token)
	pull := func(lever, name string) string {
		return askConsole(t, hub, "/console/levers", url.Values{"lever": {lever}, "conversation": {name}}, "Cookie", cookie).header.Get("Location")
	}
	id := hub.Post("ops", "hang")
	hubtest.Eventually(t, "the model request", func() bool { return len(asked) > 0 })

	assert.Equal(t, "/console/c/ops?done=pending", pull("rotate", "ops"), "a rotation waits for the turn, and the page does not")
	assert.Equal(t, "/console/c/ops?done=interrupt", pull("interrupt", "ops"))
	assert.Equal(t, store.Failed, hub.Ending(id).Status)
	hub.Until("ops", func(c api.Conversation) bool { return len(c.Archives) == 1 })
	assert.Equal(t, "/console/c/ops?done=stop", pull("stop", "ops"))
	assert.Equal(t, "/console/?done=pause", pull("pause", ""))
	assert.Equal(t, "/console/c/ops?done=overruled", pull("resume", "ops"))
}

func TestConsoleSaysThatTheDatabaseIsDown(t *testing.T) {
	t.Parallel()
	hub := hubtest.New(t, scripted.Echo)
	database := hub.RelayPostgres()
	hub.Serve()
	database.Cut()
	cookie := consoleCookie(t, hub, hubtest.Token)
	fleet := askConsole(t, hub, "/console/", nil, "Cookie", cookie)
	assert.Equal(t, http.StatusOK, fleet.status)
	assert.Contains(t, fleet.body, "PostgreSQL does not answer")
	assert.NotContains(t, fleet.body, "nothing waits", "what is not known is not shown as 0")
	refused := askConsole(t, hub, "/console/c/ops/messages", url.Values{"text": {"my draft"}}, "Cookie", cookie)
	assert.Equal(t, http.StatusServiceUnavailable, refused.status)
	assert.Contains(t, refused.body, "my draft")
	database.Heal()
}
