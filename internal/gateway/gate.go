package gateway

import (
	"context"
	"crypto/rand"
	"errors"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"hubkeeper/internal/agent"
	"hubkeeper/internal/shim"
)

const (
	// maxConnections keeps one run from using up the supervisor's file descriptors.
	maxConnections = 512
	maxHeaderBytes = 64 << 10
	headerTimeout  = time.Minute
)

// Run is what a gate serves.
type Run struct {
	Agent *agent.Agent
	// Lease is mounted at shim.LeasePath.
	Lease    http.Handler
	Observer Observer
	Meter    Meter
}

// Gate is one run's entrance to the gateway.
type Gate struct {
	gateway *Gateway
	run     Run
	key     string
	dialect *dialect
	secrets []boundSecret
	// signer is nil if the run needs no trust folder, or if that cannot be made, as signerErr then says.
	signer    *signer
	signerErr error

	server   *http.Server
	errorLog *log.Logger
	egress   *egress
	// vetted has a token for each request body that is held in memory.
	vetted chan struct{}

	// ctx ends when the gate closes.
	ctx         context.Context
	cancel      context.CancelFunc
	running     sync.WaitGroup
	connections atomic.Int32
}

// connKey finds a request's connection in its context.
type connKey struct{}

// Open returns the gate for one run.
func (g *Gateway) Open(run Run) *Gate {
	gate := &Gate{gateway: g, run: run, key: newPlaceholder(), dialect: dialectOf(run.Agent), secrets: bind(run.Agent.Secrets)}
	if len(gate.secrets) > 0 || len(g.network.extraCAs) > 0 {
		if gate.signer, gate.signerErr = g.authority.open(); gate.signerErr != nil {
			g.log.Error().Err(gate.signerErr).Str("agent", run.Agent.Name).Msg("the installation's CA cannot be used, so secrets cannot be added")
		}
	}
	gate.ctx, gate.cancel = context.WithCancel(context.Background())
	gate.errorLog = log.New(debugWriter{gate}, "", 0)
	gate.egress, gate.vetted = newEgress(gate), make(chan struct{}, maxVetted)
	gate.server = &http.Server{
		Handler:           http.HandlerFunc(gate.route),
		ReadHeaderTimeout: headerTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          gate.errorLog,
		ConnState:         gate.countConnection,
		BaseContext:       func(net.Listener) context.Context { return gate.ctx },
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, conn)
		},
	}
	return gate
}

// Key is what the run presents in place of the real key. It opens this gate and nothing else.
func (g *Gate) Key() string { return g.key }

func newPlaceholder() string { return "hubkeeper-placeholder-" + rand.Text() }

// Serve takes over listener and returns at once. It must not be called during Close.
func (g *Gate) Serve(listener net.Listener) {
	g.running.Go(func() {
		if err := g.server.Serve(listener); !errors.Is(err, http.ErrServerClosed) && !errors.Is(err, net.ErrClosed) {
			g.gateway.log.Error().Err(err).Msg("a gate stopped accepting connections")
		}
	})
}

// Close ends the gate's listeners, connections and tunnels, and waits for them. It is safe to repeat.
func (g *Gate) Close() {
	g.cancel()
	_ = g.server.Close() // The runner may have closed the listener already.
	g.running.Wait()
	g.egress.close()
}

func (g *Gate) countConnection(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		g.running.Add(1)
		if g.connections.Add(1) > maxConnections {
			_ = conn.Close() // The server then reports it closed.
		}
	case http.StateClosed, http.StateHijacked:
		g.connections.Add(-1)
		g.running.Done()
	default:
	}
}

func (g *Gate) route(w http.ResponseWriter, r *http.Request) {
	path := r.URL.EscapedPath()
	switch {
	case r.Method == http.MethodConnect:
		g.hold(w, r, g.serveTunnel)
	case r.URL.IsAbs() && !g.isProxiedToSelf(r):
		g.hold(w, r, g.serveProxy)
	case path == shim.LeasePath:
		g.hold(w, r, g.run.Lease.ServeHTTP)
	case r.Method == http.MethodPost && slices.Contains(g.dialect.paths, path):
		g.serveModel(w, r)
	default:
		g.dialect.writeError(w, notFound, "the gateway forwards only POST "+strings.Join(g.dialect.paths, " and "))
	}
}

// isProxiedToSelf spots the model requests of a run that must use the proxy for the gate's own address too.
func (g *Gate) isProxiedToSelf(r *http.Request) bool {
	return r.URL.Hostname() == sandboxLoopback && strings.HasPrefix(r.URL.Path, g.dialect.completionPath()) && g.names(sandboxLoopback) && g.admits(r.Header)
}

// hold runs a handler that may hijack its connection, which the server then neither counts nor closes.
func (g *Gate) hold(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
	g.running.Add(1)
	defer g.running.Done()
	g.connections.Add(1)
	defer g.connections.Add(-1)
	stop := closeWhenDone(g.ctx, r.Context().Value(connKey{}).(net.Conn))
	defer stop()
	serve(w, r)
}

func closeWhenDone(ctx context.Context, conn net.Conn) (stop func() bool) {
	return context.AfterFunc(ctx, func() { _ = conn.Close() })
}

// forward completes proxy with what the model path and the egress path share, and runs it.
func (g *Gate) forward(w http.ResponseWriter, r *http.Request, proxy *httputil.ReverseProxy) {
	proxy.FlushInterval = -1
	proxy.BufferPool = &g.gateway.buffers
	proxy.ErrorLog = g.errorLog
	// Otherwise the server closes the request's body at the first byte of a quick response,
	// and the transport, which may still be reading it, drops that response.
	_ = http.NewResponseController(w).EnableFullDuplex() // HTTP/1 always supports it.
	defer r.Body.Close()
	proxy.ServeHTTP(w, r)
}

// debugWriter keeps net/http's complaints, which a run can cause at will, out of the default log.
type debugWriter struct{ gate *Gate }

func (w debugWriter) Write(line []byte) (int, error) {
	if event := w.gate.gateway.log.Debug(); event.Enabled() {
		event.Msg(w.gate.redact(strings.TrimSpace(string(line))))
	}
	return len(line), nil
}

// redact removes what can be read now of the agent's credentials.
func (g *Gate) redact(text string) string {
	api, _ := upstreamOf(g.run.Agent)
	text = api.redact(text)
	for _, secret := range g.secrets {
		value, _ := secret.Secret.Read()
		text = redact(text, value)
	}
	return text
}
