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
	line []byte
	// at is where reading goes on. An index is cheaper to move than a slice, whose pointer the collector watches.
	at int
	// broken means that the line is not JSON. Nothing is left to read then.
	broken bool
}

// Skim ignores a byte order mark, and the zeros that a crash can leave before the next line.
func Skim(line []byte) Skimmer {
	return Skimmer{line: bytes.TrimLeft(bytes.TrimPrefix(line, []byte("\ufeff")), "\x00")}
}

// Fail gives the line up as corrupt.
func (s *Skimmer) Fail() { s.at, s.broken = len(s.line), true }

// Peek returns the next byte that is not white space, or 0.
func (s *Skimmer) Peek() byte {
	for ; s.at < len(s.line); s.at++ {
		if b := s.line[s.at]; b > ' ' || b != ' ' && b != '\n' && b != '\r' && b != '\t' {
			return b
		}
	}
	return 0
}

func (s *Skimmer) take(b byte) bool {
	if s.Peek() != b {
		return false
	}
	s.at++
	return true
}

// AtEnd reports whether all of the line has been read, and was sound.
func (s *Skimmer) AtEnd() bool {
	return s.Peek() == 0 && s.at == len(s.line) && !s.broken
}

// Members yields an object's names, each with the skimmer at its value. A value that the loop does not read is
// skipped, and so is anything that is not an object.
func (s *Skimmer) Members() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for more := s.Open('{', '}'); more; more = s.Advance('}') {
			name := s.name()
			unread := s.at
			if s.broken || !yield(name) {
				return
			}
			if s.at == unread {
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
		end = closingQuote(s.line[s.at+1:])
	}
	if end < 0 {
		s.Fail()
		return nil
	}
	from := s.at
	s.at += end + 2
	return s.line[from:s.at]
}

// Value returns the next value, whatever it is.
func (s *Skimmer) Value() Value {
	s.Peek()
	from := s.at
	s.skip(0)
	return s.line[from:s.at]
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
		from := s.at
		for s.at < len(s.line) && inLiteral(s.line[s.at]) {
			s.at++
		}
		if s.at == from {
			s.Fail()
		}
	}
}

func inLiteral(b byte) bool {
	return 'a' <= b && b <= 'z' || '0' <= b && b <= '9' || b == '-' || b == '+' || b == '.' || b == 'E'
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
	if text, plain := unescapePlain(v.Word()); plain {
		return text, true
	}
	// Unquoting alone is twice as fast, but does not tell a lone surrogate from corruption.
	if text, err := jsontext.AppendUnquote(make([]byte, 0, len(v)), v); err == nil {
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
func (v Value) Skim() Skimmer { return Skimmer{line: v} }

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
