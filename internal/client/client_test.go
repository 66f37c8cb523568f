package client

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"hubkeeper/internal/api"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// serving answers the nth call with the nth step.
func serving(t *testing.T, steps ...http.HandlerFunc) *Client {
	var calls atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { steps[calls.Add(1)-1](w, r) }))
	t.Cleanup(server.Close)
	c := At(server.Listener.Addr().String(), "token")
	t.Cleanup(c.Close)
	return c
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func TestAskRepeatsALostPostUnderOneKeyAndTellsEachDelayOnce(t *testing.T) {
	keys := make(chan string, 2)
	const late = `{"id":"1","status":"running","notice":"late"}`
	c := serving(t,
		func(_ http.ResponseWriter, r *http.Request) {
			keys <- r.Header.Get("Idempotency-Key")
			panic(http.ErrAbortHandler)
		},
		func(w http.ResponseWriter, r *http.Request) {
			keys <- r.Header.Get("Idempotency-Key")
			answer(202, late)(w, r)
		},
		answer(200, late), answer(503, `{"error":"disk full"}`), answer(200, `{"id":"1","status":"answered","reply":"done"}`))
	var notices []string
	message, err := c.Ask(t.Context(), "ops", "hello", "", func(notice string) { notices = append(notices, notice) })
	require.NoError(t, err)
	assert.Equal(t, "done", message.Reply)
	first := <-keys
	assert.NotEmpty(t, first)
	assert.Equal(t, first, <-keys)
	assert.Equal(t, []string{"waiting for the daemon to come back", "late", "the daemon cannot serve this now; trying again: disk full"}, notices)
}

func TestAskDoesNotRetryWhatCanNeverBeSent(t *testing.T) {
	c := serving(t)
	noRetry := func(notice string) { require.FailNow(t, "it waits", notice) }
	_, err := c.Ask(t.Context(), "ops", "hello", "two\nlines", noRetry)
	assert.ErrorContains(t, err, "Idempotency-Key must be one line")
	_, err = c.Ask(t.Context(), "ops", strings.Repeat("\x00", api.MaxBodyBytes/2), "", noRetry)
	assert.ErrorIs(t, err, ErrTooLarge)
	_, err = At("127.0.0.1:65536", "token").Ask(t.Context(), "ops", "hello", "", noRetry)
	assert.ErrorIs(t, err, ErrNoDaemon)
}

func TestAnotherProgramOnThePortIsNamed(t *testing.T) {
	_, err := serving(t, answer(200, "<html>")).Conversations(t.Context(), "")
	assert.ErrorContains(t, err, "is not hubkeeper")
}
