package claude

import (
	"bytes"
	"iter"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// maxDepth bounds the nesting of the values that a skimmer passes over.
const maxDepth = 10_000

// skimmer finds values in a line of JSON without decoding them. Most of a transcript is images and tool output,
// which it crosses at the speed of a byte search. It checks a line's structure, but not what is inside a string.
type skimmer struct {
	rest []byte
	// broken means that the line is not JSON. Nothing is left to read then.
	broken bool
}

// newSkimmer ignores a byte order mark, and the zeros that a crash can leave before the next line.
func newSkimmer(line []byte) skimmer {
	return skimmer{rest: bytes.TrimLeft(bytes.TrimPrefix(line, []byte("\ufeff")), "\x00")}
}

func (s *skimmer) fail() { s.rest, s.broken = nil, true }

// peek returns the next byte that is not white space, or 0.
func (s *skimmer) peek() byte {
	for ; len(s.rest) > 0; s.rest = s.rest[1:] {
		if b := s.rest[0]; b > ' ' || b != ' ' && b != '\n' && b != '\r' && b != '\t' {
			return b
		}
	}
	return 0
}

func (s *skimmer) take(b byte) bool {
	if s.peek() != b {
		return false
	}
	s.rest = s.rest[1:]
	return true
}

// atEnd reports whether all of the line has been read, and was sound.
func (s *skimmer) atEnd() bool {
	return s.peek() == 0 && len(s.rest) == 0 && !s.broken
}

// members yields an object's names, each with the skimmer at its value. A value that the loop does not read is
// skipped, and so is anything that is not an object.
func (s *skimmer) members() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for more := s.open('{', '}'); more; more = s.advance('}') {
			name := s.name()
			unread := len(s.rest)
			if s.broken || !yield(name) {
				return
			}
			if len(s.rest) == unread {
				s.skip(0)
			}
		}
	}
}

// open enters an object or an array, and reports whether it holds anything. It skips any other value.
func (s *skimmer) open(opening, closing byte) bool {
	if !s.take(opening) {
		s.skip(0)
		return false
	}
	return !s.take(closing)
}

// advance moves past a comma and reports true, or past the closing bracket.
func (s *skimmer) advance(closing byte) bool {
	if s.take(',') {
		return true
	}
	if !s.take(closing) {
		s.fail()
	}
	return false
}

func (s *skimmer) name() []byte {
	name := s.quoted()
	if !s.take(':') {
		s.fail()
	}
	s.peek()
	return name.word()
}

func (s *skimmer) quoted() rawValue {
	end := -1
	if s.peek() == '"' {
		end = closingQuote(s.rest[1:])
	}
	if end < 0 {
		s.fail()
		return nil
	}
	value := s.rest[:end+2]
	s.rest = s.rest[end+2:]
	return value
}

// value returns the next value, whatever it is.
func (s *skimmer) value() rawValue {
	s.peek()
	from := s.rest
	s.skip(0)
	return from[:len(from)-len(s.rest)]
}

func (s *skimmer) skip(depth int) {
	if depth > maxDepth {
		s.fail()
	}
	switch s.peek() {
	case '"':
		s.quoted()
	case '{':
		for more := s.open('{', '}'); more; more = s.advance('}') {
			s.name()
			s.skip(depth + 1)
		}
	case '[':
		for more := s.open('[', ']'); more; more = s.advance(']') {
			s.skip(depth + 1)
		}
	default:
		n := 0
		for n < len(s.rest) && inLiteral(s.rest[n]) {
			n++
		}
		if s.rest = s.rest[n:]; n == 0 {
			s.fail()
		}
	}
}

func inLiteral(b byte) bool {
	return 'a' <= b && b <= 'z' || '0' <= b && b <= '9' || b == '-' || b == '+' || b == '.' || b == 'E'
}

// closingQuote returns the index of the first quote in content that is not escaped, or -1.
func closingQuote(content []byte) int {
	for from := 0; ; from++ {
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

// rawValue is a JSON value as it stands in its line, or nil if it was absent.
type rawValue []byte

func (v rawValue) isTrue() bool   { return string(v) == "true" }
func (v rawValue) isString() bool { return len(v) >= 2 && v[0] == '"' }

// word returns the content of a string that needs no escapes, such as a type or an id.
func (v rawValue) word() []byte {
	if !v.isString() {
		return nil
	}
	return v[1 : len(v)-1]
}

func (v rawValue) is(word string) bool { return string(v.word()) == word }

// text decodes a string, and is empty for any other value. It reports false if the string is corrupt.
func (v rawValue) text() (string, bool) {
	if !v.isString() {
		return "", true
	}
	// Unquoting alone is twice as fast, but does not tell a lone surrogate from corruption.
	var scratch [2048]byte
	if text, err := jsontext.AppendUnquote(scratch[:0], v); err == nil {
		return string(text), true
	}
	var text string
	err := json.Unmarshal(v, &text, wireOptions)
	return text, err == nil
}
