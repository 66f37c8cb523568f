package pollloop

import (
	"context"
	"slices"
	"sync"
	"time"

	"hubkeeper/internal/shim"
	"hubkeeper/internal/store"
)

const (
	renewalsPerLease = 5
	// trustedShare of a lease is acted on. The rest is the margin in which an agent dies before anyone may replace it.
	trustedShare = 0.9
)

// tenure is a lease on this host's monotonic clock. It counts from before the database was asked,
// so it always runs out first, and then ends both the driver and the run.
type tenure struct {
	term  time.Duration
	lose  context.CancelCauseFunc
	timer *time.Timer

	mu    sync.Mutex
	until time.Time
	beats *shim.Lease
}

func newTenure(asked time.Time, lease time.Duration, lose context.CancelCauseFunc) *tenure {
	t := &tenure{term: time.Duration(float64(lease) * trustedShare), lose: lose}
	t.until = asked.Add(t.term)
	t.timer = time.AfterFunc(time.Until(t.until), t.end)
	return t
}

func (t *tenure) renewed(asked time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.timer.Stop() {
		return
	}
	t.until = asked.Add(t.term)
	t.timer.Reset(time.Until(t.until))
	if t.beats != nil {
		t.beats.Extend(t.until)
	}
}

// newBeats returns what keeps the next run's shim informed.
func (t *tenure) newBeats() *shim.Lease {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.beats = shim.NewLease()
	t.beats.Extend(t.until)
	return t.beats
}

func (t *tenure) end() {
	t.lose(store.ErrLeaseLost)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.timer.Stop()
}

func (l *Loop) renewLeases(ctx context.Context) {
	ticker := time.NewTicker(l.opts.Lease / renewalsPerLease)
	defer ticker.Stop()
	beat := l.opts.Health.Watch("leases", l.opts.Lease)
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if err := l.renew(ctx, l.driversNow()); err == nil {
				beat()
			} else if ctx.Err() == nil {
				l.opts.Log.Warn().Err(err).Msg("cannot renew leases; agents stop if this lasts")
			}
		}
	}
}

func (l *Loop) renew(ctx context.Context, drivers []*driver) error {
	if len(drivers) == 0 {
		return nil
	}
	leases := make([]store.Lease, len(drivers))
	for i, d := range drivers {
		leases[i] = d.lease
	}
	ctx, cancel := context.WithTimeout(ctx, l.opts.Lease/2)
	defer cancel()
	asked := time.Now()
	renewals, err := l.opts.Store.Renew(ctx, leases, l.opts.Lease)
	if err != nil {
		return err
	}
	for _, d := range drivers {
		at := slices.IndexFunc(renewals, func(r store.Renewal) bool { return r.ID == d.lease.ID })
		if at < 0 {
			d.tenure.end()
			continue
		}
		d.tenure.renewed(asked)
		if renewals[at].Mail {
			store.Poke(d.mail)
		}
		if renewals[at].Requests {
			store.Poke(d.requested)
		}
	}
	return nil
}
