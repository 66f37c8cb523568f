package slack

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestMrkdwn(t *testing.T) {
	for markdown, want := range map[string]string{
		"# Title\n\n**bold** *it* ~~gone~~ `a<b`": "*Title*\n\n*bold* _it_ ~gone~ `a&lt;b`",
		"**two\nlines**":                             "*two*\n*lines*",
		"- a\n- b":                                   "• a\n• b",
		"```go\nif a < b && c {}\n```":               "```\nif a &lt; b &amp;&amp; c {}\n```",
		"````\n```\n````":                            "```\n`\u200b`\u200b`\u200b\n```",
		"``a`b``":                                    "a`b",
		"> said\n> ```\n> code\n> ```\n> more":       "> said\n> \n> ```\ncode\n```\n> \n> more",
		"[a\nb](https://example.com/?a=1&b=2)":       "<https://example.com/?a=1&amp;b=2|a b>",
		"<!channel> &lt;!here&gt; <@U1>":             "&lt;!channel&gt; &lt;!here&gt; &lt;@U1&gt;",
		`[x\> \<!here\>](https://example.com)`:       "<https://example.com|x&gt; &lt;!here&gt;>",
		"[all](!channel) [you](@U1) [x](!subteam^S)": "all (!channel) you (@U1) x (!subteam^S)",
	} {
		assert.Equal(t, want, mrkdwn(markdown), markdown)
	}
}

func awkwardText() *rapid.Generator[string] {
	pieces := rapid.SampledFrom([]string{
		"<", ">", "&", "|", "!", "@", "<!channel>", "<@U1>", "&lt;", "&#60;", "&amp;", `\`, "[", "](", ")", "https://example.com/",
		"mailto:", "`", "```", "*", "~~", "\n", "\n\n", "> ", " ", "word", "é", "| a | b |\n|-|-|\n",
	})
	return rapid.Map(rapid.SliceOfN(pieces, 1, 60), func(pieces []string) string { return strings.Join(pieces, "") })
}

func TestOnlyLinksOpenAnElement(t *testing.T) {
	link := regexp.MustCompile(`<(?i:https?|mailto):[^<>|\s]*\|[^<>\n]*>`)
	rapid.Check(t, func(t *rapid.T) {
		require.NotContains(t, link.ReplaceAllString(mrkdwn(awkwardText().Draw(t, "markdown")), ""), "<")
	})
}

func TestPlainTextUndoesEscaping(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := awkwardText().Draw(t, "text")
		require.Equal(t, text, plainText(escape(text), nil))
	})
}

func TestPartsFitOnceEscaped(t *testing.T) {
	parts := new(Adapter).Split("```\n" + strings.Repeat("a && b < c\n", 1000) + "```")
	lines := 0
	for _, part := range parts {
		assert.LessOrEqual(t, utf8.RuneCountInString(escape(part)), maxRunes)
		assert.LessOrEqual(t, utf8.RuneCountInString(mrkdwn(part)), maxRunes)
		assert.Regexp(t, "^```\n(a &amp;&amp; b &lt; c\n)+```$", mrkdwn(part))
		lines += strings.Count(part, "a && b < c")
	}
	assert.Equal(t, 1000, lines)
}

func TestPlainText(t *testing.T) {
	name := func(sign, id string) string { return map[string]string{"@U1": "a &amp; b", "#C1": "ops"}[sign+id] }
	for text, want := range map[string]string{
		"<@U1>, <@U2>, <@U3|old>":                                "@a &amp; b, @U2, @old",
		"<#C1> <#C1|> <#C2|dev>":                                 "#ops #ops #dev",
		"<!here> <!subteam^S1|@oncall> <!date^1^{date}|1 Jan>":   "@here @oncall 1 Jan",
		"<https://example.com/?a=1&amp;b=2>":                     "https://example.com/?a=1&b=2",
		"<http://main.py|main.py> <mailto:a@x.test|a@x.test>":    "main.py a@x.test",
		"<https://example.com/real|https://example.com/claimed>": "https://example.com/claimed (https://example.com/real)",
		"&amp;lt; <> <|x> < open":                                "&lt;  x < open",
	} {
		assert.Equal(t, want, plainText(text, name), text)
	}
}

func TestTheTokenGoesOnlyToSlack(t *testing.T) {
	adapter := Adapter{settings: Settings{API: &url.URL{Scheme: "https", Host: "slack.com"}}}
	for address, want := range map[string]bool{
		"https://files.slack.com/files-pri/a":  true,
		"https://slack.com/a":                  true,
		"http://files.slack.com/a":             false,
		"https://files.slack.com:8443/a":       false,
		"https://files.slack.com.example.com/": false,
		"https://files.slack.com@example.com/": false,
		"":                                     false,
		"://":                                  false,
	} {
		assert.Equal(t, want, adapter.mayGetToken(address), address)
	}
}

func TestNamesAreCachedAndBounded(t *testing.T) {
	var cache names
	fetches := 0
	missing := func() (string, error) { fetches++; return "", errors.New("missing_scope") }
	assert.Empty(t, cache.lookUp(t.Context(), "U0", missing))
	assert.Empty(t, cache.lookUp(t.Context(), "U0", missing))
	stopped, cancel := context.WithCancel(t.Context())
	assert.Empty(t, cache.lookUp(stopped, "U1", func() (string, error) { cancel(); return "", stopped.Err() }))
	assert.Empty(t, cache.lookUp(stopped, "U1", missing))
	assert.Equal(t, 1, fetches)
	assert.Equal(t, "one", cache.lookUp(t.Context(), "U1", func() (string, error) { return "one", nil }))
	for i := range 3 * maxNames {
		require.Equal(t, "name", cache.lookUp(t.Context(), fmt.Sprint(i), func() (string, error) { return "name", nil }))
	}
	assert.LessOrEqual(t, len(cache.byID), maxNames)
}

func TestTheBacklogSortsMergesAndIsBounded(t *testing.T) {
	b := backlog{chats: map[string][]*waiting{}, limit: maxBacklog}
	b.resume()
	from := receipt{socket: &socket{}}
	assert.True(t, b.add(event{Chat: "C", ID: "2"}, from))
	for range 2 * maxBacklog {
		require.False(t, b.add(event{Chat: "C", ID: "1"}, from))
	}
	held, _ := b.oldest("C")
	assert.Nil(t, held)
	assert.False(t, b.release("C", nil, ""))
	first, _ := b.oldest("C")
	assert.Equal(t, "1", first.event.ID)
	assert.Len(t, first.receipts, maxBacklog-1)
	assert.True(t, b.remove(first))
	second, _ := b.oldest("C")
	assert.False(t, b.remove(second))
	assert.Empty(t, b.resume())
	assert.Zero(t, b.envelopes)
}

func FuzzMrkdwn(f *testing.F) {
	f.Add("<!channel> &lt;@U1> [a\\>](https://example.com/?a|b) `<#C1>`\n> ```\n> <a>\n\n| <b> | **c\nd** |")
	link := regexp.MustCompile(`<(?i:https?|mailto):[^<>|\s]*\|[^<>\n]*>`)
	f.Fuzz(func(t *testing.T, text string) {
		require.NotContains(t, link.ReplaceAllString(mrkdwn(text), ""), "<")
		require.Equal(t, text, plainText(escape(text), nil))
	})
}

func FuzzTables(f *testing.F) {
	f.Add([]byte(`[{"type":"table","rows":[[null,{"value":1},{"elements":[{"type":"user","user_id":"U1"},{"text":"a\nb"}]}]]}]`))
	f.Fuzz(func(t *testing.T, blocks []byte) {
		for line := range strings.Lines(tables(blocks, func(string, string) string { return "" })) {
			require.Contains(t, "\n|[", line[:1], "a cell broke out of its row")
		}
	})
}
