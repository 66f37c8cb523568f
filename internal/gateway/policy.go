package gateway

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"syscall"

	"hubkeeper/internal/agent"
)

const (
	httpPort  = 80
	httpsPort = 443
)

// destination is a canonical host, and a port.
type destination struct {
	host string
	port uint16
}

func (d destination) String() string { return net.JoinHostPort(d.host, strconv.Itoa(int(d.port))) }

func destinationOf(u *url.URL) (destination, bool) {
	host, isHost := agent.CanonicalHost(u.Hostname())
	port, isPort := agent.ParsePort(u.Port())
	if u.Port() == "" {
		port, isPort = map[string]uint16{"http": httpPort, "https": httpsPort}[u.Scheme]
	}
	return destination{host, port}, isHost && isPort
}

// judge applies the agent's policy to a destination's name. One that the operator named exactly may have any address.
func (g *Gate) judge(to destination) (named bool, err error) {
	policy := g.run.Agent.Egress
	if policy.Mode == agent.EgressNone {
		return false, &refusal{"this agent's egress is none"}
	}
	matches := slices.DeleteFunc(slices.Clone(policy.Allow), func(pattern agent.HostPattern) bool {
		return !pattern.Matches(to.host, to.port, httpsPort) && !pattern.Matches(to.host, to.port, httpPort)
	})
	for _, secret := range g.secrets {
		matches = append(matches, secret.patternsFor(to)...)
	}
	if len(matches) == 0 && policy.Mode != agent.EgressPublic {
		return false, &refusal{fmt.Sprintf("%s is not on this agent's allow-list", to)}
	}
	return slices.ContainsFunc(matches, func(pattern agent.HostPattern) bool { return !pattern.IsWildcard() }), nil
}

// way is how an admitted destination is reached.
type way struct {
	proxy *url.URL
	// guarded means that the gateway dials, and that the address must be public.
	guarded bool
}

// admit is asked before every tunnel and every request.
func (g *Gate) admit(ctx context.Context, scheme string, to destination) (way, error) {
	named, err := g.judge(to)
	if err != nil {
		return way{}, err
	}
	proxy := g.gateway.network.proxyFor(scheme, to)
	if proxy != nil && !named {
		err = g.gateway.vet(ctx, to.host)
	}
	return way{proxy: proxy, guarded: proxy == nil && !named}, err
}

func (g *Gate) dialTunnel(ctx context.Context, to destination) (net.Conn, error) {
	switch route, err := g.admit(ctx, "https", to); {
	case err != nil:
		return nil, err
	case route.proxy != nil:
		return g.gateway.network.dialThrough(ctx, route.proxy, to)
	case route.guarded:
		return g.gateway.dialGuarded(ctx, "tcp", to.String())
	}
	return dialDirect(ctx, "tcp", to.String())
}

// egress sends a run's requests, as far as its policy admits them.
type egress struct {
	gate *Gate
	// guarded dials public addresses only. open goes to the host's proxy, or to a host that the operator named.
	guarded, open *http.Transport
}

func newEgress(gate *Gate) *egress {
	e := &egress{gate: gate, guarded: gate.gateway.network.transport(), open: gate.gateway.network.transport()}
	e.guarded.Proxy, e.guarded.DialContext = nil, gate.gateway.dialGuarded
	e.open.OnProxyConnectResponse = func(_ context.Context, _ *url.URL, _ *http.Request, response *http.Response) error {
		if response.StatusCode != http.StatusOK {
			return proxyRefusal(response.StatusCode)
		}
		return nil
	}
	return e
}

func (e *egress) RoundTrip(request *http.Request) (*http.Response, error) {
	to, _ := destinationOf(request.URL) // The handlers have checked it.
	route, err := e.gate.admit(request.Context(), request.URL.Scheme, to)
	switch {
	case err != nil:
		return nil, err
	case route.guarded:
		return e.guarded.RoundTrip(request)
	}
	response, err := e.open.RoundTrip(request)
	if err == nil && route.proxy != nil && response.StatusCode == http.StatusProxyAuthRequired {
		_ = response.Body.Close() // The page is for the operator, and may quote the credentials.
		return nil, proxyRefusal(response.StatusCode)
	}
	return response, err
}

func (e *egress) close() {
	e.guarded.CloseIdleConnections()
	e.open.CloseIdleConnections()
}

// dialGuarded judges each address just before it is dialled, so that no DNS answer gets around the guard.
func (g *Gateway) dialGuarded(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: dialTimeout, Control: func(_, address string, _ syscall.RawConn) error {
		target, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return g.guard(target.Addr())
	}}
	return dialer.DialContext(ctx, network, address)
}

// vet judges a host that a proxy will dial. The proxy may pick any of its addresses, so all must be public.
func (g *Gateway) vet(ctx context.Context, host string) error {
	addresses, err := g.lookup(ctx, "ip", host)
	if _, unresolved := errors.AsType[*net.DNSError](err); unresolved && ctx.Err() == nil {
		return &refusal{host + " does not resolve on this host, so it is not known to be public, and no allow entry names it exactly"}
	}
	if err != nil {
		return err
	}
	for _, address := range addresses {
		if err := g.guard(address); err != nil {
			return err
		}
	}
	return nil
}
