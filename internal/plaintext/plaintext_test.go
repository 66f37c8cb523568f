package plaintext

import (
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestCutHoldsItsLimitOnACharacterBoundary(t *testing.T) {
	assert.Equal(t, "a…", Cut("a😀😀", 7))
	assert.Equal(t, "a😀", Cut("a😀", 5))
	rapid.Check(t, func(t *rapid.T) {
		limit := rapid.IntRange(0, 20).Draw(t, "limit")
		cut := Cut(rapid.String().Draw(t, "text"), limit)
		require.LessOrEqual(t, len(cut), limit)
		require.True(t, utf8.ValidString(cut))
	})
}

func TestControlCodesAreDroppedAndTextIsKept(t *testing.T) {
	const text = " a\x1b[2J\u009b\u202e\x00\r\n\t語\r\xff\u2028"
	assert.Equal(t, " a[2J\n\t語\n\ufffd\n", Printable(text))
	assert.Equal(t, "a[2J 語 \ufffd", Line(text))
}
