package search

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func FuzzQuery(f *testing.F) {
	for _, text := range []string{`deploy "disk is full`, "“a b” src/main.go parseHTTP2Frame", `it's \ & | ! <-> :*`, "東京タワー é\u0301 \xff\x00"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		q, err := Parse(text)
		if err != nil {
			return
		}
		// Only quoted lexemes, none empty, joined by our own two operators.
		query := q.tsquery()
		require.Regexp(t, `^'([^'\\]|''|\\.)+'( (&|<->) '([^'\\]|''|\\.)+')*$`, query)
		require.True(t, utf8.ValidString(query) && !strings.Contains(query, "\x00"), "PostgreSQL would refuse %q", query)
	})
}
