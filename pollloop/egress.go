package pollloop

import (
	"context"
	"sync"
	"time"

	"hubkeeper/internal/store"
)

// An agent can be refused thousands of times a second. The timeline gets each host once a window, and only so many hosts.
const (
	refusalWindow = time.Minute
	refusalHosts  = 10
)

// gateObserver is what the gateway tells about one run.
type gateObserver struct {
	*activity
	record func(store.Event)

	mu      sync.Mutex
	since   time.Time
	refused map[string]bool
}

// EgressRefused implements gateway.Observer.
func (o *gateObserver) EgressRefused(host, why string) {
	o.mu.Lock()
	if time.Since(o.since) > refusalWindow {
		o.since, o.refused = time.Now(), map[string]bool{}
	}
	news := !o.refused[host] && len(o.refused) < refusalHosts
	if news {
		o.refused[host] = true
	}
	o.mu.Unlock()
	if news {
		o.record(store.Event{Kind: store.EventEgressRefused, Detail: oneLine(host) + ": " + oneLine(why)})
	}
}

// record puts an event of the conversation on the timeline. The work goes on if that fails.
func (d *driver) record(ctx context.Context, event store.Event) {
	ctx, cancel := outlive(ctx)
	defer cancel()
	event.Conversation = d.lease.Name
	if err := d.opts.Store.Record(ctx, event); err != nil {
		d.log.Warn().Err(err).Str("kind", string(event.Kind)).Msg("cannot record an event")
	}
}
