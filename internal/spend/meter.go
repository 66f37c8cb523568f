package spend

import (
	"errors"
	"fmt"

	"github.com/google/uuid"

	"hubkeeper/internal/gateway"
	"hubkeeper/internal/plaintext"
	"hubkeeper/internal/store"
)

const (
	// maxPending bounds memory while the database is away. Past it, spend counts only for its agent's day.
	maxPending       = 10_000
	maxModelName     = 100
	maxNamedUnpriced = 100
)

type meter struct {
	ledger              *Ledger
	agent, conversation string
	turn                func() uuid.UUID
}

// Meter returns the meter for one run. turn is asked as each request begins, and returns uuid.Nil between turns.
func (l *Ledger) Meter(agent string, conversation store.Lease, turn func() uuid.UUID) gateway.Meter {
	return meter{l, agent, conversation.Name, turn}
}

// Admit lets requests past an open breaker: they cost nothing if they fail, and close it if they succeed.
func (m meter) Admit() (func(gateway.Outcome), error) {
	l := m.ledger
	key := store.SpendKey{Agent: m.agent, Conversation: m.conversation, Turn: m.turn()}
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.accounts[m.agent]
	if a == nil {
		return nil, fmt.Errorf("no agent is named %q", m.agent)
	}
	if hold, held := l.budgetHold(a); held {
		return nil, errors.New(hold.Detail)
	}
	return func(outcome gateway.Outcome) { l.settle(a, key, outcome) }, nil
}

func (l *Ledger) settle(a *account, key store.SpendKey, outcome gateway.Outcome) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if outcome.Usage.Total() > 0 {
		l.charge(a, key, outcome.Usage)
	}
	for _, usage := range outcome.Advisors {
		l.charge(a, key, usage)
	}
	if outcome.Fault != nil {
		l.noteFault(a, outcome.Fault)
	} else if outcome.Accepted {
		a.breaker.delay = 0
		l.closeBreaker(a, "a request succeeded")
	}
}

func (l *Ledger) noteFault(a *account, fault *gateway.Fault) {
	l.metrics.errors.WithLabelValues(a.Name, string(fault.Class)).Inc()
	if fault.Class.OfAccount() {
		l.trip(a, fault)
	}
}

func (l *Ledger) charge(a *account, key store.SpendKey, usage gateway.Usage) {
	l.review(a)
	key.Day, key.Model = a.day, plaintext.Cut(plaintext.Line(usage.Model), maxModelName)
	tally := store.Tally{
		Requests: 1, Input: usage.Input, Output: usage.Output, CacheRead: usage.CacheRead,
		CacheWrite5m: usage.CacheWrite5m, CacheWrite1h: usage.CacheWrite1h, LastAt: l.now(),
	}
	if usage.Estimated {
		tally.Estimated = 1
	}
	if cost, known := l.opts.Prices.cost(usage); known {
		tally.Cost = cost
	} else {
		tally.Reserve, tally.UnpricedTokens = cost, usage.Total()
		l.nameUnpriced(key.Model)
	}
	l.metrics.count(a.Name, tally)
	a.today.Add(tally)
	l.review(a)

	if _, present := l.pending[key]; !present && len(l.pending) >= maxPending {
		key = store.SpendKey{Agent: key.Agent, Day: key.Day}
	}
	tally.Add(l.pending[key])
	l.pending[key] = tally
}

func (l *Ledger) nameUnpriced(model string) {
	if !l.unpriced[model] && len(l.unpriced) < maxNamedUnpriced {
		l.unpriced[model] = true
		l.opts.Log.Warn().Str("model", model).Msg("this model's price is unknown: add it to the file in HUBKEEPER_PRICES")
	}
}
