package shim

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"hubkeeper/internal/testbed"
)

// The runners' contract tests the shim as a process.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func listen(t *testing.T) (*net.UnixListener, string) {
	socket := filepath.Join(testbed.Dir(t), "gateway.sock")
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket, Net: "unix"})
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener, socket
}

func TestRelayKeepsOneDirectionOpenAfterTheOtherEnds(t *testing.T) {
	gateway, socket := listen(t)
	port, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	defer port.Close()
	go relayAll(port, dialSocket(socket))

	for _, clientFirst := range []bool{true, false} {
		client, err := net.DialTCP("tcp4", nil, port.Addr().(*net.TCPAddr))
		require.NoError(t, err)
		server, err := gateway.AcceptUnix()
		require.NoError(t, err)
		var from, to halfCloser = client, server
		if !clientFirst {
			from, to = to, from
		}
		for _, message := range []string{"first", "second"} {
			_, err := io.WriteString(from, message)
			require.NoError(t, err)
			require.NoError(t, from.CloseWrite())
			received, err := io.ReadAll(to)
			require.NoError(t, err)
			assert.Equal(t, message, string(received))
			from, to = to, from
		}
		require.NoError(t, client.Close())
		require.NoError(t, server.Close())
	}
}

func serveLease(t *testing.T, lease *Lease) string {
	listener, socket := listen(t)
	// No beat could ever be written within this timeout.
	server := &http.Server{Handler: lease, WriteTimeout: time.Nanosecond}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return socket
}

func TestLeaseEndsAtItsLatestTime(t *testing.T) {
	lease := NewLease()
	lease.Extend(time.Now().Add(time.Hour))
	var until time.Time
	err := holdLease(serveLease(t, lease), func() {
		require.True(t, until.IsZero(), "held twice")
		until = time.Now().Add(30 * time.Millisecond)
		lease.Extend(until)
	})
	require.ErrorIs(t, err, errLeaseRanOut)
	require.False(t, until.IsZero(), "never held")
	assert.Less(t, time.Until(until), time.Millisecond, "it ended early")
}

// playGateway answers a shim's requests with beats, each once it has been held up for as long as it says.
func playGateway(t *testing.T, held func(), beats ...[2]time.Duration) error {
	gateway, socket := listen(t)
	ended := make(chan error, 1)
	go func() { ended <- holdLease(socket, held) }()
	conn, err := gateway.Accept()
	require.NoError(t, err)
	defer conn.Close()
	requests := bufio.NewReader(conn)
	for seen, beat := range beats {
		request, err := http.ReadRequest(requests)
		require.NoError(t, err)
		require.Equal(t, fmt.Sprint(seen), request.URL.Query().Get("seen"))
		delay, life := beat[0], beat[1]
		<-time.After(delay)
		body := fmt.Sprintln(seen+1, life.Milliseconds())
		_, err = fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
		require.NoError(t, err)
	}
	return <-ended
}

func TestBeatsProlongTheLease(t *testing.T) {
	began := time.Now()
	err := playGateway(t, func() {}, [2]time.Duration{0, 500 * time.Millisecond}, [2]time.Duration{0, 600 * time.Millisecond})
	require.ErrorIs(t, err, errLeaseRanOut)
	assert.GreaterOrEqual(t, time.Since(began), 600*time.Millisecond, "it ended with the first beat")
}

func TestABeatThatWasHeldUpGrantsNoMoreForIt(t *testing.T) {
	err := playGateway(t, func() { t.Error("held a lease that had run out on its way") }, [2]time.Duration{60 * time.Millisecond, 50 * time.Millisecond})
	assert.ErrorIs(t, err, errLeaseRanOut)
}

func TestALeaseKnowsWhetherItGrantedAnything(t *testing.T) {
	lease := NewLease()
	for _, life := range []time.Duration{-time.Second, time.Hour} {
		lease.Extend(time.Now().Add(life))
		require.False(t, lease.Granted())
		lease.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, LeasePath, nil))
	}
	assert.True(t, lease.Granted())
}

func TestLateShimGetsOnlyWhatRemains(t *testing.T) {
	lease := NewLease()
	until := time.Now().Add(5 * time.Millisecond)
	lease.Extend(until)
	<-time.After(time.Until(until))
	assert.ErrorIs(t, holdLease(serveLease(t, lease), func() { t.Error("held a lease that had run out") }), errLeaseRanOut)
}
