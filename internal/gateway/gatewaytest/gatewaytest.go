// Package gatewaytest has what lies beyond the gateway in tests: a private HTTPS site and a company's proxy, both on loopback.
package gatewaytest

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	// Name is a site's name that only a Proxy can resolve.
	Name = "git.corp.test"
	// ProxyPassword is what a Proxy asks for.
	ProxyPassword = "made-up-proxy-password"
)

// Site is an HTTPS server for localhost, 127.0.0.1 and Name.
type Site struct {
	Port string
	// CAFile makes it trusted.
	CAFile string
}

// NewSite serves handler until the test ends.
func NewSite(t testing.TB, handler http.HandlerFunc) Site {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, DNSNames: []string{"localhost", Name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}}}
	server.StartTLS()
	t.Cleanup(server.Close)
	site := Site{CAFile: filepath.Join(t.TempDir(), "ca.pem")}
	_, site.Port, _ = strings.Cut(server.Listener.Addr().String(), ":")
	require.NoError(t, os.WriteFile(site.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0o600))
	return site
}

// Proxy asks for a password, and leads whatever it is asked for to one port on loopback.
type Proxy struct {
	// URL has the credentials in it.
	URL string

	port  string
	mu    sync.Mutex
	asked []string
}

// NewProxy serves until the test ends.
func NewProxy(t testing.TB, port string) *Proxy {
	p := &Proxy{port: port}
	server := httptest.NewServer(p)
	t.Cleanup(server.Close)
	p.URL = "http://hub:" + ProxyPassword + "@" + server.Listener.Addr().String()
	return p
}

// Asked lists the destinations so far.
func (p *Proxy) Asked() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.asked)
}

func (p *Proxy) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", "127.0.0.1:"+p.port)
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if got := r.Header.Get("Proxy-Authorization"); got != "Basic "+base64.StdEncoding.EncodeToString([]byte("hub:"+ProxyPassword)) {
		http.Error(w, "not known: "+got, http.StatusProxyAuthRequired)
		return
	}
	p.mu.Lock()
	p.asked = append(p.asked, r.Host)
	p.mu.Unlock()
	if r.Method != http.MethodConnect {
		transport := &http.Transport{DialContext: p.dial, DisableKeepAlives: true}
		(&httputil.ReverseProxy{Transport: transport, Rewrite: func(*httputil.ProxyRequest) {}}).ServeHTTP(w, r)
		return
	}
	site, err := p.dial(r.Context(), "", "")
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer site.Close()
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	// The client reports a broken tunnel.
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		defer site.Close()
		_, _ = io.Copy(site, client)
	}()
	_, _ = io.Copy(client, site)
}
