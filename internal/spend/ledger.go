// Package spend counts what agents spend, and holds their turns when a budget is spent or a key does not work.
// Its answers come from memory, and the database follows within a second.
package spend

import (
	"context"
	"fmt"
	"maps"
	"slices"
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

	breakerOpen bool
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
	opts    Options
	now     func() time.Time
	metrics *metrics
	// joined says that there may be an account with no prober yet.
	joined chan struct{}
	// news wakes the writer.
	news chan struct{}
	// writing is held by whoever writes spend. It is a channel so that a waiter can give up.
	writing chan struct{}
	// unsure is a batch that the database has not confirmed. Only the holder of writing may use it.
	unsure store.SpendBatch

	mu sync.Mutex
	// accounts only grows, because a run may outlive its agent.
	accounts map[string]*account
	pending  map[store.SpendKey]store.Tally
	chores   []chore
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
	// removed marks an agent that no longer exists, and probed one whose prober runs.
	removed, probed bool
}

// Open takes up today's spend and the open breakers. Nothing is written or probed until Run.
func Open(ctx context.Context, opts Options) (*Ledger, error) {
	l := &Ledger{
		opts: opts, now: time.Now, accounts: map[string]*account{}, news: make(chan struct{}, 1), writing: make(chan struct{}, 1),
		pending: map[store.SpendKey]store.Tally{}, unpriced: map[string]bool{}, joined: make(chan struct{}, 1),
	}
	l.metrics = newMetrics(l)
	l.SetAgents(opts.Agents)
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

// SetAgents replaces the agents. A changed budget applies at once, and an open breaker probes the key, which may be new.
func (l *Ledger) SetAgents(agents []Agent) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, a := range l.accounts {
		a.removed = true
	}
	for _, agent := range agents {
		a := l.accounts[agent.Name]
		if a == nil {
			a = &account{breaker: breaker{changed: make(chan struct{}, 1)}}
			l.accounts[agent.Name] = a
			l.metrics.initialise(agent.Name)
		}
		a.Agent, a.removed, a.breaker.nextProbe = agent, false, time.Time{}
		store.Poke(a.breaker.changed)
		l.review(a)
	}
	for _, a := range l.accounts {
		if a.removed {
			l.closeBreaker(a, "the agent was removed")
		}
	}
	store.Poke(l.joined)
}

// Run writes and probes until ctx ends, and then writes what is left. Close every gate first.
func (l *Ledger) Run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { l.keepWriting(ctx) })
	for ctx.Err() == nil {
		l.mu.Lock()
		for _, a := range l.accounts {
			if !a.probed {
				a.probed = true
				loops.Go(func() { l.keepProbing(ctx, a) })
			}
		}
		l.mu.Unlock()
		select {
		case <-ctx.Done():
		case <-l.joined:
		}
	}
	loops.Wait()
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

// Agents returns each agent's standing, in name order.
func (l *Ledger) Agents() (standings []Standing) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(l.accounts)) {
		if a := l.accounts[name]; !a.removed {
			standings = append(standings, l.standing(a))
		}
	}
	return standings
}

func (l *Ledger) standing(a *account) Standing {
	hold, held := l.hold(a)
	standing := Standing{
		Agent: a.Name, TodayUSD: a.today.Cost.USD(), BudgetUSD: a.BudgetUSD, ChargedUSD: a.charged(), UnpricedTokens: a.today.UnpricedTokens,
		breakerOpen: a.breaker.open(),
	}
	if held {
		standing.Hold = &hold
	}
	return standing
}
