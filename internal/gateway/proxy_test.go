package gateway

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// admitLoopback lets a test's own server stand in for a public one.
func admitLoopback(s *setUp) {
	s.guard = func(address netip.Addr) error {
		if !address.IsLoopback() {
			return &refusal{"not the test's"}
		}
		return nil
	}
}

func TestProxyRefusesLoopbackAndSaysWhy(t *testing.T) {
	target := unreached(t)
	b := newBed(t, target.URL)
	_, port, err := net.SplitHostPort(target.Listener.Addr().String())
	require.NoError(t, err)
	for _, host := range []string{"127.0.0.1", "localhost", "[::ffff:127.0.0.1]"} {
		for _, form := range []string{"CONNECT %s:%s", "GET http://%s:%s/", "POST http://%s:%s/v1/messages"} {
			got := b.raw(fmt.Sprintf(form, host, port))
			assert.Equal(t, http.StatusForbidden, got.status, form, host, port)
			assert.Contains(t, got.body, "is a loopback address")
			assert.Contains(t, got.header.Get(refusalHeader), "is a loopback address")
		}
	}
	b.gate.Close()
	assert.Len(t, b.refusals, 9)
	assert.Contains(t, b.refusals, "127.0.0.1: 127.0.0.1 is a loopback address")
}

func TestProxyNamesWhatIsWrongWithATarget(t *testing.T) {
	b := newBed(t, unreached(t).URL)
	for _, line := range []string{"CONNECT localhost", "GET ftp://localhost/", "GET http:///path"} {
		assert.Equal(t, http.StatusBadRequest, b.raw(line).status, line)
	}
}

func TestProxyForwardsHTTPAndHTTPSWithNoKey(t *testing.T) {
	site := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintln(w, r.RequestURI, r.Header.Get("X-Api-Key"), string(body))
	})
	plain, secure := serve(t, site), httptest.NewTLSServer(site)
	t.Cleanup(secure.Close)
	b := newBed(t, plain.URL, admitLoopback)
	b.client = secure.Client()
	b.client.Transport.(*http.Transport).Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: b.address})
	for _, server := range []*httptest.Server{plain, secure} {
		assert.Equal(t, "/v1/messages?a=1;b its-own sent\n", b.do(post(t, server.URL+"/v1/messages?a=1;b", "its-own", "sent")).body)
	}
	assert.Zero(t, b.requests.Load())
}

// tunnel connects through the gate with early as the first bytes, and returns both ends.
func (b *bed) tunnel(early string) (run *net.TCPConn, fromRemote *bufio.Reader, remote net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(b.t, err)
	defer listener.Close()
	run, fromRemote = b.dial(fmt.Sprintf("CONNECT %s HTTP/1.1\r\nHost: x\r\n\r\n%s", listener.Addr(), early))
	for _, want := range []string{"HTTP/1.1 200 Connection established\r\n", "\r\n"} {
		line, err := fromRemote.ReadString('\n')
		require.NoError(b.t, err)
		require.Equal(b.t, want, line)
	}
	remote, err = listener.Accept()
	require.NoError(b.t, err)
	b.t.Cleanup(func() { _ = remote.Close() })
	return run, fromRemote, remote
}

func assertRest(t *testing.T, want string, from io.Reader) {
	t.Helper()
	got, err := io.ReadAll(from)
	require.NoError(t, err)
	assert.Equal(t, want, string(got))
}

func TestTunnelKeepsEarlyBytesAndHalfCloses(t *testing.T) {
	run, fromRemote, remote := newBed(t, unreached(t).URL, admitLoopback).tunnel("early ")
	fmt.Fprint(run, "late")
	require.NoError(t, run.CloseWrite())
	assertRest(t, "early late", remote)
	fmt.Fprint(remote, "reply")
	require.NoError(t, remote.Close())
	assertRest(t, "reply", fromRemote)
}

func TestCloseEndsTunnels(t *testing.T) {
	b := newBed(t, unreached(t).URL, admitLoopback)
	_, fromRemote, remote := b.tunnel("")
	b.gate.Close()
	assertRest(t, "", fromRemote)
	assertRest(t, "", remote)
}
