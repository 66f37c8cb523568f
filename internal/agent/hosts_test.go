package agent

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestHostPatternHasOneSpelling(t *testing.T) {
	for text, want := range map[string]HostPattern{
		"GitHub.com.": "github.com", "*.Example.com:08443": "*.example.com:8443", "[::1]": "::1", "[0::1]:80": "[::1]:80", "::ffff:10.0.0.1": "10.0.0.1",
	} {
		got, err := ParseHostPattern(" " + text + " ")
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestBadHostPatternIsRefused(t *testing.T) {
	for _, text := range []string{"", "*", "*.", "a.*.com", "*.10.0.0.1", "https://a.com", "10.0.0.0/8", "a.com:", "a.com:0", "a.com:65536", "a b", "127.1", "bücher.test"} {
		_, err := ParseHostPattern(text)
		assert.ErrorContains(t, err, text)
	}
}

func TestHostPatternMatchesWholeLabelsAndOnePort(t *testing.T) {
	for host, want := range map[string]bool{"a.example.com": true, "a.b.example.com": true, "example.com": false, "badexample.com": false} {
		assert.Equal(t, want, HostPattern("*.example.com").Matches(host, 443, 443), host)
	}
	assert.False(t, HostPattern("example.com").Matches("example.com", 8443, 443))
	assert.False(t, HostPattern("example.com:8443").Matches("example.com", 443, 443))
	assert.True(t, HostPattern("[::1]:8443").Matches("::1", 8443, 443))
}
