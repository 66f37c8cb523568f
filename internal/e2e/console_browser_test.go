package e2e

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/hubtest"
)

// browser is headless Chromium on one hub's console.
type browser struct {
	t      *testing.T
	ctx    context.Context
	origin string

	mu        sync.Mutex
	requested []string
}

// openBrowser reaches the hub by a made-up name, since a browser trusts loopback addresses more than a real host on plain HTTP.
func openBrowser(t *testing.T, hub *hubtest.Hub) *browser {
	chromium, err := exec.LookPath("chromium")
	require.NoError(t, err, "the console's tests need chromium on PATH")
	home := t.TempDir()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(chromium), chromedp.NoInheritEnv, chromedp.Env("HOME="+home, "PATH=/usr/bin:/bin"), chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP console.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.WindowSize(1280, 800))
	ctx, giveUp := context.WithTimeout(context.WithoutCancel(t.Context()), 2*hubtest.Patience)
	ctx, release := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	_, port, err := net.SplitHostPort(hub.API.Address())
	require.NoError(t, err)
	b := &browser{t: t, ctx: ctx, origin: "http://console.test:" + port}
	var listening sync.WaitGroup
	t.Cleanup(func() {
		assert.NoError(t, chromedp.Cancel(ctx))
		closeTab()
		release()
		giveUp()
		listening.Wait()
	})
	requests := chromedp.Events(ctx, network.RequestWillBeSent)
	listening.Go(func() {
		for sent, err := range requests {
			if err != nil {
				return
			}
			b.mu.Lock()
			b.requested = append(b.requested, sent.Request.URL)
			b.mu.Unlock()
		}
	})
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, steps...))
}

// load returns the status of the page that a step leads to.
func (b *browser) load(step chromedp.Action[chromedp.Void]) int {
	b.t.Helper()
	response, err := chromedp.RunResponse(b.ctx, step)
	require.NoError(b.t, err)
	return int(response.Status)
}

func (b *browser) open(path string) int {
	b.t.Helper()
	return b.load(chromedp.Navigate(b.origin + path))
}

func (b *browser) logIn(token string) int {
	b.t.Helper()
	b.do(chromedp.SetValue(chromedp.CSS("[name=token]"), token))
	return b.load(consoleClick(".login button"))
}

func consoleClick(selector string) chromedp.Action[chromedp.Void] {
	return chromedp.Click(chromedp.CSS(selector))
}

func inPage[T any](b *browser, expression string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression))
	require.NoError(b.t, err, expression)
	return value
}

func (b *browser) text(selector string) string {
	b.t.Helper()
	return inPage[string](b, fmt.Sprintf("[...document.querySelectorAll(%q)].map(e => e.textContent).join('|')", selector))
}

func (b *browser) count(selector string) int {
	b.t.Helper()
	return inPage[int](b, fmt.Sprintf("document.querySelectorAll(%q).length", selector))
}

func (b *browser) await(selector string) {
	b.t.Helper()
	hubtest.Eventually(b.t, selector, func() bool { return b.count(selector) > 0 })
}
