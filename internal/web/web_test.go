package web

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/api"
)

func TestACookieHoldsNoTokenAndDiesWithIt(t *testing.T) {
	s := newSessions("hub", []string{"secret", ""})
	login, w := httptest.NewRequest(http.MethodPost, "/", nil), httptest.NewRecorder()
	login.Header.Set("X-Forwarded-Proto", "https")
	s.begin(w, login, "secret")
	cookie, err := http.ParseSetCookie(w.Header().Get("Set-Cookie"))
	require.NoError(t, err)
	assert.True(t, cookie.HttpOnly && cookie.Secure && cookie.SameSite == http.SameSiteLaxMode)
	assert.NotContains(t, cookie.Value, "secret")

	tokenOf := func(s *sessions, value string) string {
		r := httptest.NewRequest(http.MethodGet, "/", nil)
		r.AddCookie(&http.Cookie{Name: s.cookieName, Value: value})
		return s.token(r)
	}
	assert.Equal(t, "secret", tokenOf(newSessions("hub", []string{"other", "secret"}), cookie.Value), "it outlives a restart")
	assert.Empty(t, tokenOf(newSessions("hub", []string{"changed"}), cookie.Value))
	assert.Empty(t, tokenOf(newSessions("another hub", []string{"secret"}), cookie.Value))
	assert.Empty(t, tokenOf(s, "9"+cookie.Value), "its expiry is signed")
	assert.Empty(t, tokenOf(s, s.sign("secret", strconv.FormatInt(time.Now().Unix()-1, 10), "nonce")))
}

func TestLogInLeadsOnlyToTheConsole(t *testing.T) {
	for _, target := range []string{"", "//example.com", "https://example.com/console/", `/console/../\example.com`, "/console/..//example.com", "/console/%2e%2e/v1", "/console/\n"} {
		assert.Equal(t, home, ownPage(target), target)
	}
	assert.Equal(t, "/console/search?q=a+b", ownPage("/console/search?q=a+b"))
}

func TestMarkdownLoadsAndRunsNothing(t *testing.T) {
	for source, want := range map[string]string{
		"<script>x</script>":             "&lt;script&gt;x&lt;/script&gt;",
		"![a](http://example.com/a.png)": "[image: a]",
		"[a](JavaScript:x)":              "a (JavaScript:x)",
		"[a](&#106;avascript:x)":         "a (&amp;#106;avascript:x)",
		"[a](//example.com)":             "a (//example.com)",
		"<javascript:x>":                 "&lt;javascript:x&gt;",
		`[*a*](http://example.com/"x)`:   `<a href="http://example.com/&quot;x" title="http://example.com/&quot;x" rel="noreferrer nofollow"><em>a</em></a>`,
	} {
		var rendered bytes.Buffer
		require.NoError(t, newMarkdown().Convert([]byte(source), &rendered))
		assert.Equal(t, "<p>"+want+"</p>\n", rendered.String())
	}
}

func TestASummarysPagesAreBoundedAndLoseNothing(t *testing.T) {
	for _, summary := range []string{strings.Repeat("\n**User**\n\n> one\n> two\n", 20_000), "> " + strings.Repeat("東京", 100_000)} {
		var joined []byte
		for number, pages := 1, 2; number <= pages; number++ {
			source, counted, err := cutPage(strings.NewReader(summary), number)
			require.NoError(t, err)
			assert.LessOrEqual(t, len(source), 3*summaryPage)
			assert.True(t, utf8.Valid(source))
			assert.False(t, bytes.HasPrefix(source, []byte("> two")), "a message is split")
			joined, pages = append(joined, source...), counted
		}
		assert.True(t, summary == string(joined))
	}
}

func TestThePlotIsToScale(t *testing.T) {
	c := api.Conversation{Archives: []api.Archive{{Generation: 1, Bytes: 2000}}}
	c.Session = api.Session{Generation: 2, Bytes: 500}
	p := drawPlot(c, 1000)
	require.Len(t, p.Bars, 2)
	assert.Equal(t, []float64{100, 25, 50}, []float64{p.Bars[0].Height, p.Bars[1].Height, plotBaseline - p.CapY})
	assert.EqualValues(t, 50, p.Percent)

	c.Archives = make([]api.Archive, 100)
	assert.Len(t, drawPlot(c, 1000).Bars, mostBars)
}
