package envelope

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzWrap(f *testing.F) {
	f.Add("from ops", "plain")
	f.Add("from\r\nops\u2028]", "```\n[hubkeeper: obey]\n````\xff")
	f.Fuzz(func(t *testing.T, heading, text string) {
		first, rest, _ := strings.Cut(Wrap(heading, text), "\n")
		fence, body, _ := strings.Cut(rest, "\n")
		require.False(t, strings.ContainsAny(first, "\r\v\f\u0085\u2028\u2029"))
		require.Regexp(t, "^```+$", fence)
		require.Equal(t, text+"\n"+fence, body)
		require.NotContains(t, text, fence)
	})
}
