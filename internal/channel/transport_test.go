package channel

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyARequestThatLeftHasAnUnknownOutcome(t *testing.T) {
	drop := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	dropping, untrusted, gone := httptest.NewServer(drop), httptest.NewTLSServer(drop), httptest.NewServer(drop)
	defer dropping.Close()
	defer untrusted.Close()
	gone.Close()
	for url, class := range map[string]FailureClass{dropping.URL: OutcomeUnknown, untrusted.URL: Transient, gone.URL: Transient} {
		_, err := http.Post(url+"/token", "", nil) //nolint:bodyclose // No answer comes.
		require.Error(t, err)
		failure := TransportFailure(err)
		assert.Equal(t, class, failure.Class, failure.Detail)
		assert.NotContains(t, failure.Detail, "token")
	}
}
