package client_test

import (
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/client"
)

func TestAnAnswerThatIsAbortedInProcessEndsInAnError(t *testing.T) {
	routes := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.RemoteAddr+" "+r.Header.Get("Authorization"))
		panic(http.ErrAbortHandler)
	})
	body, err := client.Within(routes, "token", "192.0.2.1:5").Markdown(t.Context(), "ops", 1)
	require.NoError(t, err)
	defer body.Close()
	text, err := io.ReadAll(body)
	assert.Equal(t, "192.0.2.1:5 Bearer token", string(text))
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
}
