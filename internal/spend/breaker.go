package spend

import (
	"context"
	"errors"
	"time"

	"hubkeeper/internal/gateway"
	"hubkeeper/internal/store"
)

const (
	firstProbeDelay = time.Second
	maxProbeDelay   = time.Minute
	probeTimeout    = 30 * time.Second
)

type breaker struct {
	store.Breaker
	nextProbe time.Time
	// delay outlasts a good probe, and ends only with a run's own success. Otherwise a refusal
	// that probes do not meet, such as one for a single model, would be tried again every second.
	delay time.Duration
	// changed wakes the prober.
	changed chan struct{}
}

func (b *breaker) open() bool { return b.Cause != "" }

func (b *breaker) hold(now time.Time) (Hold, bool) {
	if !b.open() {
		return Hold{}, false
	}
	// A probe that is under way must not make a waiter spin.
	until := now.Add(max(b.nextProbe.Sub(now), firstProbeDelay))
	return Hold{Cause: b.Cause, Detail: b.Detail, Since: b.Since, Until: until}, true
}

func (b *breaker) backOff(now time.Time) {
	b.delay = min(max(2*b.delay, firstProbeDelay), maxProbeDelay)
	b.nextProbe = now.Add(b.delay)
}

// trip opens the breaker for a fault of the key or its billing.
func (l *Ledger) trip(a *account, fault *gateway.Fault) {
	b := &a.breaker
	if b.Cause == string(fault.Class) {
		return
	}
	if !b.open() {
		b.Since = l.now()
		b.backOff(b.Since)
		store.Poke(b.changed)
	}
	trouble := "the model API refuses the key"
	if fault.Class == gateway.Billing {
		trouble = "the model API reports a billing or quota problem"
	}
	b.Agent, b.Cause, b.Detail = a.Name, string(fault.Class), trouble+" ("+fault.Message+")"
	l.saveBreaker(b.Breaker)
	l.announce(a, store.Event{Kind: store.EventBreaker, Reason: b.Cause, Detail: b.Detail})
}

func (l *Ledger) closeBreaker(a *account, why string) {
	if !a.breaker.open() {
		return
	}
	a.breaker.Breaker = store.Breaker{Agent: a.Name}
	l.saveBreaker(a.breaker.Breaker)
	l.announce(a, store.Event{Kind: store.EventBreaker, Reason: "closed", Detail: why})
	l.release(CauseKeyRefused, CauseBilling)
}

// ProbeNow has every open breaker probe at once, and starts its back-off again.
func (l *Ledger) ProbeNow() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, a := range l.accounts {
		a.breaker.nextProbe, a.breaker.delay = time.Time{}, 0
		store.Poke(a.breaker.changed)
	}
}

func (l *Ledger) keepProbing(ctx context.Context, a *account) {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-a.breaker.changed:
		case <-l.probeDue(a):
			l.probe(ctx, a)
		}
	}
}

// probeDue is nil, and so never ready, while the breaker is closed.
func (l *Ledger) probeDue(a *account) <-chan time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !a.breaker.open() {
		return nil
	}
	return time.After(a.breaker.nextProbe.Sub(l.now()))
}

func (l *Ledger) probe(ctx context.Context, a *account) {
	limited, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	l.mu.Lock()
	tryKey := a.Probe
	l.mu.Unlock()
	err := tryKey(limited)
	l.mu.Lock()
	defer l.mu.Unlock()
	if ctx.Err() != nil || !a.breaker.open() {
		return
	}
	fault, _ := errors.AsType[*gateway.Fault](err)
	switch {
	case err == nil:
		l.closeBreaker(a, "a probe succeeded")
		return
	case fault != nil && fault.Class == gateway.Rejected:
		// Such a probe may never succeed, so real requests must decide.
		l.closeBreaker(a, "a probe failed, but not for the key or its billing ("+fault.Message+")")
		return
	case fault != nil:
		l.noteFault(a, fault)
	}
	a.breaker.backOff(l.now())
}
