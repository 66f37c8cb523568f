// Package pollloop claims conversations that have work, and owns their runs.
//
// The Loop claims and renews leases. Each lease has one driver, a goroutine that takes the conversation's turns
// and requests in order, and is the only one to start, stop or rotate anything of that conversation.
package pollloop

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"hubkeeper/internal/agent"
	"hubkeeper/internal/gateway"
	"hubkeeper/internal/health"
	"hubkeeper/internal/layout"
	"hubkeeper/internal/live"
	"hubkeeper/internal/runstate"
	"hubkeeper/internal/spend"
	"hubkeeper/internal/store"
	"hubkeeper/internal/tools"
	"hubkeeper/provider"
	"hubkeeper/rotate"
	"hubkeeper/runner"
)

const (
	// pollInterval is the safety net under signals, and what notices the end of a back-off.
	pollInterval = time.Second
	// signalGap gathers a flood of signals into few rounds of claims, since every host hears each one.
	signalGap = 10 * time.Millisecond
	// maxUpkeep bounds the drivers that hold no slot.
	maxUpkeep = 8
	// lendAfter is how long a turn may go on while it is owed an answer, before it counts as waiting for that.
	lendAfter = 10 * time.Second
)

// Agents looks up the set-ups that conversations run with.
type Agents interface {
	// Get returns the same value for as long as the agent is unchanged, and needs no query then.
	Get(ctx context.Context, ref store.AgentRef) (*agent.Agent, error)
	All() []*agent.Agent
}

// Options are what a Loop works with.
type Options struct {
	Store     *store.Store
	Runner    runner.Runner
	Gateway   *gateway.Gateway
	Ledger    *spend.Ledger
	Health    *health.Monitor
	Data      layout.Data
	Agents    Agents
	Providers provider.Set
	Tools     *tools.Kit
	Streams   *live.Hub
	Log       zerolog.Logger

	Host          string
	Lease         time.Duration
	MaxContainers int
	OutageLimit   time.Duration
}

// Loop is one host's poll loop.
type Loop struct {
	opts    Options
	rotator *rotate.Rotator
	slots   *slots
	visits  visits
	// again asks for another round of claims.
	again    chan struct{}
	draining chan struct{}
	drain    func()
	running  sync.WaitGroup
	// swept means that the fleet's leases have been read since the last poll. It belongs to the goroutine that claims.
	swept bool
	// lookedAhead is the same for the wakes that can be foreseen, so a flood of mail costs no query for them.
	lookedAhead bool

	mu      sync.Mutex
	drivers map[int64]*driver
}

// New returns a Loop that does nothing until Run.
func New(opts Options) *Loop {
	l := &Loop{
		opts: opts, slots: newSlots(opts.MaxContainers), drivers: map[int64]*driver{},
		rotator: &rotate.Rotator{Archives: rotate.Archives{Store: opts.Store, Providers: opts.Providers, Data: opts.Data, Log: opts.Log}},
		again:   make(chan struct{}, 1), draining: make(chan struct{}),
	}
	l.drain = sync.OnceFunc(func() { close(l.draining) })
	return l
}

// Run returns once Drain has let every turn end, or ctx has ended and every run is killed.
// Either way nothing is lost: an open turn goes on under the next owner.
func (l *Loop) Run(ctx context.Context) {
	renewing, stopRenewing := context.WithCancel(ctx)
	var renewer sync.WaitGroup
	renewer.Go(func() { l.renewLeases(renewing) })
	renewer.Go(func() { l.reportRuns(renewing) })
	renewer.Go(func() { l.opts.Store.ClearStalls(renewing, l.opts.Lease) })
	l.claimUntilDrained(ctx)
	l.running.Wait()
	stopRenewing()
	renewer.Wait()
}

// Drain stops claims and new turns. It does not block, and is safe to repeat.
func (l *Loop) Drain() { l.drain() }

// SetDraining is a Drain that can be undone, and under which operators' requests are still carried out.
func (l *Loop) SetDraining(draining bool) {
	l.slots.setClosed(draining)
	store.Poke(l.again)
}

// Load returns how many slots are in use, and whether the host takes new work.
func (l *Loop) Load() (containers int, draining bool) {
	held, closed := l.slots.state()
	return held, closed || l.isDraining()
}

func (l *Loop) claimUntilDrained(ctx context.Context) {
	claimable, unsubscribe := l.opts.Store.Subscribe(store.Claimable, "")
	defer unsubscribe()
	foreseen, stopForeseeing := l.opts.Store.Subscribe(store.Foreseen, "")
	defer stopForeseeing()
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	failing, beat := false, l.opts.Health.Watch("poll", l.opts.Lease+3*pollInterval)
	var signalled time.Time
	for {
		err := l.claim(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			l.opts.Log.Error().Err(err).Msg("cannot claim work; trying again every second")
		} else if err == nil && failing {
			l.opts.Log.Info().Msg("claiming work again")
		}
		if failing = err != nil; !failing {
			beat()
		}
		select {
		case <-ctx.Done():
			return
		case <-l.draining:
			return
		case <-claimable:
			time.Sleep(signalGap - time.Since(signalled))
			signalled = time.Now()
		case <-l.again:
		case <-foreseen:
			l.lookedAhead = false
		case <-poll.C:
			l.swept, l.lookedAhead = false, false
		}
	}
}

func (l *Loop) claim(ctx context.Context) error {
	asking, cancel := context.WithTimeout(ctx, l.opts.Lease)
	defer cancel()
	if l.standsAside(asking) {
		return nil
	}
	shells, err := l.claimForShells(ctx, asking)
	if err != nil {
		return err
	}
	if free := l.roomForMail(asking); free > 0 {
		asked := time.Now()
		leases, err := l.opts.Store.ClaimMail(asking, l.claimant(), free)
		if err != nil {
			return err
		}
		for _, lease := range leases {
			l.startDriver(ctx, lease, asked, l.slots.take())
		}
	}
	unserved := 0
	if l.slots.free() == 0 {
		if unserved, err = l.countUnplaced(asking); err == nil && unserved > 0 {
			err = l.lendSlot(ctx, asking)
		}
		if err != nil {
			return err
		}
		unserved += shells
	}
	l.slots.demand(unserved)

	asked, claimant := time.Now(), l.claimant()
	withSlot, _ := l.slots.state()
	room, claimUpkeep := max(0, maxUpkeep-(len(claimant.Held)-withSlot)), l.opts.Store.ClaimUpkeep
	if l.swept {
		claimUpkeep = l.opts.Store.ClaimRequested
	}
	leases, err := claimUpkeep(asking, claimant, room)
	l.swept = l.swept || err == nil && len(leases) < room
	for _, lease := range leases {
		l.startDriver(ctx, lease, asked, nil)
	}
	if err != nil || l.lookedAhead {
		return err
	}
	l.lookedAhead = true
	return l.lookAhead(ctx, asking)
}

// lendSlot goes one container over the limit when every slot is held by an agent that waits, in its turn, for another.
func (l *Loop) lendSlot(ctx, asking context.Context) error {
	var holders []int64
	for _, d := range l.driversNow() {
		if d.slot != nil {
			holders = append(holders, d.lease.ID)
		}
	}
	lent := len(holders) - l.opts.MaxContainers
	if _, closed := l.slots.state(); closed || lent < 0 {
		return nil
	}
	asked := time.Now()
	leases, err := l.opts.Store.ClaimAwaited(asking, l.claimant(), holders, lendAfter, lent)
	for _, lease := range leases {
		l.opts.Log.Info().Str("conversation", lease.Name).Msg("lending a slot, because every container waits for another agent")
		l.startDriver(ctx, lease, asked, l.slots.take())
	}
	return err
}

func (l *Loop) claimant() store.Claimant {
	l.mu.Lock()
	defer l.mu.Unlock()
	return store.Claimant{Host: l.opts.Host, Term: l.opts.Lease, Held: slices.Collect(maps.Keys(l.drivers))}
}

// startDriver takes a nil slot for upkeep, which needs no container.
func (l *Loop) startDriver(ctx context.Context, lease store.Lease, asked time.Time, slot *slot) {
	ctx, lose := context.WithCancelCause(ctx)
	d := newDriver(l, lease, slot, newTenure(asked, l.opts.Lease, lose))
	l.mu.Lock()
	l.drivers[lease.ID] = d
	l.mu.Unlock()
	l.running.Go(func() {
		d.drive(ctx)
		d.tenure.end()
		l.mu.Lock()
		delete(l.drivers, lease.ID)
		l.mu.Unlock()
		l.slots.release(slot)
		store.Poke(l.again)
	})
}

func (l *Loop) driversNow() []*driver {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Values(l.drivers))
}

// Runs returns the evidence on every run that this host owns.
func (l *Loop) Runs() []runstate.Snapshot {
	var snapshots []runstate.Snapshot
	for _, d := range l.driversNow() {
		if r := d.run.Load(); r != nil {
			snapshots = append(snapshots, d.evidence(r))
		}
	}
	return snapshots
}

// Stop asks a run's driver to stop it, unless the run has made progress since it was seen.
func (l *Loop) Stop(seen runstate.Snapshot, stop runstate.Stop) {
	for _, d := range l.driversNow() {
		if r := d.run.Load(); r != nil && r.id == seen.RunID && r.activity.snapshot().ProgressAt.Equal(seen.ProgressAt) {
			r.askStop(stop)
		}
	}
}

// StopAll asks every driver to stop its run in good order.
func (l *Loop) StopAll(stop runstate.Stop) {
	for _, d := range l.driversNow() {
		if r := d.run.Load(); r != nil {
			r.askStop(stop)
		}
	}
}
