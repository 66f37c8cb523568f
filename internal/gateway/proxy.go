package gateway

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"sync"
)

const (
	// refusalHeader repeats why a request was refused, for clients that show no body after a failed CONNECT.
	refusalHeader = "Hubkeeper-Refused"
	// maxHostLength is the longest name that DNS allows.
	maxHostLength = 253
)

// serveProxy forwards a request for an absolute URI.
func (g *Gate) serveProxy(w http.ResponseWriter, r *http.Request) {
	if r.URL.Scheme != "http" && r.URL.Scheme != "https" || !isHostName(r.URL.Hostname()) {
		http.Error(w, "hubkeeper proxies only http and https URLs that name a host", http.StatusBadRequest)
		return
	}
	g.forward(w, r, &httputil.ReverseProxy{
		Transport: g.egress,
		// ReverseProxy drops the parts of a query that Go cannot parse. They are the destination's to judge.
		Rewrite:      func(request *httputil.ProxyRequest) { request.Out.URL.RawQuery = request.In.URL.RawQuery },
		ErrorHandler: g.egressFailed,
	})
}

// serveTunnel answers CONNECT, and relays bytes until both ends have finished or the gate closes.
func (g *Gate) serveTunnel(w http.ResponseWriter, r *http.Request) {
	if r.URL.Port() == "" || !isHostName(r.URL.Hostname()) {
		http.Error(w, "CONNECT takes host:port", http.StatusBadRequest)
		return
	}
	// The request's own context would end as soon as a client has finished sending.
	remote, err := g.dialer.DialContext(g.ctx, "tcp", r.URL.Host)
	if err != nil {
		g.egressFailed(w, r, err)
		return
	}
	defer remote.Close()
	stop := closeWhenDone(g.ctx, remote)
	defer stop()

	run, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		g.egressFailed(w, r, err)
		return
	}
	defer run.Close()
	if _, err := io.WriteString(run, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
		return
	}
	var sending sync.WaitGroup
	sending.Go(func() {
		early := io.LimitReader(buffered, int64(buffered.Reader.Buffered()))
		relay(remote, io.MultiReader(early, run))
	})
	relay(run, remote)
	sending.Wait()
}

// relay copies one direction of a tunnel. A clean end is passed on as a half-close; an error ends both directions.
func relay(to net.Conn, from io.Reader) {
	_, err := io.Copy(to, from)
	if half, ok := to.(interface{ CloseWrite() error }); ok && err == nil && half.CloseWrite() == nil {
		return
	}
	_ = to.Close() // This also ends the other direction, which reads from it.
}

func isHostName(host string) bool { return host != "" && len(host) <= maxHostLength }

func (g *Gate) egressFailed(w http.ResponseWriter, r *http.Request, err error) {
	host := r.URL.Hostname()
	refused, ok := errors.AsType[*refusal](err)
	if !ok {
		http.Error(w, fmt.Sprintf("hubkeeper cannot reach %s: %v", host, err), http.StatusBadGateway)
		return
	}
	g.observer.EgressRefused(host, refused.Error())
	w.Header().Set(refusalHeader, refused.Error())
	http.Error(w, fmt.Sprintf("hubkeeper refused to connect to %s: %v. Agents may reach public addresses only.", host, refused), http.StatusForbidden)
}
