package link

import (
	"io"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// network is open at each check for which isOpen says so.
func network(isOpen func(check int, since time.Duration) bool) func(time.Duration) error {
	began, checks := time.Now(), 0
	return func(time.Duration) error {
		time.Sleep(leastWait)
		if checks++; isOpen(checks, time.Since(began)) {
			return ErrOpen
		}
		return nil
	}
}

func TestLostCanariesDoNotPassForASeal(t *testing.T) {
	for name, isOpen := range map[string]func(int, time.Duration) bool{
		"the first":           func(check int, _ time.Duration) bool { return check > 1 },
		"every other":         func(check int, _ time.Duration) bool { return check%2 == 0 },
		"ten in a row, later": func(check int, since time.Duration) bool { return since < 2*time.Second || check%11 == 0 },
	} {
		synctest.Test(t, func(t *testing.T) { assert.ErrorIs(t, awaitSeal(15*time.Second, network(isOpen)), ErrOpen, name) })
	}
}

func TestASealIsTrustedSoonAfterItHolds(t *testing.T) {
	for _, after := range []time.Duration{0, 200 * time.Millisecond, 14 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			sealed := time.Now().Add(after)
			require.NoError(t, awaitSeal(15*time.Second, network(func(_ int, since time.Duration) bool { return since < after })))
			assert.WithinRange(t, time.Now(), sealed, sealed.Add(after/10+3*leastWait))
		})
	}
}

func TestAStreamEndsEvenIfItsReaderHadStalled(t *testing.T) {
	anyPort := netip.MustParseAddrPort("127.0.0.1:0")
	server, err := NewServer(anyPort, anyPort)
	require.NoError(t, err)
	defer server.Close()
	require.NoError(t, server.Listen())
	link := server.Expect(Command{}, nil, time.Minute)
	defer link.Close()
	defer time.AfterFunc(time.Minute, func() { _ = link.Close() }).Stop() // It only ends a test that would hang.
	client, err := link.Invitation.Accept()
	require.NoError(t, err)
	defer client.Stdio.Close()
	<-link.Up()

	for err == nil { // Until every buffer is full.
		require.NoError(t, client.Stdio.SetWriteDeadline(time.Now().Add(300*time.Millisecond)))
		_, err = client.Stdio.Write(make([]byte, 1<<16))
	}
	require.NoError(t, client.Stdio.CloseWrite())
	_, err = io.Copy(io.Discard, link)
	require.NoError(t, err)
	assert.Nil(t, link.Outcome())
}
