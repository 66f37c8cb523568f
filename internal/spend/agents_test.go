package spend

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/gateway"
	"hubkeeper/internal/testdb"
)

func TestAgentsComeChangeAndGoWhileTheLedgerRuns(t *testing.T) {
	l, err := Open(t.Context(), Options{Store: testdb.Store(t), Host: "host", Prices: builtIn()})
	require.NoError(t, err)
	defer run(t, l)()
	probed := make(chan struct{}, 1)
	ops := Agent{Name: "ops", BudgetUSD: 1, Probe: func(context.Context) error {
		probed <- struct{}{}
		return nil
	}}
	l.SetAgents([]Agent{ops})
	require.NoError(t, request(l, "hub", oneDollar))
	assert.Equal(t, CauseBudget, held(l))
	assert.InDelta(t, 1, metric(t, l, "hubkeeper_budget_used_ratio"), 1e-9)

	ops.BudgetUSD = 2
	l.SetAgents([]Agent{ops})
	assert.Empty(t, held(l))
	require.NoError(t, request(l, "hub", gateway.Outcome{Fault: badKey}))
	<-probed

	l.SetAgents(nil)
	assert.Empty(t, l.Agents())
	assert.Empty(t, held(l))
}
