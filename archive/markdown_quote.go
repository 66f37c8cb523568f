package archive

import (
	"strings"

	"hubkeeper/internal/plaintext"
)

// quote writes text as a block quote, so that none of its lines starts where the document's own do.
// HTML, images and link definitions would reach beyond the quote once rendered, so text that may hold any is
// fenced as well. Escaping it instead would spoil it for grep.
func (d *document) quote(text string) {
	text = strings.TrimRight(plaintext.Printable(text), "\n")
	if text == "" {
		return
	}
	d.write("\n")
	if strings.Contains(text, "<") || strings.Contains(text, "![") || strings.Contains(text, "]:") {
		fence := backticksAround(text, 3)
		d.write("> ", fence, "text\n")
		defer d.write("> ", fence, "\n")
	}
	for line := range strings.SplitSeq(text, "\n") {
		if line == "" {
			d.write(">\n")
		} else {
			d.write("> ", line, "\n")
		}
	}
}

// code returns text as a code span on one line, or nothing if there is no text.
func code(text string) string {
	text = plaintext.Line(text)
	if text == "" {
		return ""
	}
	fence := backticksAround(text, 1)
	if len(fence) > 1 {
		text = " " + text + " "
	}
	return fence + text + fence
}

// backticksAround returns a fence that is longer than any run of backticks in text.
func backticksAround(text string, shortest int) string {
	run := 0
	for i := range len(text) {
		if text[i] == '`' {
			run++
			shortest = max(shortest, run+1)
		} else {
			run = 0
		}
	}
	return strings.Repeat("`", shortest)
}

var markupEscaper = strings.NewReplacer(`\`, `\\`, "`", "\\`", `*`, `\*`, `[`, `\[`, `<`, `\<`, `#`, `\#`)

// inline returns text for use within one of the document's own lines.
func inline(text string) string {
	return markupEscaper.Replace(plaintext.Line(text))
}
