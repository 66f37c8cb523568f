package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"hubkeeper/internal/gateway/gatewaytest"
)

func TestRefusalReachesTheAgentAndTheOperator(t *testing.T) {
	t.Parallel()
	site := gatewaytest.NewSite(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "inside") })
	proxy := gatewaytest.NewProxy(t, site.Port)
	h := eitherCLI.start(t, obey(nil), "HTTPS_PROXY="+proxy.URL, "HTTP_PROXY="+proxy.URL, "NODE_EXTRA_CA_CERTS="+site.CAFile)
	applyEgressAgents(t, h, fmt.Sprintf("agents:\n  listed: {egress: allow-list, allow: [\"localhost:%s\"]}\n  sealed: {egress: none}\n", site.Port))

	assert.Contains(t, runAs(h, "listed", "curl -sS https://localhost:"+site.Port), "inside")
	for agent, why := range map[string]string{"listed": "is not on this agent's allow-list", "sealed": "this agent's egress is none"} {
		output := runAs(h, agent, fmt.Sprintf("curl -sS https://%s; curl -sS http://%[1]s", gatewaytest.Name))
		assert.Contains(t, output, "403")
		assert.Contains(t, output, why)
		assert.Contains(t, h.OK("events", agent), why)
		assert.Contains(t, h.OK("why", agent), why)
	}
	assert.Empty(t, proxy.Asked())
}
