package search

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"hubkeeper/internal/plaintext"
)

const (
	maxQueryBytes = 1000
	maxQueryWords = 64
)

// Query is what a text must hold: every one of its phrases.
type Query struct {
	phrases []phrase
	joints  []string
}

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
			count += q.add(slices.Collect(words(term)))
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

// add makes words a phrase, and returns its length.
func (q *Query) add(term []word) int {
	var p phrase
	for i, w := range term {
		if i > 0 && term[i-1].precedes(w) {
			q.joints = append(q.joints, joint(term[i-1].widest(), w.widest()))
		} else if i > 0 && i == len(term)-1 {
			break // The pair of characters before it includes it.
		}
		p = append(p, w.widest().lexeme)
	}
	if len(p) > 0 {
		q.phrases = append(q.phrases, p)
	}
	return len(p)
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
	for _, lexeme := range q.joints {
		all = append(all, quote(lexeme))
	}
	return strings.Join(all, " & ")
}
