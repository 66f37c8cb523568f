package search

import (
	"slices"
	"unicode/utf8"
)

// A snippet's length, and how much of it comes before the first match, in characters.
const (
	snippetLength = 200
	snippetLead   = 60
)

// Range is part of a snippet, counted in Unicode code points. End is exclusive.
type Range struct {
	Start int `json:"start"`
	End   int `json:"end"`
}

// Snippet returns the stretch of a hit's text around its first match, and the matches in it: in order, and apart.
func (q Query) Snippet(text string) (string, []Range) {
	matches, characters := q.matches(text), []rune(text)
	start := 0
	if len(matches) > 0 {
		start = max(0, min(matches[0].Start-snippetLead, len(characters)-snippetLength))
	}
	end := min(start+snippetLength, len(characters))
	snippet, shift := string(characters[start:end]), start
	if start > 0 {
		snippet, shift = "…"+snippet, start-1
	}
	if end < len(characters) {
		snippet += "…"
	}
	var shown []Range
	for _, m := range matches {
		if m.Start < end {
			shown = append(shown, Range{m.Start - shift, min(m.End, end) - shift})
		}
	}
	return snippet, shown
}

func (q Query) matches(text string) []Range {
	all := slices.Collect(words(text))
	var found []form
	for i := range all {
		for _, p := range q.phrases {
			if match, ok := p.opens(all[i:]); ok {
				found = append(found, match)
			}
		}
	}
	slices.SortFunc(found, func(a, b form) int { return a.start - b.start })
	var ranges []Range
	passed, characters := 0, 0
	advance := func(offset int) int {
		if offset > passed {
			passed, characters = offset, characters+utf8.RuneCountInString(text[passed:offset])
		}
		return characters
	}
	for _, match := range found {
		if len(ranges) == 0 || match.start > passed {
			ranges = append(ranges, Range{Start: advance(match.start)})
		}
		ranges[len(ranges)-1].End = advance(match.end)
	}
	return ranges
}

// opens reports whether text begins with the phrase, and which bytes that takes.
func (p phrase) opens(text []word) (match form, ok bool) {
	if len(text) < len(p) {
		return match, false
	}
	for i, lexeme := range p {
		at := slices.IndexFunc(text[i], func(f form) bool { return f.lexeme == lexeme })
		if at < 0 {
			return match, false
		}
		if i == 0 {
			match = text[0][at]
		}
		match.end = text[i][at].end
	}
	return match, true
}
