package pollloop

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/google/uuid"

	"hubkeeper/internal/envelope"
	"hubkeeper/internal/store"
	"hubkeeper/provider"
)

// errNotNeeded ends a scheduled turn whose check found nothing to wake the model for.
var errNotNeeded = errors.New("the turn is not needed")

// spoken is what is delivered of a reply. A sender through the API waits for one, so gets it whatever it says.
func spoken(source store.Source, reply string) string {
	if source != store.FromAPI && strings.TrimSpace(reply) == envelope.NothingToSay {
		return ""
	}
	return reply
}

// takeTurn tries the conversation's next turn once, and commits its ending or its setback.
func (d *driver) takeTurn(ctx context.Context) error {
	turn, err := d.opts.Store.NextTurn(ctx, d.lease)
	if err != nil || turn == nil || turn.Paused {
		return err
	}
	if turn.Wait > 0 {
		d.retry = time.After(turn.Wait)
		return nil
	}
	ended, err := d.try(ctx, turn)
	for followOns := 1; err == nil && ended.underWay; followOns++ {
		turn, ended, err = d.followOn(ctx, turn, ended.Ending, followOns < maxFollowOns)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err == nil {
		return d.endTurn(ctx, turn, ended.Ending)
	}
	if errors.Is(err, errNotNeeded) {
		return d.endTurn(ctx, turn, store.Ending{Unheard: true})
	}
	if cause, isSetback := errors.AsType[setback](err); isSetback {
		return d.suffer(ctx, turn, cause)
	}
	return err
}

// suffer ends a turn, or puts it off, after a setback.
func (d *driver) suffer(ctx context.Context, turn *store.Turn, cause setback) error {
	if fault, ok := cause.(modelFault); ok && fault.Class.Outage() {
		// The CLI only saw the gateway refuse. The ledger knows whether that was for the budget, or for a cap that passes for a rate limit.
		if hold, isHeld := d.opts.Ledger.Hold(turn.Agent.Name); isHeld && hold.Cause != string(fault.Class) {
			cause = held{hold}
		}
	}
	cause = d.blameStorage(cause)
	// The answer may have been finished just as the run was lost.
	sofar, _ := d.progressOf(ctx, turn) // What cannot be read now is read before the next try.
	if err := d.settleSteers(ctx, turn, sofar); err != nil {
		return err
	}
	if sofar.Progress == provider.Finished {
		return d.endTurn(ctx, turn, sofar.answer())
	}
	next := cause.decide(turn.Setbacks, d.opts.OutageLimit)
	if next.Crashes > turn.Crashes {
		// An engine that shuts down stops its containers, which looks like their crash.
		if err := d.checkRunner(ctx); err != nil {
			cause = hostFault{err}
			next = cause.decide(turn.Setbacks, d.opts.OutageLimit)
		}
	}
	next.Cause, next.Detail = cause.cause(), cause.Error()
	d.log.Warn().Stringer("turn", turn.ID).Str("cause", cause.Error()).Bool("given_up", next.failure != "").Msg("turn interrupted")
	if next.failure != "" {
		unheard := sofar.Progress == provider.Absent
		if next.poison {
			unheard = d.shedPoison(ctx)
		}
		return d.endTurn(ctx, turn, store.Ending{Error: next.failure, Unheard: unheard, Poison: next.poison, Cause: next.Cause})
	}
	if d.mayFareBetterElsewhere(ctx, cause) {
		return d.passOn(ctx, turn, next)
	}
	if next.delay == 0 {
		store.Poke(d.mail)
	} else {
		d.retry = time.After(next.delay)
	}
	return d.deferTurn(ctx, turn, next)
}

// deferTurn puts a turn off, unless its agent was changed during the try: that change found no back-off to cut short.
func (d *driver) deferTurn(ctx context.Context, turn *store.Turn, next verdict) error {
	if err := d.opts.Store.DeferTurn(ctx, d.lease, turn.ID, next.Setbacks, next.delay); err != nil || next.delay == 0 {
		return err
	}
	return d.opts.Store.RetryIfReassigned(ctx, d.lease.Name, turn.Agent)
}

func (d *driver) checkRunner(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, runnerPatience)
	defer cancel()
	return d.opts.Runner.Check(ctx, d.agent.Image)
}

func (d *driver) endTurn(ctx context.Context, turn *store.Turn, ending store.Ending) error {
	// A signal that came during the turn is covered by the answer to EndTurn.
	taken(d.mail)
	ending.Reply = spoken(turn.Source, ending.Reply)
	after, err := d.opts.Store.EndTurn(ctx, d.lease, turn.ID, ending)
	if err != nil {
		return err
	}
	d.retry = nil
	if after.More {
		store.Poke(d.mail)
	}
	d.log.Info().Stringer("turn", turn.ID).Bool("answered", ending.Error == "").Msg("turn ended")
	if r := d.run.Load(); r != nil {
		r.hasHistory = r.hasHistory || !ending.Unheard
	}
	if ending.FollowOn != uuid.Nil {
		return nil // A rotation now would have that turn start over.
	}
	return d.afterTurn(ctx, after.Session)
}

// afterTurn follows every turn, also one that the CLI began by itself. Its reply is committed, so nobody waits for this.
func (d *driver) afterTurn(ctx context.Context, session store.Session) error {
	if d.run.Load() != nil {
		if err := d.checkCaps(ctx, session, false); err != nil {
			return err
		}
	}
	if d.compacted && d.subject != nil {
		d.compacted = false
		if err := d.rotator.RefreshSummary(ctx, *d.subject); err != nil {
			d.log.Warn().Err(err).Msg("cannot refresh the summary after a compaction")
		}
	}
	return nil
}
