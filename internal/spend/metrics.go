package spend

import (
	"github.com/prometheus/client_golang/prometheus"

	"hubkeeper/internal/gateway"
	"hubkeeper/internal/store"
)

type metrics struct {
	cost, tokens, unpriced, errors *prometheus.CounterVec
	all                            []prometheus.Collector
}

// Collectors returns the ledger's metrics. The counters are this host's, since its start.
func (l *Ledger) Collectors() []prometheus.Collector { return l.metrics.all }

func newMetrics(l *Ledger) *metrics {
	m := new(metrics)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		vector := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, append([]string{"agent"}, labels...))
		m.all = append(m.all, vector)
		return vector
	}
	m.cost = counter("hubkeeper_cost_usd_total", "US dollars spent on tokens whose price is known.")
	m.tokens = counter("hubkeeper_tokens_total", "Tokens metered at the gateway.", "kind")
	m.unpriced = counter("hubkeeper_unpriced_tokens_total", "Tokens of models whose price is unknown.")
	m.errors = counter("hubkeeper_provider_errors_total", "Requests and probes that the model API refused or did not answer.", "class")
	m.all = append(m.all, standings{
		ledger:  l,
		breaker: prometheus.NewDesc("hubkeeper_breaker_open", "1 while the model API refuses the agent's key or its billing.", []string{"agent"}, nil),
		budget: prometheus.NewDesc("hubkeeper_budget_used_ratio",
			"How much of today's budget is used, on all hosts. 0 with no budget.", []string{"agent"}, nil),
	})
	return m
}

// standings reads its gauges at each scrape, as agents come and go.
type standings struct {
	ledger          *Ledger
	breaker, budget *prometheus.Desc
}

func (s standings) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- s.breaker
	descriptions <- s.budget
}

func (s standings) Collect(gauges chan<- prometheus.Metric) {
	for _, standing := range s.ledger.Agents() {
		var open, used float64
		if standing.breakerOpen {
			open = 1
		}
		if standing.BudgetUSD > 0 {
			used = standing.ChargedUSD / standing.BudgetUSD
		}
		gauges <- prometheus.MustNewConstMetric(s.breaker, prometheus.GaugeValue, open, standing.Agent)
		gauges <- prometheus.MustNewConstMetric(s.budget, prometheus.GaugeValue, used, standing.Agent)
	}
}

func (m *metrics) initialise(agent string) {
	m.count(agent, store.Tally{})
	for _, class := range gateway.FaultClasses() {
		m.errors.WithLabelValues(agent, string(class))
	}
}

func (m *metrics) count(agent string, t store.Tally) {
	m.cost.WithLabelValues(agent).Add(t.Cost.USD())
	m.unpriced.WithLabelValues(agent).Add(float64(t.UnpricedTokens))
	for kind, tokens := range map[string]int64{
		"input": t.Input, "output": t.Output, "cache_read": t.CacheRead, "cache_write_5m": t.CacheWrite5m, "cache_write_1h": t.CacheWrite1h,
	} {
		m.tokens.WithLabelValues(agent, kind).Add(float64(tokens))
	}
}
