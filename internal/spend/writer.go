package spend

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"

	"hubkeeper/internal/store"
)

const (
	writeInterval = time.Second
	writeTimeout  = 10 * time.Second
	// lastWriteTimeout keeps a database that is down from holding up a shutdown.
	lastWriteTimeout = 3 * time.Second
	// maxChores bounds memory while the database is away. The oldest go first, so the latest state is kept.
	maxChores = 1000
)

// chore is a write that a change of state calls for.
type chore func(context.Context) error

func (l *Ledger) enqueue(write chore) {
	l.chores = newest(append(l.chores, write))
	store.Poke(l.news)
}

func newest(chores []chore) []chore { return chores[max(len(chores)-maxChores, 0):] }

func (l *Ledger) announce(a *account, event store.Event) {
	l.opts.Log.Warn().Str("agent", a.Name).Str("kind", string(event.Kind)).Str("reason", event.Reason).Msg(event.Detail)
	event.Detail = "agent " + a.Name + ": " + event.Detail
	l.enqueue(func(ctx context.Context) error { return l.opts.Store.Record(ctx, event) })
}

func (l *Ledger) release(causes ...string) {
	l.enqueue(func(ctx context.Context) error { return l.opts.Store.RetryHeld(ctx, causes...) })
}

func (l *Ledger) saveBreaker(b store.Breaker) {
	l.enqueue(func(ctx context.Context) error { return l.opts.Store.SetBreaker(ctx, l.opts.Host, b) })
}

func (l *Ledger) keepWriting(ctx context.Context) {
	tick := time.NewTicker(writeInterval)
	defer tick.Stop()
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		case <-l.news:
		}
		err := l.write(ctx, writeTimeout)
		if err != nil && !failing && ctx.Err() == nil {
			l.opts.Log.Warn().Err(err).Msg("cannot store spend; it is kept in memory, and budgets still apply")
		}
		failing = err != nil
	}
}

func (l *Ledger) writeLast(ctx context.Context) {
	if err := l.write(context.WithoutCancel(ctx), lastWriteTimeout); err != nil {
		l.opts.Log.Error().Err(err).Msg("cannot store spend; any that was only in memory is lost")
	}
}

func (l *Ledger) write(ctx context.Context, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return errors.Join(l.Flush(ctx), l.doChores(ctx))
}

func (l *Ledger) doChores(ctx context.Context) error {
	l.mu.Lock()
	chores := l.chores
	l.chores = nil
	l.mu.Unlock()
	for i, write := range chores {
		if err := write(ctx); err != nil {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.chores = newest(append(chores[i:], l.chores...))
			return err
		}
	}
	return nil
}

// Flush stores all that this host has metered, and takes up what other hosts have spent today.
func (l *Ledger) Flush(ctx context.Context) error {
	select {
	case l.writing <- struct{}{}:
		defer func() { <-l.writing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := l.confirm(ctx); err != nil {
		return err
	}
	l.mu.Lock()
	l.unsure, l.pending = store.SpendBatch{ID: uuid.New(), Tallies: l.pending}, map[store.SpendKey]store.Tally{}
	l.mu.Unlock()
	if err := l.confirm(ctx); err != nil {
		return err
	}
	return l.refresh(ctx)
}

func (l *Ledger) confirm(ctx context.Context) error {
	if len(l.unsure.Tallies) == 0 {
		return nil
	}
	err := l.opts.Store.AddSpend(ctx, l.opts.Host, l.unsure)
	if err == nil {
		l.unsure = store.SpendBatch{}
	}
	return err
}

// refresh sets each agent's day to what is stored plus what is pending. No batch may be unsure.
func (l *Ledger) refresh(ctx context.Context) error {
	day := dayOf(l.now())
	stored, err := l.opts.Store.SpendOn(ctx, day)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if day != dayOf(l.now()) {
		return nil
	}
	for _, a := range l.accounts {
		a.day, a.today = day, store.Tally{}
	}
	for _, line := range stored {
		if a := l.accounts[line.Agent]; a != nil {
			a.today = line.Tally
		}
	}
	for key, tally := range l.pending {
		if key.Day == day {
			l.accounts[key.Agent].today.Add(tally)
		}
	}
	for _, a := range l.accounts {
		l.review(a)
	}
	return nil
}
