package gateway

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/agent"
	"hubkeeper/internal/config"
	"hubkeeper/internal/gateway/gatewaytest"
)

func withEgress(mode agent.EgressMode, allow ...agent.HostPattern) func(*setUp) {
	return func(s *setUp) { s.Egress = agent.Egress{Mode: mode, Allow: allow} }
}

func plainSite(t *testing.T) (port string) {
	site := serve(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "reached", r.Header.Get("Proxy-Authorization"))
	})
	_, port, _ = strings.Cut(site.Listener.Addr().String(), ":")
	return port
}

// assertVerdict tries both a tunnel and a plain request. An empty why means that both are admitted.
func (b *bed) assertVerdict(target, why string) {
	b.t.Helper()
	_, reader := b.dial("CONNECT " + target + " HTTP/1.1\r\nHost: x\r\n\r\n")
	status, err := reader.ReadString('\n')
	require.NoError(b.t, err)
	got := b.raw("GET http://" + target + "/")
	if why == "" {
		assert.Contains(b.t, status, " 200 ", target)
		assert.Equal(b.t, "reached", got.body, target)
		return
	}
	assert.Contains(b.t, status, "403 hubkeeper refused: ", target)
	assert.Contains(b.t, status, why)
	assert.Contains(b.t, got.body, why)
}

func TestPolicyDecidesWhatIsReached(t *testing.T) {
	port := plainSite(t)
	target := "127.0.0.1:" + port
	named := agent.HostPattern(target)
	for name, c := range map[string]struct {
		adjust []func(*setUp)
		why    string
	}{
		"public may add a private host": {[]func(*setUp){withEgress(agent.EgressPublic, named)}, ""},
		"a listed private host":         {[]func(*setUp){withEgress(agent.EgressAllowList, named)}, ""},
		"a secret's host is listed":     {[]func(*setUp){withEgress(agent.EgressAllowList), withToken(named)}, ""},
		"another port":                  {[]func(*setUp){withEgress(agent.EgressAllowList, "127.0.0.1"), admitLoopback}, "not on this agent's allow-list"},
		"none outranks a secret":        {[]func(*setUp){withEgress(agent.EgressNone, named), withToken(named)}, "egress is none"},
	} {
		t.Run(name, func(t *testing.T) {
			newBed(t, unreached(t).URL, c.adjust...).assertVerdict(target, c.why)
		})
	}
}

func TestDestinationIsJudgedThroughTheHostsProxy(t *testing.T) {
	proxy := gatewaytest.NewProxy(t, plainSite(t))
	public, private := netip.MustParseAddr("127.0.0.1"), netip.MustParseAddr("10.0.0.1")
	b := newBed(t, unreached(t).URL, admitLoopback, withEnv("https_proxy", proxy.URL), withEnv("HTTP_PROXY", proxy.URL),
		withEgress(agent.EgressPublic, "named.test", "*.wild.test"), func(s *setUp) {
			s.dns = map[string][]netip.Addr{"open.test": {public}, "mixed.test": {public, private}, "a.wild.test": {private}}
		})
	b.assertVerdict("OPEN.test.:80", "")
	b.assertVerdict("named.test:80", "")
	b.assertVerdict("mixed.test:80", "not the test's")
	b.assertVerdict("a.wild.test:80", "not the test's")
	b.assertVerdict("unknown.test:80", "does not resolve on this host")
	assert.Len(t, proxy.Asked(), 4)
	assert.NotContains(t, strings.Join(b.gate.Env("", ""), " "), gatewaytest.ProxyPassword)
}

func TestProxyCredentialsStayOutOfItsRefusal(t *testing.T) {
	wrong := strings.Replace(gatewaytest.NewProxy(t, plainSite(t)).URL, "hub:", "other:", 1)
	b := newBed(t, unreached(t).URL, withEnv("HTTPS_PROXY", wrong), withEnv("HTTP_PROXY", wrong), withEgress(agent.EgressAllowList, "named.test"))
	for _, line := range []string{"CONNECT named.test:443", "GET http://named.test/", "GET https://named.test/"} {
		got := b.raw(line)
		assert.Contains(t, got.body, "this host's proxy answered 407")
		assert.NotContains(t, got.body, gatewaytest.ProxyPassword)
		assert.NotContains(t, got.body, base64.StdEncoding.EncodeToString([]byte("other:"+gatewaytest.ProxyPassword)))
	}
}

func TestModelIsReachedThroughTheProxyUnderAnExtraCA(t *testing.T) {
	api := gatewaytest.NewSite(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") })
	proxy := gatewaytest.NewProxy(t, api.Port)
	b := newBed(t, "https://"+gatewaytest.Name, withEnv("HTTPS_PROXY", proxy.URL), withEnv("NODE_EXTRA_CA_CERTS", api.CAFile),
		withEnv("no_proxy", ".inside.test"), withEgress(agent.EgressNone))
	assert.Equal(t, "{}", b.do(b.post(messagesPath, "{}")).body)
	assert.Equal(t, []string{gatewaytest.Name + ":443"}, proxy.Asked())
	assert.Nil(t, b.gate.gateway.network.proxyFor("https", destination{"git.inside.test", httpsPort}))
}

func TestBadNetworkSettingIsNamed(t *testing.T) {
	for name, value := range map[string]string{
		"HTTPS_PROXY": "http://hub:pass%word@proxy.test", "HTTP_PROXY": "socks5://proxy.test:1080", "SSL_CERT_FILE": "policy.go", "NODE_EXTRA_CA_CERTS": "missing",
	} {
		_, err := New(Options{Env: config.Environment{name: value}})
		require.ErrorContains(t, err, name)
		assert.NotContains(t, err.Error(), "pass%")
	}
}
