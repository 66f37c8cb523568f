package daemon

import (
	"context"

	"hubkeeper/internal/spend"
)

func (d *Daemon) openLedger(ctx context.Context) error {
	prices, err := spend.LoadPrices(d.settings.PricesFile)
	if err != nil {
		return err
	}
	d.ledger, err = spend.Open(ctx, spend.Options{Store: d.store, Host: d.settings.HostID, Prices: prices, Log: d.log, Agents: d.payers()})
	if err == nil {
		d.agents.OnChange(func() { d.ledger.SetAgents(d.payers()) })
	}
	return err
}

func (d *Daemon) payers() (payers []spend.Agent) {
	for _, a := range d.agents.All() {
		payers = append(payers, spend.Agent{Name: a.Name, BudgetUSD: a.BudgetUSD, Probe: func(ctx context.Context) error { return d.gateway.Probe(ctx, a) }})
	}
	return payers
}
