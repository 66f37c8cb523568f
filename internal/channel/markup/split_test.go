package markup

import (
	"fmt"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func upTo(limit int) func(string) bool { return func(part string) bool { return len(part) <= limit } }

func TestSplitCutsAtTheBestBoundary(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, markdown string
		limit          int
		want           []string
	}{
		{"blank", " \n\t", 9, nil},
		{"short", " as it is\n", 20, []string{" as it is\n"}},
		{"paragraph", "one two three\n\nfour\nfive six", 22, []string{"one two three", "four\nfive six"}},
		{"line", "one two three\nfour five six", 22, []string{"one two three", "four five six"}},
		{"word", "one two three four", 15, []string{"one two three", "four"}},
		{"long word", "a bcdefghijk", 10, []string{"a", "bcdefghijk"}},
		{"character", "ééééé", 5, []string{"éé", "éé", "é"}},
		{"accent", "abcde\u0301f", 6, []string{"abcd", "e\u0301f"}},
		{"nothing fits", "é b", 0, []string{"é", "b"}},
		{"whole code", "intro\n```go\na\n\nb\n```\nend", 17, []string{"intro", "```go\na\n\nb\n```", "end"}},
		{"long code", "see\n```go\none()\n  two()\n```\nend", 18, []string{"see", "```go\none()\n```", "```go\n  two()\n```", "end"}},
		{"unclosed code", "~~~sh\none two\nthree four", 20, []string{"```sh\none two\n```", "```sh\nthree four\n```"}},
		{"fence in code", "````\n```\nabcdefghijk\n````", 20, []string{"````\n```\n````", "```\nabcdefghijk\n```"}},
		{"quoted code", "> ```c\n> one();\n> two();\n> ```", 16, []string{"```c\none();\n```", "```c\ntwo();\n```"}},
		{"indented code", "some words\n\n    a *b*\n    c", 18, []string{"some words", "    a *b*\n    c"}},
		{"code in a list", "- a\n  - bbbbbbbbbb\n    ```\n    x\n    ```\n- c", 24, []string{"- a\n  - bbbbbbbbbb", "```\nx\n```\n- c"}},
	} {
		assert.Equal(t, c.want, Split(c.markdown, upTo(c.limit)), c.name)
	}
}

// anyMarkdown is mostly syntax, in any order.
func anyMarkdown() *rapid.Generator[string] {
	pieces := rapid.SampledFrom([]string{
		"\n", "\n", "\n\n", "\r\n", " ", " ", "    ", "\t", "```", "\n```\n", "\n```go\n", "~~~", "`", "> ", "- ", "1. ", "# ", "---", "|", "\n|Ж|Я|\n",
		"*", "**", "_", "~~", "[", "]", "](", ")", "![", "](https://a.b/?c&d)", "](tg://x)", "<", ">", "<b>", "&", "&lt;", `\`, `"`, "😀", "Ж", "ЯЖЯ", "ЖЖЖЖЯЯЯЯЖЖЖЖЯЯЯЯ",
	})
	return rapid.Map(rapid.SliceOfN(pieces, 20, 150), func(pieces []string) string { return strings.Join(pieces, "") })
}

// cyrillic is the part of anyMarkdown that is never syntax.
func cyrillic(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Cyrillic, r) {
			return r
		}
		return -1
	}, text)
}

func TestSplitFitsAndLosesNothing(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		markdown, limit := anyMarkdown().Draw(t, "markdown"), rapid.IntRange(40, 200).Draw(t, "limit")
		fits := func(part string) bool { return len(part) <= limit && len(Render(part, tags())) <= 2*limit }
		parts := Split(markdown, fits)
		require.Equal(t, parts, Split(markdown, fits))
		for _, part := range parts {
			require.True(t, fits(part) && utf8.ValidString(part) && strings.TrimSpace(part) != "", "%q", part)
		}
		// The opening line of a block is repeated, so there may be more.
		rest := cyrillic(strings.Join(parts, ""))
		for _, letter := range cyrillic(markdown) {
			var found bool
			_, rest, found = strings.Cut(rest, string(letter))
			require.True(t, found, "%q", parts)
		}
	})
}

func TestSplitKeepsProseAndCodeApart(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		var markdown, prose, code string
		var short []string
		for range rapid.IntRange(1, 6).Draw(t, "blocks") {
			words := rapid.StringMatching(`[a-z]{1,70}([ \n][a-z]{1,9}){0,20}`).Draw(t, "words")
			lines := rapid.StringMatching(`[A-Z]{1,9}(\n\n? {0,6}[A-Z*#>]{1,70}){0,6}`).Draw(t, "lines")
			block := "```go\n" + lines + "\n```"
			markdown, prose, code = markdown+words+"\n"+block+"\n", prose+words, code+lines
			if len(block) <= 60 {
				short = append(short, lines)
			}
		}
		var gotProse string
		var gotCode []string
		style := tags()
		style.Escape = func(text string) string { gotProse += text; return "" }
		style.CodeBlock = func(code, language string) string {
			require.Equal(t, "go", language)
			gotCode = append(gotCode, code)
			return ""
		}
		for _, part := range Split(markdown, upTo(60)) {
			Render(part, style)
		}
		require.Equal(t, strings.Join(strings.Fields(prose), ""), strings.Join(strings.Fields(gotProse), ""))
		require.Equal(t, strings.Join(strings.Fields(code), ""), strings.Join(strings.Fields(strings.Join(gotCode, "")), ""))
		require.Subset(t, gotCode, short)
	})
}

func TestPureSplitLooksAtEachByteABoundedNumberOfTimes(t *testing.T) {
	t.Parallel()
	for _, unit := range []string{"x", "word ", "line\n", "> ", "- ", "`", "😀", "\u0301", "\x80", "```\na\n```\n", "```go\nx", "    x\n", "a" + strings.Repeat(" ", 9000)} {
		t.Run(fmt.Sprintf("%.12q", unit), func(t *testing.T) {
			markdown, seen := strings.Repeat(unit, 1<<20/len(unit)), 0
			parts := Split(markdown, func(part string) bool { seen += len(part); return len(part) <= 4096 })
			assert.Less(t, seen, 40*len(markdown))
			assert.Less(t, len(parts), 600)
		})
	}
}

func TestSplitBacksOutOfUndoneMarkupInFewSteps(t *testing.T) {
	t.Parallel()
	// The second part reaches as far as the first. Its last space is inside the code, and a cut there leaves too many italics.
	markdown, seen := strings.Repeat("x", 4051)+"\n\n`"+strings.Repeat("*a* ", 900)+"`"+strings.Repeat("x", 1000), 0
	Split(markdown, func(part string) bool {
		seen += len(part)
		return len(part) <= 4096 && strings.Count(Render(part, tags()), "<i>") <= 100
	})
	assert.Less(t, seen, 40*len(markdown))
}

func FuzzSplit(f *testing.F) {
	for _, seed := range fuzzSeeds {
		f.Add(seed, uint8(0))
	}
	f.Fuzz(func(t *testing.T, markdown string, room uint8) {
		limit := 40 + int(room)
		fits := func(part string) bool { return len(part) <= limit && len(Render(part, tags())) <= 2*limit }
		parts := Split(markdown, fits)
		for _, part := range parts {
			require.True(t, fits(part) && (utf8.ValidString(part) || !utf8.ValidString(markdown)), "%q", part)
		}
		rest := cyrillic(strings.Join(parts, "\n"))
		for _, letter := range cyrillic(markdown) {
			var found bool
			_, rest, found = strings.Cut(rest, string(letter))
			require.True(t, found, "%q", parts)
		}
	})
}
