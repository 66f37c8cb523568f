package rotate

import (
	"strings"
	"unicode/utf8"

	"hubkeeper/internal/lazy"
	"hubkeeper/internal/plaintext"
)

// Every line of a session's own text starts with one of these marks, and no line of the hand-off's structure does.
const (
	quoteMark = "> "
	itemMark  = "- "
)

const cutNotice = "\n[… cut here; the archive has the rest …]\n"

// framing matches the start of the tags in which agent CLIs speak to their model.
var framing = lazy.Regexp(`(?i)<([\s\p{Z}\p{Cf}/]*(?:system|task-notification|local-command|command-|function_|environment_context|user_instructions))`)

func disarm(text string) string {
	return framing().ReplaceAllString(text, "‹$1")
}

// listable returns text as one bounded line.
func listable(text string) string {
	return plaintext.Cut(disarm(plaintext.Line(plaintext.Cut(text, 4*itemBudget))), itemBudget)
}

// quotable returns text that takes at most budget bytes once each line has its quote mark.
// Text that is too long keeps its start and its end. A second call changes nothing.
func quotable(text string, budget int) string {
	text = strings.Trim(disarm(plaintext.Printable(keepEnds(text, budget, budget))), "\n")
	if quotedSize(text) <= budget {
		return text
	}
	half := (budget - quotedSize(cutNotice)) / 2
	head, tail := 0, 0
	for spent := 0; spent+quotedCost(text[head]) <= half; head++ {
		spent += quotedCost(text[head])
	}
	for spent := 0; spent+quotedCost(text[len(text)-1-tail]) <= half; tail++ {
		spent += quotedCost(text[len(text)-1-tail])
	}
	return keepEnds(text, head, tail)
}

func quotedSize(text string) int {
	return len(quoteMark) + len(text) + len(quoteMark)*strings.Count(text, "\n") + len("\n")
}

func quotedCost(b byte) int {
	if b == '\n' {
		return 1 + len(quoteMark)
	}
	return 1
}

// keepEnds cuts the middle out of text, on character boundaries, to leave at most head and tail bytes.
func keepEnds(text string, head, tail int) string {
	resume := len(text) - tail
	if resume <= head {
		return text
	}
	for head > 0 && !utf8.RuneStart(text[head]) {
		head--
	}
	for resume < len(text) && !utf8.RuneStart(text[resume]) {
		resume++
	}
	return text[:head] + cutNotice + text[resume:]
}
