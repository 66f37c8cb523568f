// Package spend counts what agents spend, and holds their turns when a budget is spent or a key does not work.
// Its answers come from memory, and the database follows within a second.
package spend

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"hubkeeper/internal/gateway"
	"hubkeeper/internal/store"
)

// The causes of a Hold.
const (
	CauseBudget     = "budget"
	CauseKeyRefused = string(gateway.KeyRefused)
	CauseBilling    = string(gateway.Billing)
)

// Hold is why an agent's turns must wait.
type Hold struct {
	Cause string
	// Detail is in plain words, for the sender.
	Detail string
	// Until is the budget's reset, or the next probe.
	Since, Until time.Time
}

// Standing is an agent's UTC day so far.
type Standing struct {
	Agent string
	// TodayUSD is a lower bound if there are UnpricedTokens. BudgetUSD is zero for none.
	TodayUSD, BudgetUSD float64
	// ChargedUSD is what the budget has counted, which includes unpriced tokens.
	ChargedUSD     float64
	UnpricedTokens int64
	Hold           *Hold
}

// Agent is one payer, with a key and a budget of its own.
type Agent struct {
	Name string
	// BudgetUSD is for a UTC day, and zero for none.
	BudgetUSD float64
	// Probe tries the agent's key. Its error is a *gateway.Fault.
	Probe func(context.Context) error
}

// Options configure a Ledger.
type Options struct {
	Store  *store.Store
	Host   string
	Agents []Agent
	Prices Prices
	Log    zerolog.Logger
}

// Ledger is one host's account of every agent.
type Ledger struct {
	opts     Options
	now      func() time.Time
	metrics  *metrics
	accounts map[string]*account
	// news wakes the writer.
	news chan struct{}
	// writing is held by whoever writes spend. It is a channel so that a waiter can give up.
	writing chan struct{}
	// unsure is a batch that the database has not confirmed. Only the holder of writing may use it.
	unsure store.SpendBatch

	mu      sync.Mutex
	pending map[store.SpendKey]store.Tally
	chores  []chore
	// unpriced lists the models that the log has named.
	unpriced map[string]bool
}

// account is one agent's state, under the ledger's lock.
type account struct {
	Agent
	day   string
	today store.Tally
	// spentSince is when today's budget ran out, or zero.
	spentSince time.Time
	breaker    breaker
}

// Open takes up today's spend and the open breakers. Nothing is written or probed until Run.
func Open(ctx context.Context, opts Options) (*Ledger, error) {
	l := &Ledger{
		opts: opts, now: time.Now, accounts: map[string]*account{}, news: make(chan struct{}, 1), writing: make(chan struct{}, 1),
		pending: map[store.SpendKey]store.Tally{}, unpriced: map[string]bool{},
	}
	for _, agent := range opts.Agents {
		l.accounts[agent.Name] = &account{Agent: agent, breaker: breaker{changed: make(chan struct{}, 1)}}
	}
	l.metrics = newMetrics(l)
	open, err := opts.Store.Breakers(ctx, opts.Host)
	if err != nil {
		return nil, fmt.Errorf("read the breakers: %w", err)
	}
	for _, b := range open {
		if a := l.accounts[b.Agent]; a != nil {
			a.breaker.Breaker = b // Its probe is due, since the key may have been changed.
		}
	}
	if err := l.refresh(ctx); err != nil {
		return nil, fmt.Errorf("read today's spend: %w", err)
	}
	// A budget that is still spent is no news, but one that was raised frees turns.
	l.chores = nil
	l.release(CauseBudget, CauseKeyRefused, CauseBilling)
	return l, nil
}

// Run writes and probes until ctx ends, and then writes what is left. Close every gate first.
func (l *Ledger) Run(ctx context.Context) {
	var probers sync.WaitGroup
	for _, a := range l.accounts {
		probers.Go(func() { l.keepProbing(ctx, a) })
	}
	l.keepWriting(ctx)
	probers.Wait()
	l.writeLast(ctx)
}

// Hold reports whether an agent's turns must wait.
func (l *Ledger) Hold(agent string) (Hold, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if a := l.accounts[agent]; a != nil {
		return l.hold(a)
	}
	return Hold{}, false
}

func (l *Ledger) hold(a *account) (Hold, bool) {
	if hold, held := l.budgetHold(a); held {
		return hold, true
	}
	return a.breaker.hold(l.now())
}

// Agents returns each agent's standing.
func (l *Ledger) Agents() []Standing {
	standings := make([]Standing, len(l.opts.Agents))
	for i, agent := range l.opts.Agents {
		standings[i] = l.standing(l.accounts[agent.Name])
	}
	return standings
}

func (l *Ledger) standing(a *account) Standing {
	l.mu.Lock()
	defer l.mu.Unlock()
	hold, held := l.hold(a)
	standing := Standing{
		Agent: a.Name, TodayUSD: a.today.Cost.USD(), BudgetUSD: a.BudgetUSD, ChargedUSD: a.charged(), UnpricedTokens: a.today.UnpricedTokens,
	}
	if held {
		standing.Hold = &hold
	}
	return standing
}
