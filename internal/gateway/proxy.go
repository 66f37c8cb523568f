package gateway

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
)

// refusalHeader repeats why a request was refused, for clients that show no body after a failed CONNECT.
const refusalHeader = "Hubkeeper-Refused"

// serveProxy forwards a request for an absolute URI.
func (g *Gate) serveProxy(w http.ResponseWriter, r *http.Request) {
	to, ok := destinationOf(r.URL)
	if !ok || r.URL.Scheme != "http" && r.URL.Scheme != "https" {
		http.Error(w, "hubkeeper proxies only http and https URLs that name a host", http.StatusBadRequest)
		return
	}
	if r.Method == http.MethodTrace {
		refuseTrace(w)
		return
	}
	r.URL.Host = to.String() // What is dialled is spelt as what is judged.
	g.forward(w, r, &httputil.ReverseProxy{
		Transport: g.egress, Rewrite: keepQuery, ErrorHandler: g.egressFailed,
	})
}

func refuseTrace(w http.ResponseWriter) {
	http.Error(w, "hubkeeper does not forward TRACE, whose answer would repeat credentials", http.StatusMethodNotAllowed)
}

// keepQuery restores the parts of a query that Go cannot parse, which ReverseProxy drops. They are the destination's to judge.
func keepQuery(request *httputil.ProxyRequest) { request.Out.URL.RawQuery = request.In.URL.RawQuery }

// serveTunnel answers CONNECT, and relays bytes until both ends have finished or the gate closes.
func (g *Gate) serveTunnel(w http.ResponseWriter, r *http.Request) {
	to, ok := destinationOf(r.URL)
	if !ok {
		http.Error(w, "CONNECT takes host:port", http.StatusBadRequest)
		return
	}
	if secrets := g.secretsFor(to); len(secrets) > 0 {
		g.serveTerminated(w, r, to, secrets)
		return
	}
	// The request's own context would end as soon as a client has finished sending.
	remote, err := g.dialTunnel(g.ctx, to)
	if err != nil {
		g.egressFailed(w, r, err)
		return
	}
	defer remote.Close()
	stop := closeWhenDone(g.ctx, remote)
	defer stop()

	run, err := acceptTunnel(w)
	if err != nil {
		return
	}
	defer run.Close()
	var sending sync.WaitGroup
	sending.Go(func() { relay(remote, run) })
	relay(run, remote)
	sending.Wait()
}

// tunnelEnd is a connection whose first bytes were read along with a CONNECT or its answer.
type tunnelEnd struct {
	net.Conn
	reader io.Reader
}

func resume(conn net.Conn, buffered *bufio.Reader) *tunnelEnd {
	return &tunnelEnd{conn, io.MultiReader(io.LimitReader(buffered, int64(buffered.Buffered())), conn)}
}

func (e *tunnelEnd) Read(p []byte) (int, error) { return e.reader.Read(p) }

// WriteTo lets the kernel move the bytes, where it can.
func (e *tunnelEnd) WriteTo(to io.Writer) (int64, error) { return io.Copy(to, e.reader) }

func acceptTunnel(w http.ResponseWriter) (*tunnelEnd, error) {
	run, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, err
	}
	if _, err := io.WriteString(run, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
		return nil, errors.Join(err, run.Close())
	}
	return resume(run, buffered.Reader), nil
}

// relay copies one direction of a tunnel. A clean end is passed on as a half-close; an error ends both directions.
func relay(to net.Conn, from io.Reader) {
	if end, ok := to.(*tunnelEnd); ok {
		to = end.Conn
	}
	_, err := io.Copy(to, from)
	if half, ok := to.(interface{ CloseWrite() error }); ok && err == nil && half.CloseWrite() == nil {
		return
	}
	_ = to.Close() // This also ends the other direction, which reads from it.
}

func (g *Gate) egressFailed(w http.ResponseWriter, r *http.Request, err error) {
	host := r.URL.Hostname()
	refused, ok := errors.AsType[*refusal](err)
	if !ok {
		http.Error(w, g.redact(fmt.Sprintf("hubkeeper cannot reach %s: %v", host, err)), http.StatusBadGateway)
		return
	}
	g.run.Observer.EgressRefused(host, refused.why)
	w.Header().Set(refusalHeader, refused.why)
	text := fmt.Sprintf("hubkeeper refused to connect to %s: %s. Only the operator can change this agent's egress policy.", host, refused.why)
	if r.Method != http.MethodConnect {
		http.Error(w, text, http.StatusForbidden)
		return
	}
	// Of a failed CONNECT, many clients show only the status line, whose words net/http does not let a handler choose.
	run, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer run.Close()
	response := http.Response{
		StatusCode: http.StatusForbidden, Status: "hubkeeper refused: " + refused.why, ProtoMajor: 1, ProtoMinor: 1,
		Header: w.Header(), Body: io.NopCloser(strings.NewReader(text)), ContentLength: int64(len(text)), Close: true,
	}
	_ = response.Write(run) // A run that has gone needs no answer.
}
