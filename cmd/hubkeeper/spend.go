package main

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"hubkeeper/internal/api"
	"hubkeeper/internal/client"
	"hubkeeper/internal/spend"
)

type spendCommand struct {
	Name   string `arg:"" optional:"" help:"Show this conversation's turns."`
	By     string `placeholder:"WHAT" help:"Without a name: day (the default), or conversation, the dearest first."`
	Limit  string `short:"n" default:"20" placeholder:"N" help:"Show this many lines (default 20)."`
	Cursor string `help:"Go on from an earlier page."`
	report
}

func (c spendCommand) Run(ctx context.Context, daemon *client.Client) error {
	query := url.Values{"by": {c.By}, "limit": {c.Limit}, "cursor": {c.Cursor}}
	if c.Name != "" {
		return c.showTurns(ctx, daemon, query)
	}
	result, err := daemon.Spend(ctx, query)
	if err != nil {
		return err
	}
	return c.print(result, func(t *table) {
		heading := "DAY (UTC)"
		if c.By == "conversation" {
			heading = "CONVERSATION"
		}
		spendTable(t, result.Page, heading, "AGENT", func(s api.Spend) []any { return []any{cmp.Or(s.Day, s.Conversation), s.Agent} })
		for _, b := range result.Budgets {
			t.say("Agent %s has used %s of today's %s.", b.Agent, spend.Dollars(b.UsedUSD), spend.Dollars(b.DailyUSD))
		}
	})
}

func (c spendCommand) showTurns(ctx context.Context, daemon *client.Client, query url.Values) error {
	if c.By != "" {
		return errors.New("give a name or --by, not both: a conversation's spend is shown by turn")
	}
	result, err := daemon.ConversationSpend(ctx, c.Name, query)
	if err != nil {
		return err
	}
	return c.print(result, func(t *table) {
		spendTable(t, result.Page, "TURN", "MODEL", func(s api.Spend) []any {
			when := "between turns"
			if s.Turn != "" {
				when = s.LastAt.Local().Format("2006-01-02 15:04:05")
			}
			return []any{when, strings.Join(s.Models, ", ")}
		})
		if result.Total != nil {
			t.say("In all: %s.", spendCost(*result.Total))
		}
	})
}

// spendTable starts each row with the two cells that label gives.
func spendTable(t *table, page api.Page[api.Spend], first, second string, label func(api.Spend) []any) {
	if len(page.Items) == 0 {
		t.say("Nothing has been spent.")
		return
	}
	t.row(first, second, "REQUESTS", "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "COST")
	for _, s := range page.Items {
		cells := label(s)
		for _, count := range []int64{s.Requests, s.Tokens.Input, s.Tokens.Output, s.Tokens.CacheRead, s.Tokens.CacheWrite5m + s.Tokens.CacheWrite1h} {
			cells = append(cells, humanize.Comma(count))
		}
		t.row(append(cells, spendCost(s))...)
	}
	if slices.ContainsFunc(page.Items, func(s api.Spend) bool { return s.CostUSD == nil }) {
		t.say("A model's price is unknown. `hubkeeper spend NAME` shows the models, and HUBKEEPER_PRICES adds prices.")
	}
	if page.Next != "" {
		t.say("For more, add --cursor=%s", page.Next)
	}
}

func spendCost(s api.Spend) string {
	switch {
	case s.CostUSD == nil && s.CostAtLeastUSD == 0:
		return "unknown"
	case s.CostUSD == nil:
		return "at least " + spend.Dollars(s.CostAtLeastUSD)
	case s.EstimatedRequests > 0:
		return "about " + spend.Dollars(*s.CostUSD)
	}
	return spend.Dollars(*s.CostUSD)
}
