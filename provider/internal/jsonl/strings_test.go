package jsonl

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestStringsReadAsTheLibraryReadsThem(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		"a", "plain words ", "#", "é", "😀", "\ufffd", "\x7f", "\xff", "\x01", `\"`, `\\`, `\n`, `\/`, `\b`, `\u00e9`, `\ud83d`, `\x`,
	})
	rapid.Check(t, func(t *rapid.T) {
		for _, content := range rapid.SliceOfN(rapid.SliceOfN(pieces, 0, 20), 20, 20).Draw(t, "strings") {
			quoted := `"` + strings.Join(content, "") + `"`
			s := Skim([]byte(quoted + `,"next":"value"`))
			value := s.Value()
			require.Equal(t, quoted, string(value))
			var want string
			err := json.Unmarshal(value, &want, Lenient)
			got, sound := value.Text()
			require.Equal(t, err == nil, sound)
			require.Equal(t, want, got)
		}
	})
}
