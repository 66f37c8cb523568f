package jsonl

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"hubkeeper/internal/octet"
)

// shortString is more than a name or an id takes. Up to there, a call of bytes.IndexByte costs more than it saves.
const shortString = 48

// closingQuote returns the index of the first quote in content that is not escaped, or -1.
func closingQuote(content []byte) int {
	from := 0
	for ; from < shortString && from+octet.Size <= len(content); from += octet.Size {
		if quotes := octet.Load(content[from:]).Equal('"'); quotes != 0 {
			if from += quotes.First(); from == 0 || content[from-1] != '\\' {
				return from
			}
			break
		}
	}
	for ; ; from++ {
		i := bytes.IndexByte(content[from:], '"')
		if i < 0 {
			return -1
		}
		if from += i; !endsInEscape(content[:from]) {
			return from
		}
	}
}

func endsInEscape(content []byte) bool {
	odd := false
	for i := len(content) - 1; i >= 0 && content[i] == '\\'; i-- {
		odd = !odd
	}
	return odd
}

var shortEscapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'n': '\n', 'r': '\r', 't': '\t'}

// unescapePlain decodes the content of nearly any string several times as fast as the library, which goes a byte at a time.
// It reports false for the rest: a rare escape, a raw control code, or invalid UTF-8.
func unescapePlain(content []byte) (string, bool) {
	var text strings.Builder
	text.Grow(len(content))
	copied := 0
	for i := 0; i < len(content); {
		if i+octet.Size <= len(content) {
			next := octet.Load(content[i:])
			special := next.Unprintable() | next.Equal('\\')
			if special == 0 {
				i += octet.Size
				continue
			}
			i += special.First()
		}
		switch b := content[i]; {
		case b == '\\' && i+1 < len(content) && shortEscapes[content[i+1]] != 0:
			text.Write(content[copied:i])
			text.WriteByte(shortEscapes[content[i+1]])
			i, copied = i+2, i+2
		case b == '\\' || b < ' ':
			return "", false
		default:
			r, size := utf8.DecodeRune(content[i:])
			if r == utf8.RuneError {
				return "", false
			}
			i += size
		}
	}
	text.Write(content[copied:])
	return text.String(), true
}
