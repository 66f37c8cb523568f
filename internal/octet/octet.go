// Package octet tests eight bytes at once, for the loops that cross all of a transcript's text.
package octet

import "math/bits"

// Size is how many bytes a Group has.
const Size = 8

const (
	ones  = 0x0101010101010101
	highs = 0x8080808080808080
)

// Group is eight bytes, the first lowest.
type Group uint64

// Matches is 0 if no byte of a Group matched. Several may be joined with |. Only the first match is exact.
type Matches uint64

// Load takes the start of text, which must have Size bytes.
func Load[T string | []byte](text T) Group {
	text = text[:Size]
	return Group(text[0]) | Group(text[1])<<8 | Group(text[2])<<16 | Group(text[3])<<24 |
		Group(text[4])<<32 | Group(text[5])<<40 | Group(text[6])<<48 | Group(text[7])<<56
}

// Equal matches the bytes that are b.
func (g Group) Equal(b byte) Matches {
	differences := g ^ ones*Group(b)
	return Matches((differences - ones) &^ differences & highs)
}

// Unprintable matches the bytes that are outside ' ' to '~'.
func (g Group) Unprintable() Matches { return Matches(((g - ones*' ') | (g + ones) | g) & highs) }

// First is the index of the first match.
func (m Matches) First() int { return bits.TrailingZeros64(uint64(m)) / Size }
