package search

import (
	"errors"
	"fmt"
	"strings"

	"hubkeeper/internal/plaintext"
)

const (
	maxQueryBytes = 1000
	maxQueryWords = 64
)

// Query is what a text must hold: every one of its phrases.
type Query struct{ phrases []phrase }

// phrase is lexemes at neighbouring positions.
type phrase []string

var curlyQuotes = strings.NewReplacer("“", `"`, "”", `"`)

// Parse reads what a person typed. Double quotes make a phrase, as do words with no space between them, such as a path's.
// Nothing else has a meaning. The error is meant for that person.
func Parse(text string) (Query, error) {
	if len(text) > maxQueryBytes {
		return Query{}, fmt.Errorf("the query is over the limit of %d bytes", maxQueryBytes)
	}
	var q Query
	count := 0
	for i, stretch := range strings.Split(curlyQuotes.Replace(plaintext.Line(text)), `"`) {
		terms := []string{stretch}
		if quoted := i%2 == 1; !quoted {
			terms = strings.Fields(stretch)
		}
		for _, term := range terms {
			if p := parsePhrase(term); len(p) > 0 {
				q.phrases, count = append(q.phrases, p), count+len(p)
			}
		}
	}
	switch {
	case count == 0:
		return Query{}, errors.New("the query has nothing to look for: give it a word or a number")
	case count > maxQueryWords:
		return Query{}, fmt.Errorf("the query is over the limit of %d words", maxQueryWords)
	}
	return q, nil
}

func parsePhrase(term string) phrase {
	var p phrase
	covered, redundant := 0, false
	for w := range words(term) {
		f := w.widest()
		p, redundant, covered = append(p, f.lexeme), f.end == covered, f.end
	}
	// A pair of characters includes its second, and a lone lexeme needs no check of positions.
	if redundant {
		return p[:len(p)-1]
	}
	return p
}

func (q Query) tsquery() string {
	var all []string
	for _, p := range q.phrases {
		var lexemes []string
		for _, lexeme := range p {
			lexemes = append(lexemes, quote(lexeme))
		}
		all = append(all, strings.Join(lexemes, " <-> "))
	}
	return strings.Join(all, " & ")
}
