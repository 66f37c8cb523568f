// Package gateway is a run's one way out. It forwards the model endpoints with the real key, which no run ever
// sees, and is an HTTP(S) proxy for everything else, which applies the agent's egress policy and adds its secrets.
package gateway

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"hubkeeper/internal/config"
	"hubkeeper/internal/layout"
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
	// Env is the supervisor's environment, which may name a proxy and extra CAs.
	Env  config.Environment
	Data layout.Data
	Log  zerolog.Logger
}

// Observer hears what one run does at its gate. Calls come from many goroutines, and hold up the request that they concern.
type Observer interface {
	// ModelRequest means that the run asked the model for a completion.
	ModelRequest()
	// ModelOutput means that the model produced something. Pings and errors are not output.
	ModelOutput()
	// EgressRefused means that the run was kept from host, whose name it chose, or from its model API's hosted tools.
	EgressRefused(host, why string)
}

// Gateway holds what the gates of all runs share.
type Gateway struct {
	log       zerolog.Logger
	network   *network
	authority *authority
	upstream  *http.Transport
	buffers   bufferPool
	// guard returns a *refusal for an address that is not public.
	guard  func(netip.Addr) error
	lookup func(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// New returns a gateway with no gates. It writes nothing until a run needs the installation's CA.
func New(options Options) (*Gateway, error) {
	network, err := newNetwork(options.Env)
	if err != nil {
		return nil, err
	}
	upstream := network.transport()
	upstream.MaxIdleConnsPerHost = maxIdleUpstream
	// A long silence is normal while a model thinks, so only a ping tells it from a dead connection.
	upstream.HTTP2 = &http.HTTP2Config{SendPingTimeout: time.Minute}
	return &Gateway{
		log: options.Log, network: network, authority: &authority{data: options.Data, extraCAs: network.extraCAs}, upstream: upstream,
		guard: guardAddress, lookup: net.DefaultResolver.LookupNetIP,
	}, nil
}

// Close drops the connections that are kept alive. Close every Gate first.
func (g *Gateway) Close() { g.upstream.CloseIdleConnections() }

// bufferPool spares each forwarded response an allocation.
type bufferPool struct{ pool sync.Pool }

func (p *bufferPool) Get() []byte {
	if buffer, ok := p.pool.Get().(*[bufferSize]byte); ok {
		return buffer[:]
	}
	return make([]byte, bufferSize)
}

func (p *bufferPool) Put(buffer []byte) { p.pool.Put((*[bufferSize]byte)(buffer)) }
