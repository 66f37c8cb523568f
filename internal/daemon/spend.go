package daemon

import (
	"context"

	"hubkeeper/internal/spend"
)

// defaultAgent names the agent that the environment describes.
const defaultAgent = "default"

func (d *Daemon) openLedger(ctx context.Context) error {
	s := d.settings
	prices, err := spend.LoadPrices(s.PricesFile)
	if err != nil {
		return err
	}
	d.ledger, err = spend.Open(ctx, spend.Options{
		Store: d.store, Host: s.HostID, Prices: prices, Log: d.log,
		Agents: []spend.Agent{{
			Name: defaultAgent, BudgetUSD: s.DailyBudget, Probe: func(ctx context.Context) error { return d.gateway.Probe(ctx, s.Model) },
		}},
	})
	return err
}
