package chaos

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// mostLag is how far the plan may run ahead of its slowest sender.
const mostLag = 10 * time.Second

// clock is the plan's time. It stands still for a sender that lags, so that on a slow machine the faults still fall
// among the messages, and leave room for work.
type clock struct {
	mu     sync.Mutex
	now    time.Duration
	readAt time.Time
	// movedAt is when it last went forward.
	movedAt time.Time
	// next is when each sender's next message is due.
	next  map[string]time.Duration
	ended atomic.Bool
}

// endAfter runs faults one after another, until one fails. Then each sender's next message is its last.
func (c *clock) endAfter(faults []func() error) error {
	defer c.ended.Store(true)
	for _, inject := range faults {
		if err := inject(); err != nil {
			return err
		}
	}
	return nil
}

func newClock() *clock {
	return &clock{readAt: time.Now(), movedAt: time.Now(), next: map[string]time.Duration{}}
}

func (c *clock) expect(sender string, at time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.next[sender] = at
}

// read goes no further than mostLag past the plan's end, which every sender expects last.
func (c *clock) read() (now, stillFor time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	wall := time.Now()
	now = c.now + wall.Sub(c.readAt)
	if len(c.next) > 0 {
		now = min(now, slices.Min(slices.Collect(maps.Values(c.next)))+mostLag)
	}
	if c.readAt = wall; now > c.now {
		c.now, c.movedAt = now, wall
	}
	return c.now, wall.Sub(c.movedAt)
}

// await reports whether the time came before ctx ended.
func (c *clock) await(ctx context.Context, at time.Duration) bool {
	for {
		if now, _ := c.read(); now >= at || !sleep(ctx, max(at-now, pollEvery/5)) {
			return ctx.Err() == nil
		}
	}
}

// awaitStall returns when the clock has stood still for so long, or ctx ends.
func (c *clock) awaitStall(ctx context.Context, limit time.Duration) {
	for {
		if _, stillFor := c.read(); stillFor > limit || !sleep(ctx, time.Second) {
			return
		}
	}
}
