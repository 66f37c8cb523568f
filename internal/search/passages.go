package search

import (
	"iter"
	"strconv"
)

const (
	// passageBytes keeps a tsvector well under its 1 MB and 16,383 positions.
	passageBytes = 16 << 10
	// maxRepeats is how many positions a tsvector keeps for one lexeme. It drops the rest in silence.
	maxRepeats = 255
	// overlap is how many words a passage repeats of the one before, so that no phrase falls between two.
	overlap = maxQueryWords
)

// passages cuts a text into pieces that a tsvector holds without loss, and gives each with that tsvector's literal.
func passages(text string) iter.Seq2[string, string] {
	return func(yield func(text, lexemes string) bool) {
		var held []word
		repeats, start, full := map[string]int{}, 0, false
		hold := func(w word) {
			held = append(held, w)
			for _, f := range w {
				repeats[f.lexeme]++
				full = full || repeats[f.lexeme] >= maxRepeats
			}
			// Holding twice the overlap makes headway certain, and is too few words to pass either limit.
			full = (full || w.widest().end-start >= passageBytes) && len(held) >= 2*overlap
		}
		for w := range words(text) {
			if full {
				if !yield(text[start:held[len(held)-1].widest().end], tsvector(held)) {
					return
				}
				carried := held[len(held)-overlap:]
				held, start, full = held[:0], carried[0].widest().start, false
				clear(repeats)
				for _, w := range carried {
					hold(w)
				}
			}
			hold(w)
		}
		if len(held) > 0 {
			yield(text[start:], tsvector(held))
		}
	}
}

func tsvector(held []word) string {
	const usualBytesPerWord = 20
	literal := make([]byte, 0, usualBytesPerWord*len(held))
	for i, w := range held {
		for _, f := range w {
			literal = append(appendQuoted(literal, f.lexeme), ':')
			literal = append(strconv.AppendInt(literal, int64(i+1), 10), ' ')
			if i == 0 || !held[i-1].precedes(w) || f.start != w.widest().start {
				continue
			}
			for _, before := range held[i-1] {
				if before.end == held[i-1].widest().end {
					literal = append(appendJoint(append(literal, '\''), before, f), "' "...)
				}
			}
		}
	}
	return string(literal)
}
