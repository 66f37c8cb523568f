package wire

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"
)

func TestDetailIsOneBoundedLine(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		detail := OneLine(strings.Repeat(rapid.String().Draw(t, "text")+"\n\x1b\x00\u202e", rapid.IntRange(1, 300).Draw(t, "times")))
		assert.LessOrEqual(t, len(detail), MaxDetail)
		assert.True(t, utf8.ValidString(detail))
		assert.False(t, strings.ContainsAny(detail, "\n\r\x1b\x00\u202e"))
	})
}
