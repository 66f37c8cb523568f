// Package plaintext makes text from people and agents safe to cut and to show.
package plaintext

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"hubkeeper/internal/octet"
)

const ellipsis = "…"

// Cut returns at most maxBytes of s, ending on a character boundary. The ellipsis that marks a cut counts too.
func Cut(s string, maxBytes int) string {
	if len(s) <= maxBytes {
		return s
	}
	end := maxBytes - len(ellipsis)
	if end < 0 {
		return ""
	}
	for end > 0 && !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end] + ellipsis
}

// Line returns s as Printable does, on one line: each run of white space becomes a space, and the ends are trimmed.
func Line(s string) string {
	var line strings.Builder
	line.Grow(len(s))
	for field := range strings.FieldsSeq(Printable(s)) {
		if line.Len() > 0 {
			line.WriteByte(' ')
		}
		line.WriteString(field)
	}
	return line.String()
}

// Printable returns valid UTF-8 that is safe for a terminal. It keeps tabs, turns every kind of line break into
// a newline, and drops the other control characters and those that reorder text.
func Printable(s string) string {
	clean := printablePrefix(s)
	if clean == len(s) {
		return s
	}
	return s[:clean] + strings.Map(printable, strings.ReplaceAll(s[clean:], "\r\n", "\n"))
}

// printablePrefix measures the start of s that needs no change, which is nearly always all of it.
func printablePrefix(s string) int {
	for i := 0; i < len(s); i++ {
		for i+octet.Size < len(s) {
			if found := octet.Load(s[i:]).Unprintable(); found != 0 {
				i += found.First()
				break
			}
			i += octet.Size
		}
		if ' ' <= s[i] && s[i] <= '~' || s[i] == '\n' {
			continue
		}
		r, size := utf8.DecodeRuneInString(s[i:])
		if r == utf8.RuneError || printable(r) != r {
			return i
		}
		i += size - 1
	}
	return len(s)
}

func printable(r rune) rune {
	switch {
	case r == '\t':
		return r
	case '\n' <= r && r <= '\r', r == '\u0085', r == '\u2028', r == '\u2029':
		return '\n'
	case unicode.IsControl(r), '\u202a' <= r && r <= '\u202e', '\u2066' <= r && r <= '\u2069':
		return -1
	}
	return r
}
