package octet

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheFirstMatchIsExactForEveryPairOfNeighbours(t *testing.T) {
	for pair := range 1 << 16 {
		text := []byte("abcdefg\n")
		at := pair % (Size - 2)
		text[at], text[at+1] = byte(pair>>8), byte(pair)
		group := Load(text)
		require.Equal(t, bytes.IndexByte(text, '\n'), group.Equal('\n').First())
		require.Equal(t, slices.IndexFunc(text, func(b byte) bool { return b < ' ' || b > '~' }), group.Unprintable().First())
	}
	require.Zero(t, Load(" !abc}~~").Unprintable()|Load("abcdefgh").Equal('i'))
}
