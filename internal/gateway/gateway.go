// Package gateway is a run's one way out. It forwards the model endpoints with the real key, which no run ever
// sees, and is an HTTP(S) proxy to public addresses for everything else.
package gateway

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"sync"
	"time"

	"github.com/rs/zerolog"
)

const (
	dialTimeout      = 30 * time.Second
	handshakeTimeout = 15 * time.Second
	idleTimeout      = 90 * time.Second
	// maxIdleUpstream lets a busy host reuse its connections to the model API.
	maxIdleUpstream = 256
	bufferSize      = 32 << 10
)

// Options configure a Gateway.
type Options struct {
	Anthropic Upstream
	Log       zerolog.Logger
}

// Upstream is a model API and the real credentials for it.
type Upstream struct {
	// BaseURL is required, and may have a path prefix.
	BaseURL *url.URL
	// APIKey is sent as X-Api-Key and AuthToken as a bearer token, each when it is set.
	APIKey, AuthToken string
}

// Observer hears what one run does at its gate. Calls come from many goroutines, and hold up the request that they concern.
type Observer interface {
	// ModelRequest means that the run asked the model for a completion.
	ModelRequest()
	// ModelOutput means that the model produced something. Pings and errors are not output.
	ModelOutput()
	// EgressRefused means that the proxy kept the run from host, whose name the run chose.
	EgressRefused(host, why string)
}

// Gateway holds what the gates of all runs share.
type Gateway struct {
	anthropic Upstream
	log       zerolog.Logger
	upstream  *http.Transport
	buffers   bufferPool
	// guard returns an error for an address that the proxy must not dial.
	guard func(netip.Addr) error
}

// New returns a gateway with no gates.
func New(options Options) *Gateway {
	upstream := newTransport(&net.Dialer{Timeout: dialTimeout})
	upstream.MaxIdleConnsPerHost = maxIdleUpstream
	// A long silence is normal while a model thinks, so only a ping tells it from a dead connection.
	upstream.HTTP2 = &http.HTTP2Config{SendPingTimeout: time.Minute}
	return &Gateway{anthropic: options.Anthropic, log: options.Log, upstream: upstream, guard: guardAddress}
}

// Close drops the connections that are kept alive. Close every Gate first.
func (g *Gateway) Close() { g.upstream.CloseIdleConnections() }

func newTransport(dialer *net.Dialer) *http.Transport {
	return &http.Transport{
		DialContext:         dialer.DialContext,
		ForceAttemptHTTP2:   true,
		TLSHandshakeTimeout: handshakeTimeout,
		IdleConnTimeout:     idleTimeout,
		MaxIdleConns:        maxIdleUpstream,
		DisableCompression:  true,
		WriteBufferSize:     bufferSize,
	}
}

// bufferPool spares each forwarded response an allocation.
type bufferPool struct{ pool sync.Pool }

func (p *bufferPool) Get() []byte {
	if buffer, ok := p.pool.Get().(*[bufferSize]byte); ok {
		return buffer[:]
	}
	return make([]byte, bufferSize)
}

func (p *bufferPool) Put(buffer []byte) { p.pool.Put((*[bufferSize]byte)(buffer)) }
