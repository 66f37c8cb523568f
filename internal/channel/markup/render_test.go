package markup

import (
	"encoding/xml"
	"errors"
	"html"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func tags() Style {
	tag := func(name string) func(string) string {
		return func(inner string) string { return "<" + name + ">" + inner + "</" + name + ">" }
	}
	return Style{
		Escape: html.EscapeString, Bold: tag("b"), Italic: tag("i"), Strike: tag("s"), Quote: tag("q"),
		Code: func(code string) string { return tag("code")(html.EscapeString(code)) },
		CodeBlock: func(code, language string) string {
			return `<pre l="` + language + `">` + html.EscapeString(code) + "</pre>"
		},
		Link: func(label, url string) string {
			return `<a h="` + strings.ReplaceAll(url, "&", "&amp;") + `">` + label + "</a>"
		},
	}
}

func TestRender(t *testing.T) {
	t.Parallel()
	for markdown, want := range map[string]string{
		"**b** *i* ~~s~~ `<c>` ~/a ~/b snake_case_name": "<b>b</b> <i>i</i> <s>s</s> <code>&lt;c&gt;</code> ~/a ~/b snake_case_name",
		"# A **b**\nc\nd\n\n---":                        "<b>A b</b>\n\nc\nd\n\n———",
		"<b>x</b> <!channel> \\* &amp; \\&amp;":         "&lt;b&gt;x&lt;/b&gt; &lt;!channel&gt; * &amp; &amp;amp;",
		"- a\n  - b\n- c\n\n3. d\n3. e":                 "• a\n    • b\n• c\n\n3. d\n4. e",
		"> a\n> > b":                                    "<q>a\n\nb</q>",
		"```c++\na < b\n```":                            `<pre l="c++">a &lt; b</pre>`,
		"```\"><b>\nx\n```":                             "&#34;&gt;&lt;b&gt;\n<pre l=\"\">x</pre>",
		"[`a`](<https://x.y/a b|\"?c&d>)":               `<a h="https://x.y/a%20b%7C%22?c&amp;d">a</a>`,
		"![](http://x.y) <mailto:a@x.y> <a@x.y>":        `<a h="http://x.y">http://x.y</a> <a h="mailto:a@x.y">mailto:a@x.y</a> &lt;a@x.y&gt;`,
		"[a](tg://user?id=1) [b](javascript:c) [d](e)":  "a (tg://user?id=1) b (javascript:c) d (e)",
		"[a]: https://x.y":                              "[a]: https://x.y",
		"t\n| a | b |\n|---|--:|\n| long | c\\|d |\nu":  "t\n\n<pre l=\"\">a    | b\n----------\nlong | c¦d</pre>\n\nu",
	} {
		assert.Equal(t, want, Render(markdown, tags()), markdown)
	}
}

func TestRenderIsWellFormedAndLosesNothing(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		markdown := anyMarkdown().Draw(t, "markdown")
		rendered := Render(markdown, tags())
		var open []string
		for decoder := xml.NewDecoder(strings.NewReader(rendered)); ; {
			token, err := decoder.Token()
			if errors.Is(err, io.EOF) {
				break
			}
			require.NoError(t, err, rendered)
			switch token := token.(type) {
			case xml.StartElement:
				require.NotContains(t, open, token.Name.Local, rendered)
				open = append(open, token.Name.Local)
				if token.Name.Local == "a" {
					require.True(t, strings.HasPrefix(token.Attr[0].Value, "https://a.b/"), rendered)
				}
			case xml.EndElement:
				open = open[:len(open)-1]
			}
		}
		// A link's title is not shown, and its target is encoded.
		unlinked := strings.ReplaceAll(markdown, "](", "]")
		require.Equal(t, cyrillic(unlinked), cyrillic(Render(unlinked, tags())))
	})
}

func TestMarksPastTheirRationStayTextForOneParagraph(t *testing.T) {
	t.Parallel()
	const link, linked = "[a](http://x.y) ", `<a h="http://x.y">a</a> `
	for _, c := range []struct{ before, rendered, marked, want string }{
		{strings.Repeat("*a* ", 256), strings.Repeat("<i>a</i> ", 256), "*b*", "<i>b</i>"},
		{strings.Repeat("[1] "+link, 40) + strings.Repeat("[a](b c ", 16), strings.Repeat("[1] "+linked, 40) + strings.Repeat("[a](b c ", 16), link + "b", linked + "b"},
	} {
		assert.Equal(t, c.rendered+c.marked+"\n\n"+c.want, Render(c.before+c.marked+"\n\n"+c.marked, tags()))
	}
}

var fuzzSeeds = []string{
	"# Ж **Я** *Ж* ~~Я~~ `Ж` <https://a.b/> [Я](https://a.b/?c&d) ![Ж](tg://x) &lt; \\*",
	"- Ж\n  1. Я\n     ```go\n     ЖЖЖЖЯЯЯЯ ЖЖЖЖЯЯЯЯ ЖЖЖЖЯЯЯЯ\n     ```\n> Ж\n> ~~~\n> Я\n```\n\n\tЖ\r\n",
	"| Ж | Я |\n|---|--:|\n| 😀\u200d😀 | e\u0301\\| |\n\n    ЖЖЖЖЯЯЯЯ ЖЖЖЖЯЯЯЯ ЖЖЖЖЯЯЯЯ\n---\n",
}

func FuzzRender(f *testing.F) {
	for _, seed := range fuzzSeeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, markdown string) {
		// A link's title is not shown, and its target is encoded. A reference may add a letter.
		unlinked := strings.NewReplacer("(", "", "<", "", "&", "").Replace(strings.ToValidUTF8(markdown, "?"))
		require.Equal(t, cyrillic(unlinked), cyrillic(Render(unlinked, tags())))
		rendered := Render(markdown, tags())
		require.Equal(t, strings.Count(rendered, "<"), 2*strings.Count(rendered, "</"), rendered)
	})
}
