package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/api"
	"hubkeeper/internal/client"
	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/store"
)

const consoleReadToken = "console-read-only-token"

func TestConsoleInABrowser(t *testing.T) {
	t.Parallel()
	hub := eitherCLI.start(t, scripted.Echo, "HUBKEEPER_READ_TOKEN="+consoleReadToken)
	hub.Reply("ops", strings.Repeat("A long first message.\n", 40))
	b := openBrowser(t, hub)

	require.Equal(t, http.StatusUnauthorized, b.open("/console/c/ops"))
	require.Equal(t, http.StatusUnauthorized, b.logIn("wrong"))
	assert.Contains(t, b.text(".problem"), "not this hub's token")
	require.Equal(t, http.StatusOK, b.logIn(hubtest.Token))
	assert.Contains(t, b.text("h1"), "ops", "log-in leads to the page that was asked for")
	assert.Empty(t, inPage[string](b, "document.cookie"))

	// The steps share a browser and a conversation, so they are not subtests that could run alone.
	liveMessagesDisturbNothing(t, b, hub)
	sendingAndLeversWork(t, b, hub)
	hostileTextStaysText(t, b, hub)
	formsWorkWithoutScript(t, b, hub)

	require.Equal(t, http.StatusUnauthorized, b.load(consoleClick("#logout button")))
	require.Equal(t, http.StatusOK, b.logIn(consoleReadToken))
	for _, path := range []string{"/console/", "/console/c/ops"} {
		require.Equal(t, http.StatusOK, b.open(path))
		assert.Contains(t, b.text("#logout"), "read-only")
		assert.Zero(t, b.count("main form[method=post], textarea"), path)
	}
}

func liveMessagesDisturbNothing(t *testing.T, b *browser, hub *hubtest.Hub) {
	const firstMessageTop = "Math.round(document.getElementById('m1').getBoundingClientRect().top)"
	b.do(chromedp.SendKeys(chromedp.CSS("#send textarea"), "half typed"))
	inPage[chromedp.Void](b, "document.getElementById('scroller').scrollTop = -300; getSelection().selectAllChildren(document.querySelector('#m1 .reply'))")
	top, selection := inPage[int](b, firstMessageTop), inPage[string](b, "getSelection().toString()")
	require.Contains(t, selection, "You said")

	hub.Reply("ops", "from elsewhere")
	b.await("#m2 .reply")
	assert.Equal(t, "You said: from elsewhere", b.text("#m2 .reply"))
	assert.InDelta(t, top, inPage[int](b, firstMessageTop), 1)
	assert.Equal(t, selection, inPage[string](b, "getSelection().toString()"))
	assert.Equal(t, "half typed", inPage[string](b, "document.querySelector('#send textarea').value"))
}

func sendingAndLeversWork(t *testing.T, b *browser, hub *hubtest.Hub) {
	inPage[chromedp.Void](b, "for (const _ of [1, 2]) document.getElementById('send').requestSubmit()")
	b.await("#m3 .reply")
	assert.Equal(t, "You said: half typed", b.text("#m3 .reply"))
	assert.Empty(t, inPage[string](b, "document.querySelector('#send textarea').value"))
	assert.Equal(t, 3, b.count("[data-entry]"))

	b.do(consoleClick("#pause button"))
	b.await("h1 .paused")
	assert.Equal(t, store.Paused, hub.Show("ops").State)
	assert.Contains(t, b.text("#why"), "An operator has paused it.")
	assert.Contains(t, b.text(".recent"), "by console from 127.0.0.1")

	id := hub.Post("ops", "never mind")
	b.await("#m4.queued")
	inPage[chromedp.Void](b, "void (window.confirm = () => true)")
	b.do(consoleClick("#m4 [id^=cancel] button"))
	b.await("#m4.failed")
	assert.Contains(t, hub.Ending(id).Error, "cancelled")
	b.do(consoleClick("#resume button"))
	b.await("#pause")
	b.do(consoleClick("#m4 button"))
	b.await("#m5 .reply")
	assert.Equal(t, "You said: never mind", b.text("#m5 .reply"))
}

func hostileTextStaysText(t *testing.T, b *browser, hub *hubtest.Hub) {
	var fetched atomic.Int64
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { fetched.Add(1) }))
	defer elsewhere.Close()
	const script = `<script>window.ran=1</script>`
	markup := fmt.Sprintf(`"><img src=%s onerror=window.ran=1> zeppelin %s`, elsewhere.URL, script)
	hub.Reply("ops", fmt.Sprintf("%s ![picture](%s/image) %s", markup, elsewhere.URL, strings.Repeat("wide", 100)))
	hub.Reply("ops", fmt.Sprintf("[bad](javascript:window.ran=1) [good](%s/link)", elsewhere.URL))
	other := client.At(hub.API.Address(), hubtest.Token)
	defer other.Close()
	other.Actor = script
	_, err := other.Rename(t.Context(), "ops", api.NameChange{Title: &markup, Tag: &markup})
	require.NoError(t, err)
	_, err = other.Rotate(t.Context(), "ops")
	require.NoError(t, err)
	hubtest.Eventually(t, "the index", func() bool {
		results, err := hub.API.Search(t.Context(), url.Values{"q": {"zeppelin"}})
		return err == nil && !results.Behind
	})

	b.do(chromedp.EmulateViewport(360, 740))
	for path, shows := range map[string]string{
		"/console/": "#all-ops", "/console/c/ops": ".plot .rotated", "/console/events": ".badge.rotation", "/console/archives": "a.name",
		"/console/c/ops/archives/1":                                 "article a[href$='/link']",
		"/console/search?speaker=agent&q=zeppelin":                  "mark",
		"/console/search?q=zeppelin&tag=" + url.QueryEscape(markup): "mark",
	} {
		require.Equal(t, http.StatusOK, b.open(path), path)
		assert.Positive(t, b.count(shows), path)
		assert.Contains(t, b.text("main"), script, path)
		assert.Zero(t, b.count("main :is(script, img, iframe, [onerror], [href^=javascript])"), path)
		assert.False(t, inPage[bool](b, "'ran' in window"), path)
		assert.Zero(t, inPage[int](b, "document.documentElement.scrollWidth - document.documentElement.clientWidth"), "%s scrolls sideways", path)
	}
	b.open("/console/search?q=zeppelin")
	assert.Equal(t, "zeppelin|zeppelin", b.text("mark"))
	assert.Zero(t, fetched.Load())
	b.mu.Lock()
	defer b.mu.Unlock()
	require.NotEmpty(t, b.requested)
	for _, address := range b.requested {
		// The browser draws a date field's icon from a data: address.
		assert.True(t, strings.HasPrefix(address, b.origin+"/") || strings.HasPrefix(address, "data:"), address)
	}
}

func formsWorkWithoutScript(t *testing.T, b *browser, hub *hubtest.Hub) {
	_, err := chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
	require.NoError(t, err)
	b.open("/")
	require.Equal(t, http.StatusOK, b.load(consoleClick("#pause button")))
	assert.Equal(t, store.Paused, hub.Show("ops").State)
	b.open("/console/c/ops")
	b.do(chromedp.SendKeys(chromedp.CSS("#send textarea"), "plain"))
	require.Equal(t, http.StatusOK, b.load(consoleClick("#send button")))
	assert.Equal(t, "plain", b.text(".queued .text"))
}
