package pollloop

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"hubkeeper/internal/agent"
	"hubkeeper/internal/runstate"
	"hubkeeper/internal/store"
	"hubkeeper/provider"
	"hubkeeper/rotate"
)

// faultPause keeps a fault that repeats from spinning through claims.
const faultPause = time.Second

// errGiveWay ends a driver whose slot is needed, or whose host is draining.
var errGiveWay = errors.New("giving way")

// errRemoved ends the driver of a conversation that is no more.
var errRemoved = errors.New("the conversation was removed")

// driver owns one leased conversation. All that it knows is also in the database or the transcript,
// so on any store error it just stops its run and lets the next claim recover.
type driver struct {
	*Loop
	lease  store.Lease
	tenure *tenure
	slot   *slot
	log    zerolog.Logger
	// run and keptWarm are shared with the loop and the sweeper. The rest below belongs to the driver's goroutine.
	run             atomic.Pointer[run]
	keptWarm        atomic.Bool
	mail, requested chan struct{}
	unsubscribe     []func()

	// agent is the conversation's as of its latest turn, and that of its run if it has one.
	agent *agent.Agent
	// openRunID is the run whose record is open, also while its end is being dealt with.
	openRunID string
	// deathUnconfirmed says that a sandbox of withCLI could not be removed. The driver has given up its tenure then.
	deathUnconfirmed bool
	// subject is nil until the conversation's files are safe to touch: see settle.
	subject *rotate.Subject
	// retry fires when the open turn's back-off ends, and rotationOverdue when background tasks have had their time.
	retry, rotationOverdue <-chan time.Time
	// compacted says that the CLI has compacted the session since its summary was written.
	compacted bool
	// wakesAhead says that the wake for which the conversation was claimed is still to be tried.
	wakesAhead bool
	// review is reviewDue's timer.
	review <-chan time.Time
}

func newDriver(loop *Loop, lease store.Lease, slot *slot, tenure *tenure) *driver {
	d := &driver{Loop: loop, lease: lease, slot: slot, tenure: tenure, log: loop.opts.Log.With().Str("conversation", lease.Name).Logger()}
	if slot != nil {
		slot.shellUntil, d.wakesAhead = d.shellUntil, slot.ahead.Load()
	}
	var stopMail, stopRequests func()
	d.mail, stopMail = loop.opts.Store.Subscribe(store.NewMail, lease.Name)
	d.requested, stopRequests = loop.opts.Store.Subscribe(store.Requested, lease.Name)
	d.unsubscribe = []func(){stopMail, stopRequests}
	return d
}

func (d *driver) drive(ctx context.Context) {
	err := d.work(ctx)
	stop := runstate.Stop{Reason: runstate.Shutdown}
	switch {
	case errors.Is(context.Cause(ctx), store.ErrLeaseLost), errors.Is(err, store.ErrLeaseLost):
		stop = runstate.Stop{Reason: runstate.LeaseLost}
	case err == nil, errors.Is(err, errRemoved), ctx.Err() != nil, d.isDraining():
		err = nil
	case errors.Is(err, errGiveWay):
		stop, err = d.whyGiveWay(), nil
	default:
		stop = runstate.Stop{Reason: runstate.Orphaned, Detail: oneLine(err.Error())}
	}
	if err = errors.Join(err, d.stopRun(ctx, stop)); err != nil {
		d.log.Error().Err(err).Msg("letting the conversation go; the next claim carries on")
		select {
		case <-ctx.Done():
		case <-time.After(faultPause):
		}
	}
	d.release(ctx)
}

func (d *driver) whyGiveWay() runstate.Stop {
	if _, draining := d.Load(); draining {
		return runstate.Stop{Reason: runstate.GaveWay, Detail: "the host is draining"}
	}
	return runstate.Stop{Reason: runstate.GaveWay, Detail: "another conversation needed the slot"}
}

func (d *driver) release(ctx context.Context) {
	for _, unsubscribe := range d.unsubscribe {
		unsubscribe()
	}
	if d.subject != nil {
		_ = d.subject.Site.Home.Close() // A folder, with nothing to flush.
	}
	ctx, cancel := outlive(ctx)
	defer cancel()
	if err := d.opts.Store.Release(ctx, d.lease); err != nil {
		d.log.Debug().Err(err).Msg("lease not released; it runs out by itself")
	}
}

// work returns nil when the conversation has neither a container nor anything due.
func (d *driver) work(ctx context.Context) error {
	if err := d.settle(ctx); err != nil {
		d.log.Warn().Err(err).Msg("the conversation cannot be prepared yet")
	}
	store.Poke(d.requested)
	if d.slot != nil {
		store.Poke(d.mail)
	}
	for {
		var err error
		switch {
		case taken(d.requested):
			err = d.serveRequests(ctx)
		case taken(d.mail):
			err = d.serveMail(ctx)
		case d.wakesAhead:
			err = d.wakeAhead(ctx)
		case d.run.Load() != nil:
			err = d.rest(ctx)
		case d.slot != nil && slices.Contains(d.visits.waiting(), d.lease.ID):
			err = d.wakeForShell(ctx)
		default:
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func (d *driver) serveMail(ctx context.Context) error {
	if d.slot == nil || d.isDraining() || !d.slots.work(d.slot) {
		return errGiveWay
	}
	err := d.takeTurn(ctx)
	// Resting between any two turns is what lets a busy conversation give way.
	d.markResting()
	return err
}

func (d *driver) markResting() {
	r := d.run.Load()
	d.slots.rest(d.slot, r != nil && r.activity.inBackground())
}

// evidence is what the sweeper and the record are told of a run.
func (d *driver) evidence(r *run) runstate.Snapshot {
	snapshot := r.activity.snapshot()
	snapshot.KeptWarm = d.keptWarm.Load()
	return snapshot
}

// rest waits, with a warm container, for the next thing to happen.
func (d *driver) rest(ctx context.Context) error {
	r := d.run.Load()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-d.draining:
		return errGiveWay
	case <-d.slot.yield:
		return errGiveWay
	case <-d.mail:
		store.Poke(d.mail)
	case <-d.retry:
		store.Poke(d.mail)
	case <-d.requested:
		store.Poke(d.requested)
	case <-r.stopAsked.Done():
		return d.stopRun(ctx, r.askedStop())
	case <-d.rotationOverdue:
		return d.rotateWarm(ctx, true)
	case <-d.reviewDue():
		return d.reviewKeptWarm(ctx, r)
	case event, open := <-r.session.Events():
		if !open {
			return d.stopRun(ctx, r.exitStop(ctx))
		}
		if err := d.observe(ctx, r, event); err != nil {
			return err
		}
		d.markResting()
		if _, turnEnded := event.(provider.Result); turnEnded {
			conversation, err := d.opts.Store.Conversation(ctx, d.lease.Name)
			if err != nil {
				return err
			}
			return d.afterTurn(ctx, conversation.Session)
		}
		if d.rotationOverdue != nil && !r.activity.inBackground() {
			return d.rotateWarm(ctx, false)
		}
	}
	return nil
}

func (l *Loop) isDraining() bool {
	select {
	case <-l.draining:
		return true
	default:
		return false
	}
}

// taken reports whether a signal was waiting, and consumes it.
func taken[T any](signal <-chan T) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

// outlive gives clean-up a bounded time, also after ctx has ended.
func outlive(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
}
