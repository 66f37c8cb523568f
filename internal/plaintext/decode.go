package plaintext

import (
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode reads text as editors and Windows save it. A byte order mark is dropped, and UTF-16 that has one becomes UTF-8.
// Anything else passes unchanged, valid or not.
func Decode(saved io.Reader) io.Reader {
	return transform.NewReader(saved, unicode.BOMOverride(transform.Nop))
}
