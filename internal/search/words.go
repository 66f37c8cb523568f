package search

import (
	"crypto/sha256"
	"encoding/hex"
	"hash/crc32"
	"iter"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

const (
	// A word over maxWordBytes is data, and is found only whole.
	maxWordBytes = 128
	// maxRun is how many neighbouring parts of an identifier are found as one word.
	maxRun = 5
)

// form is one lexeme under which a word is found, and the bytes of the text that it stands for.
type form struct {
	lexeme     string
	start, end int
}

// word takes one position in a text. It is a run of letters and digits, or one character of a script without spaces.
// The forms of the first are the runs of its camelCase parts; those of the second are itself, and itself with the next.
type word []form

// widest is the form that a query asks for.
func (w word) widest() form { return w[len(w)-1] }

// words reads texts and queries alike.
func words(text string) iter.Seq[word] {
	return func(yield func(word) bool) {
		for start := 0; start < len(text); {
			r, size := utf8.DecodeRuneInString(text[start:])
			var w word
			switch {
			case isUnspaced(r):
				end := characterEnd(text, start)
				w = word{newForm(text, start, end)}
				if next, _ := utf8.DecodeRuneInString(text[end:]); isUnspaced(next) {
					w = append(w, newForm(text, start, characterEnd(text, end)))
				}
				start = end
			case isSpaced(r):
				w = identifier(text, start, runEnd(text, start, func(r rune) bool { return isSpaced(r) || isMark(r) }))
				start = w.widest().end
			default:
				start += size
				continue
			}
			if !yield(w) {
				return
			}
		}
	}
}

func isUnspaced(r rune) bool {
	return r >= 0x0e00 && (r == 'ー' || r == 'ｰ' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai))
}

func isSpaced(r rune) bool { return (unicode.IsLetter(r) || unicode.IsDigit(r)) && !isUnspaced(r) }

// isMark includes the voicing marks of half-width kana, which Unicode counts as letters.
func isMark(r rune) bool {
	return r >= utf8.RuneSelf && (unicode.IsMark(r) || r == 'ﾞ' || r == 'ﾟ')
}

func characterEnd(text string, start int) int { return runEnd(text, start, isMark) }

// runEnd passes the character at start, and all that continue it.
func runEnd(text string, start int, continues func(rune) bool) int {
	for i, r := range text[start:] {
		if i > 0 && !continues(r) {
			return start + i
		}
	}
	return len(text)
}

func identifier(text string, start, end int) word {
	if end-start > maxWordBytes {
		return word{newForm(text, start, end)}
	}
	cuts := append(make([]int, 0, 8), start)
	var before rune
	for i, r := range text[start:end] {
		if i > 0 && unicode.IsUpper(r) {
			next, _ := utf8.DecodeRuneInString(text[start+i+utf8.RuneLen(r) : end])
			if !unicode.IsUpper(before) || unicode.IsLower(next) {
				cuts = append(cuts, start+i)
			}
		}
		before = r
	}
	cuts = append(cuts, end)
	var w word
	for run := 1; run <= maxRun && run < len(cuts)-1; run++ {
		for first := range len(cuts) - run {
			w = append(w, newForm(text, cuts[first], cuts[first+run]))
		}
	}
	return append(w, newForm(text, start, end))
}

func newForm(text string, start, end int) form {
	lexeme := text[start:end]
	if utf8.RuneCountInString(lexeme) == len(lexeme) {
		lexeme = strings.ToLower(lexeme)
	} else {
		lexeme = norm.NFKC.String(cases.Fold().String(norm.NFKC.String(lexeme)))
	}
	if len(lexeme) > maxWordBytes {
		sum := sha256.Sum256([]byte(lexeme))
		lexeme = "#" + hex.EncodeToString(sum[:16])
	}
	return form{lexeme, start, end}
}

// joint is a lexeme for two others that stand side by side. With it the inverted index, which knows no positions,
// rules out most texts that have a phrase's words but not the phrase. It is a short hash, so that the index has few keys.
func joint(left, right form) string { return string(appendJoint(nil, left, right)) }

// appendJoint lays the pair out in the room after to, which spares an allocation for every word.
func appendJoint(to []byte, left, right form) []byte {
	pair := append(append(append(to, left.lexeme...), ' '), right.lexeme...)
	hash := crc32.ChecksumIEEE(pair[len(to):]) & 0x3fff
	return strconv.AppendUint(append(pair[:len(to)], '+'), uint64(hash), 36)
}

// precedes is false for characters that have a form in common, which does a joint's work.
func (w word) precedes(next word) bool { return w.widest().end <= next.widest().start }

// quote writes a lexeme for a tsvector's or a tsquery's literal.
func quote(lexeme string) string { return string(appendQuoted(nil, lexeme)) }

func appendQuoted(to []byte, lexeme string) []byte {
	to = append(to, '\'')
	for i := range len(lexeme) {
		if lexeme[i] == '\'' || lexeme[i] == '\\' {
			to = append(to, lexeme[i])
		}
		to = append(to, lexeme[i])
	}
	return append(to, '\'')
}
