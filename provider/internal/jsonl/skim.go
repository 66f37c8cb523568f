package jsonl

import (
	"bytes"
	"iter"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Lenient reads and writes what agents produce, which is not always valid UTF-8. That and lone surrogates become U+FFFD.
var Lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// maxDepth bounds the nesting of the values that a skimmer passes over.
const maxDepth = 10_000

// Skimmer finds values in a line of JSON without decoding them. Most of a transcript is images and tool output,
// which it crosses at the speed of a byte search. It checks a line's structure, but not what is inside a string.
type Skimmer struct {
	rest []byte
	// broken means that the line is not JSON. Nothing is left to read then.
	broken bool
}

// Skim ignores a byte order mark, and the zeros that a crash can leave before the next line.
func Skim(line []byte) Skimmer {
	return Skimmer{rest: bytes.TrimLeft(bytes.TrimPrefix(line, []byte("\ufeff")), "\x00")}
}

// Fail gives the line up as corrupt.
func (s *Skimmer) Fail() { s.rest, s.broken = nil, true }

// Peek returns the next byte that is not white space, or 0.
func (s *Skimmer) Peek() byte {
	for ; len(s.rest) > 0; s.rest = s.rest[1:] {
		if b := s.rest[0]; b > ' ' || b != ' ' && b != '\n' && b != '\r' && b != '\t' {
			return b
		}
	}
	return 0
}

func (s *Skimmer) take(b byte) bool {
	if s.Peek() != b {
		return false
	}
	s.rest = s.rest[1:]
	return true
}

// AtEnd reports whether all of the line has been read, and was sound.
func (s *Skimmer) AtEnd() bool {
	return s.Peek() == 0 && len(s.rest) == 0 && !s.broken
}

// Members yields an object's names, each with the skimmer at its value. A value that the loop does not read is
// skipped, and so is anything that is not an object.
func (s *Skimmer) Members() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for more := s.Open('{', '}'); more; more = s.Advance('}') {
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

// Open enters an object or an array, and reports whether it holds anything. It skips any other value.
func (s *Skimmer) Open(opening, closing byte) bool {
	if !s.take(opening) {
		s.skip(0)
		return false
	}
	return !s.take(closing)
}

// Advance moves past a comma and reports true, or past the closing bracket.
func (s *Skimmer) Advance(closing byte) bool {
	if s.take(',') {
		return true
	}
	if !s.take(closing) {
		s.Fail()
	}
	return false
}

func (s *Skimmer) name() []byte {
	name := s.quoted()
	if !s.take(':') {
		s.Fail()
	}
	s.Peek()
	return name.Word()
}

func (s *Skimmer) quoted() Value {
	end := -1
	if s.Peek() == '"' {
		end = closingQuote(s.rest[1:])
	}
	if end < 0 {
		s.Fail()
		return nil
	}
	value := s.rest[:end+2]
	s.rest = s.rest[end+2:]
	return value
}

// Value returns the next value, whatever it is.
func (s *Skimmer) Value() Value {
	s.Peek()
	from := s.rest
	s.skip(0)
	return from[:len(from)-len(s.rest)]
}

func (s *Skimmer) skip(depth int) {
	if depth > maxDepth {
		s.Fail()
	}
	switch s.Peek() {
	case '"':
		s.quoted()
	case '{':
		for more := s.Open('{', '}'); more; more = s.Advance('}') {
			s.name()
			s.skip(depth + 1)
		}
	case '[':
		for more := s.Open('[', ']'); more; more = s.Advance(']') {
			s.skip(depth + 1)
		}
	default:
		n := 0
		for n < len(s.rest) && inLiteral(s.rest[n]) {
			n++
		}
		if s.rest = s.rest[n:]; n == 0 {
			s.Fail()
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

// Value is a JSON value as it stands in its line, or nil if it was absent.
type Value []byte

// IsTrue reports whether v is the literal true.
func (v Value) IsTrue() bool { return string(v) == "true" }

// IsString reports whether v is a string.
func (v Value) IsString() bool { return len(v) >= 2 && v[0] == '"' }

// Word returns the content of a string that needs no escapes, such as a type or an id.
func (v Value) Word() []byte {
	if !v.IsString() {
		return nil
	}
	return v[1 : len(v)-1]
}

// Is reports whether v is that word.
func (v Value) Is(word string) bool { return string(v.Word()) == word }

// Text decodes a string, and is empty for any other value. It reports false if the string is corrupt.
func (v Value) Text() (string, bool) {
	if !v.IsString() {
		return "", true
	}
	// Unquoting alone is twice as fast, but does not tell a lone surrogate from corruption.
	var scratch [2048]byte
	if text, err := jsontext.AppendUnquote(scratch[:0], v); err == nil {
		return string(text), true
	}
	var text string
	err := json.Unmarshal(v, &text, Lenient)
	return text, err == nil
}

// Time is zero unless v is an RFC 3339 time.
func (v Value) Time() time.Time {
	var at time.Time
	if at.UnmarshalText(v.Word()) != nil {
		return time.Time{}
	}
	return at
}

// Skim starts at v.
func (v Value) Skim() Skimmer { return Skimmer{rest: v} }

// IsBlank reports whether a line holds nothing, and so is not corrupt.
func IsBlank(line []byte) bool {
	s := Skim(line)
	return s.AtEnd()
}

// Member returns the value under a name, or nil if v is no object that has one.
func (v Value) Member(name string) Value {
	s := v.Skim()
	for member := range s.Members() {
		if string(member) == name {
			return s.Value()
		}
	}
	return nil
}

// Elements yields an array's values, and nothing of any other value.
func (v Value) Elements() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		s := v.Skim()
		for more := s.Peek() == '[' && s.Open('[', ']'); more && yield(s.Value()); {
			more = s.Advance(']')
		}
	}
}

// IsNull reports whether v is null, or was absent.
func (v Value) IsNull() bool { return v == nil || string(v) == "null" }
