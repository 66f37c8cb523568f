package telegram

import (
	"html"
	"strings"
	"unicode/utf16"

	"github.com/go-telegram/bot/models"

	"hubkeeper/internal/channel/markup"
	"hubkeeper/internal/lazy"
)

// The limits of one message.
const (
	// maxLength is of the text that is shown, without its tags. We count UTF-16 units, which is never fewer than characters.
	maxLength = 4096
	// maxHTMLBytes is of the text that is sent.
	maxHTMLBytes = 32 << 10
	// Entities past maxEntities are dropped without a word.
	maxEntities = 100
	// maxLinkBytes keeps the entities under about 9,500 bytes together, past which a message is refused.
	maxLinkBytes = 6000
)

// Split holds each part to every limit of a message.
func (*Adapter) Split(markdown string) []string {
	return markup.Split(strings.ToValidUTF8(markdown, "\uFFFD"), fits)
}

func fits(part string) bool {
	if length(part) > maxLength || len(mentions(part)) > maxEntities {
		return false
	}
	text := render(part)
	return text.length <= maxLength && text.entities <= maxEntities && text.linkBytes <= maxLinkBytes && len(text.html) <= maxHTMLBytes
}

func length(text string) (units int) {
	for _, r := range text {
		units += utf16.RuneLen(r)
	}
	return units
}

// formatted is a text in Telegram's HTML, with what counts against the limits.
type formatted struct {
	html                        string
	length, entities, linkBytes int
}

func render(markdown string) (text formatted) {
	tag := func(name string) func(string) string {
		return func(inner string) string { return "<" + name + ">" + inner + "</" + name + ">" }
	}
	code := func(raw string) string { return tag("code")(html.EscapeString(raw)) }
	text.html = markup.Render(markdown, markup.Style{
		Bold: tag("b"), Italic: tag("i"), Strike: tag("s"), Quote: tag("blockquote"), Code: code,
		Escape: func(raw string) string {
			var escaped strings.Builder
			done := 0
			for _, at := range mentions(raw) {
				escaped.WriteString(html.EscapeString(raw[done:at[0]]) + code(raw[at[0]:at[1]]))
				done = at[1]
			}
			return escaped.String() + html.EscapeString(raw[done:])
		},
		CodeBlock: func(raw, language string) string {
			if language == "" {
				return tag("pre")(html.EscapeString(raw))
			}
			return `<pre><code class="language-` + language + `">` + html.EscapeString(raw) + "</code></pre>"
		},
		Link: func(label, url string) string {
			text.linkBytes += len(url)
			// A link can hold no code, and is no mention either.
			label = strings.ReplaceAll(strings.ReplaceAll(label, "<code>", ""), "</code>", "")
			return `<a href="` + html.EscapeString(url) + `">` + label + "</a>"
		},
	})
	shown := visible(text.html)
	if strings.TrimSpace(shown) == "" { // Such as a lone "#". Telegram refuses an empty message.
		text.html, shown = html.EscapeString(markdown), markdown
	}
	text.length, text.entities = length(shown), strings.Count(text.html, "</")
	return text
}

// visible undoes render's tags and escapes.
func visible(rendered string) string {
	var shown strings.Builder
	for rendered != "" {
		text, rest, _ := strings.Cut(rendered, "<")
		shown.WriteString(text)
		_, rendered, _ = strings.Cut(rest, ">")
	}
	return html.UnescapeString(shown.String())
}

// mentionPattern finds a link, which may hold an @, or else an @ that begins a word. One at the very end counts, since a name
// may follow in another style.
var mentionPattern = lazy.Regexp(`\bhttps?://(?:[a-z0-9]+(?:-+[a-z0-9]+)*\.)+[a-z]{2,}/[\w./@%=&?#~+-]*|\B@(?:\w(?:[\w/.-]*\w)?|$)`)

// mentions returns the byte ranges that Telegram could take for a mention. They are sent as code, in which it looks for none.
func mentions(text string) (ranges [][]int) {
	if !strings.Contains(text, "@") {
		return nil
	}
	for _, at := range mentionPattern().FindAllStringIndex(text, -1) {
		if text[at[0]] == '@' {
			ranges = append(ranges, at)
		}
	}
	return ranges
}

func mentionsAsCode(plain string) (entities []models.MessageEntity) {
	for _, at := range mentions(plain) {
		entities = append(entities, models.MessageEntity{Type: models.MessageEntityTypeCode, Offset: length(plain[:at[0]]), Length: at[1] - at[0]})
	}
	return entities
}
