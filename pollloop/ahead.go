package pollloop

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"

	"hubkeeper/internal/runstate"
	"hubkeeper/internal/store"
)

// longestReviewGap bounds how long a container that is kept warm outlives the age cap, or its agent's set-up.
const longestReviewGap = time.Minute

// lookAhead gives the slots that nothing else wants to conversations whose next message can be foreseen,
// and tells the drivers which containers are kept warm.
func (l *Loop) lookAhead(ctx, asking context.Context) error {
	var heldAgents []string
	for _, each := range l.opts.Agents.All() {
		if _, isHeld := l.opts.Ledger.Hold(each.Name); isHeld {
			heldAgents = append(heldAgents, each.Name)
		}
	}
	if free := l.slots.free(); free > 0 && l.opts.Health.Fit() {
		asked := time.Now()
		leases, err := l.opts.Store.ClaimAhead(asking, l.claimant(), heldAgents, free)
		if err != nil {
			return err
		}
		for _, lease := range leases {
			spare := l.slots.take()
			spare.ahead.Store(true)
			l.startDriver(ctx, lease, asked, spare)
		}
	}
	held := l.claimant().Held
	if len(held) == 0 {
		return nil
	}
	kept, err := l.opts.Store.KeptWarm(asking, held, heldAgents)
	if err != nil {
		return err
	}
	for _, d := range l.driversNow() {
		d.keptWarm.Store(slices.Contains(kept, d.lease.ID))
	}
	return nil
}

// wakeAhead leaves the slot at rest throughout, so that even the start gives way to a conversation that waits.
func (d *driver) wakeAhead(ctx context.Context) error {
	if d.wakesAhead = false; d.run.Load() != nil || !d.slot.ahead.Load() {
		return nil // The message came first.
	}
	if d.isDraining() || taken(d.slot.yield) {
		return errGiveWay
	}
	if err := d.opts.Store.BeginAhead(ctx, d.lease); err != nil {
		return err
	}
	err := d.wakeIdle(ctx)
	if err != nil && ctx.Err() == nil {
		d.log.Warn().Err(err).Msg("not woken ahead; a message would still wake it")
	}
	return unlessSetback(err)
}

// wakeIdle starts the run that the next turn would start, and leaves it idle.
func (d *driver) wakeIdle(ctx context.Context) error {
	if err := d.adoptPresentAgent(ctx); err != nil {
		return err
	}
	if err := d.settle(ctx); err != nil {
		return hostFault{err}
	}
	if _, err := d.wake(ctx, nil); err != nil {
		return err
	}
	d.run.Load().activity.endTurn()
	return d.opts.Store.SetState(ctx, d.lease, store.Idle)
}

// unlessSetback is for a step between turns, where a setback has no turn to put off.
func unlessSetback(err error) error {
	if _, isSetback := errors.AsType[setback](err); isSetback {
		return nil
	}
	return err
}

// putToUse precedes a prompt. A run that has idled since its start goes back under the start deadline,
// which is what finds a slow resume.
func (d *driver) putToUse(r *run, idle bool) {
	d.slot.ahead.Store(false)
	if idle && r.turnID.Load() == uuid.Nil {
		r.activity.restartClock()
	}
}

func (a *activity) restartClock() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.enter(runstate.Starting)
}

// reviewDue fires while a container rests. Any that is not kept warm is gone, or has had a turn, within its ceiling.
func (d *driver) reviewDue() <-chan time.Time {
	if d.review == nil {
		d.review = time.After(min(d.agent.Ceiling, longestReviewGap))
	}
	return d.review
}

// reviewKeptWarm does what the next wake would, for a container that never sleeps. One that it stops is woken ahead again.
func (d *driver) reviewKeptWarm(ctx context.Context, r *run) error {
	if d.review = nil; !d.keptWarm.Load() || r.activity.inBackground() || time.Now().Before(d.shellUntil()) {
		return nil
	}
	if err := d.adoptPresentAgent(ctx); err != nil || d.run.Load() == nil {
		return unlessSetback(err)
	}
	return d.rotateWarm(ctx, false)
}

// stopForOperator also keeps the conversation from being woken ahead again at once.
func (d *driver) stopForOperator(ctx context.Context) error {
	d.wakesAhead = false
	return errors.Join(d.opts.Store.LetSleep(ctx, d.lease), d.quiesce(ctx, operatorStop))
}
