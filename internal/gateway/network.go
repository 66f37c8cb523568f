package gateway

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"hubkeeper/internal/config"
)

// network is how this host reaches others: through which proxy, and trusting which CAs.
type network struct {
	proxy func(*url.URL) (*url.URL, error)
	// extraCAs is in PEM. If it is empty, roots is nil, which means the system's.
	extraCAs []byte
	roots    *x509.CertPool
}

func newNetwork(env config.Environment) (*network, error) {
	secure, secureErr := proxySetting(env, "HTTPS_PROXY")
	plain, plainErr := proxySetting(env, "HTTP_PROXY")
	extra, extraErr := extraCAs(env)
	if err := errors.Join(secureErr, plainErr, extraErr); err != nil {
		return nil, err
	}
	proxies := httpproxy.Config{HTTPSProxy: secure, HTTPProxy: plain, NoProxy: eitherCase(env, "NO_PROXY")}
	n := &network{proxy: proxies.ProxyFunc(), extraCAs: extra}
	if len(extra) > 0 {
		n.roots = x509.NewCertPool()
		n.roots.AppendCertsFromPEM(append(publicRoots(), extra...))
	}
	return n, nil
}

func eitherCase(env config.Environment, name string) string {
	return strings.TrimSpace(cmp.Or(env[name], env[strings.ToLower(name)]))
}

// proxySetting refuses what httpproxy would silently ignore. Its error leaves out the value, which may hold a password.
func proxySetting(env config.Environment, name string) (string, error) {
	value := eitherCase(env, name)
	if value == "" {
		return "", nil
	}
	if !strings.Contains(value, "://") {
		value = "http://" + value
	}
	if proxy, err := url.Parse(value); err == nil && (proxy.Scheme == "http" || proxy.Scheme == "https") {
		if _, ok := destinationOf(proxy); ok {
			return value, nil
		}
	}
	return "", fmt.Errorf("%s takes http://[USER:PASSWORD@]HOST:PORT or the same with https, with signs in the password percent-encoded", name)
}

// proxyFor returns nil for a destination that is dialled directly.
func (n *network) proxyFor(scheme string, to destination) *url.URL {
	proxy, _ := n.proxy(&url.URL{Scheme: scheme, Host: to.String()}) // It fails only under CGI.
	return proxy
}

func (n *network) tlsConfig(serverName string) *tls.Config {
	return &tls.Config{RootCAs: n.roots, ServerName: serverName, MinVersion: tls.VersionTLS12}
}

func dialDirect(ctx context.Context, network, address string) (net.Conn, error) {
	return (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, address)
}

// dialThrough opens a tunnel through the host's proxy. net/http does this only for requests of its own.
func (n *network) dialThrough(ctx context.Context, proxy *url.URL, to destination) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	address, _ := destinationOf(proxy) // proxySetting has checked it.
	conn, err := dialDirect(ctx, "tcp", address.String())
	if err != nil {
		return nil, fmt.Errorf("this host's proxy: %w", err)
	}
	stop := closeWhenDone(ctx, conn)
	if proxy.Scheme == "https" {
		conn = tls.Client(conn, n.tlsConfig(address.host))
	}
	tunnel, err := requestTunnel(conn, proxy.User, to)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		_ = conn.Close() // The cause is known already.
		return nil, fmt.Errorf("open a tunnel: %w", err)
	}
	return tunnel, nil
}

func requestTunnel(conn net.Conn, user *url.Userinfo, to destination) (net.Conn, error) {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: to.String()}, Host: to.String(), Header: http.Header{}}
	if user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return nil, err
	}
	buffered := bufio.NewReader(io.LimitReader(conn, maxHeaderBytes))
	response, err := http.ReadResponse(buffered, request) //nolint:bodyclose // The body is the tunnel.
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, proxyRefusal(response.StatusCode)
	}
	return resume(conn, buffered), nil
}

// proxyRefusal leaves out the proxy's own words, which may quote its credentials.
func proxyRefusal(status int) error {
	return fmt.Errorf("this host's proxy answered %d %s", status, http.StatusText(status))
}

func (n *network) transport() *http.Transport {
	return &http.Transport{
		Proxy:               func(request *http.Request) (*url.URL, error) { return n.proxy(request.URL) },
		DialContext:         dialDirect,
		TLSClientConfig:     n.tlsConfig(""),
		ForceAttemptHTTP2:   true,
		TLSHandshakeTimeout: handshakeTimeout,
		IdleConnTimeout:     idleTimeout,
		MaxIdleConns:        maxIdleUpstream,
		DisableCompression:  true,
		WriteBufferSize:     bufferSize,
	}
}
