package gateway

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"
)

// serveTerminated answers a CONNECT for a host that has secrets, and serves the requests inside it in that host's place.
func (g *Gate) serveTerminated(w http.ResponseWriter, r *http.Request, to destination, secrets []boundSecret) {
	certificate, err := g.certificateFor(to)
	if err != nil {
		g.egressFailed(w, r, err)
		return
	}
	run, err := acceptTunnel(w)
	if err != nil {
		return
	}
	defer run.Close()
	listener := &oneConnection{done: make(chan struct{}), addr: run.LocalAddr(), conn: tls.Server(run, &tls.Config{
		Certificates: []tls.Certificate{certificate}, NextProtos: []string{"http/1.1"}, MinVersion: tls.VersionTLS12,
	})}
	var handling sync.WaitGroup
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			handling.Add(1)
			defer handling.Done()
			g.serveBound(w, r, to, secrets)
		}),
		ReadHeaderTimeout: headerTimeout, MaxHeaderBytes: maxHeaderBytes, ErrorLog: g.errorLog,
		BaseContext: func(net.Listener) context.Context { return g.ctx },
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed || state == http.StateHijacked {
				close(listener.done)
			}
		},
	}
	_ = server.Serve(listener) // It ends when the connection does, or is upgraded.
	handling.Wait()
}

func (g *Gate) certificateFor(to destination) (tls.Certificate, error) {
	if _, err := g.judge(to); err != nil {
		return tls.Certificate{}, err
	}
	if g.signerErr != nil {
		return tls.Certificate{}, fmt.Errorf("the installation's CA cannot be used: %w", g.signerErr)
	}
	return g.signer.issue(to.host)
}

// serveBound forwards one request with its placeholders swapped. Redirects go back to the run, which has no secret to take along.
func (g *Gate) serveBound(w http.ResponseWriter, r *http.Request, to destination, secrets []boundSecret) {
	r.URL.Scheme, r.URL.Host = "https", to.String()
	// One server may front many sites, and picks among them by this header.
	if named, _ := destinationOf(&url.URL{Scheme: "https", Host: r.Host}); named != to || r.URL.Opaque != "" || r.Method == http.MethodConnect {
		http.Error(w, fmt.Sprintf("hubkeeper opened this connection for %s, and the request names another host", to), http.StatusMisdirectedRequest)
		return
	}
	if r.Method == http.MethodTrace {
		refuseTrace(w)
		return
	}
	forms, err := addSecrets(r.Header, secrets)
	if err != nil {
		g.gateway.log.Warn().Err(err).Str("agent", g.run.Agent.Name).Msg("a secret cannot be added")
		g.egressFailed(w, r, err)
		return
	}
	masked := &maskingWriter{ResponseWriter: w, secrets: forms}
	g.forward(masked, r, &httputil.ReverseProxy{
		Transport: g.egress, ErrorHandler: g.egressFailed,
		Rewrite: func(request *httputil.ProxyRequest) {
			keepQuery(request)
			request.Out.Header.Set("Accept-Encoding", "identity") // A secret cannot be found in a compressed answer.
		},
	})
	masked.finish()
}

// oneConnection lets an http.Server serve a connection that is open already.
type oneConnection struct {
	conn net.Conn
	addr net.Addr
	done chan struct{}
}

func (l *oneConnection) Accept() (net.Conn, error) {
	if conn := l.conn; conn != nil {
		l.conn = nil
		return conn, nil
	}
	<-l.done
	return nil, net.ErrClosed
}

func (l *oneConnection) Close() error   { return nil }
func (l *oneConnection) Addr() net.Addr { return l.addr }
