package pollloop

import (
	"cmp"
	"context"
	"errors"
	"time"

	"hubkeeper/internal/runstate"
	"hubkeeper/internal/store"
	"hubkeeper/rotate"
)

// continuation is what the next run resumes.
type continuation struct {
	rotate.Snapshot
	rotated bool
}

// rotateWarm checks the caps between the turns of a warm container, so that a busy hub rotates too.
func (d *driver) rotateWarm(ctx context.Context, endTasks bool) error {
	conversation, err := d.opts.Store.Conversation(ctx, d.lease.Name)
	if err != nil {
		return err
	}
	return d.checkCaps(ctx, conversation.Session, endTasks)
}

// checkCaps is rotateWarm for a session that has just been read.
func (d *driver) checkCaps(ctx context.Context, session store.Session, endTasks bool) error {
	_, err := d.maybeRotateContinuation(ctx, session, nil, endTasks)
	if cause, isSetback := errors.AsType[setback](err); isSetback {
		d.log.Error().Err(cause).Msg("cannot rotate now; the next wake tries again")
		d.rotationOverdue = nil
		return nil
	}
	return err
}

// maybeRotateContinuation rotates the session if it is past a cap or cannot go on. It runs before every resume,
// with the pending turn, and after every turn of a warm container, with none. Unless endTasks is set,
// live background tasks put a rotation off by up to one ceiling.
func (d *driver) maybeRotateContinuation(ctx context.Context, session store.Session, pending *store.Turn, endTasks bool) (continuation, error) {
	snapshot, err := d.rotator.Measure(d.subject.Site.Home, session)
	if err != nil {
		return continuation{}, hostFault{err}
	}
	unchanged := continuation{Snapshot: snapshot}
	reason := rotate.Caps{Bytes: d.agent.RotateBytes, Age: d.agent.RotateAge, Provider: d.agent.Provider}.Due(snapshot, time.Now())
	if d.lease.SideOf != "" && snapshot.HasHistory() {
		if over, err := d.opts.Store.FreshRunIsOver(ctx, d.lease); err != nil {
			return unchanged, err
		} else if over {
			reason = store.ReasonFresh
		}
	}
	if pending != nil && session.ID != "" {
		reason = cmp.Or(pending.Rescue, reason)
	}
	if reason == "" {
		d.rotationOverdue = nil
		return unchanged, nil
	}
	// A hub with mail always waiting never rests, so the timer is heeded here too.
	if r := d.run.Load(); r != nil && !endTasks && !taken(d.rotationOverdue) && r.activity.inBackground() {
		if d.rotationOverdue == nil {
			d.rotationOverdue = time.After(d.agent.Ceiling)
		}
		return unchanged, nil
	}
	if reason.Rescue() {
		if err := d.admitRescue(ctx, snapshot, reason, pending); err != nil {
			return unchanged, err
		}
	}

	err = d.rotateNow(ctx, rotate.Occasion{Reason: reason})
	if err != nil && (reason.Rescue() || snapshot.Provider != d.agent.Provider || d.subject == nil) {
		return unchanged, hostFault{err}
	}
	if err != nil {
		// An oversized session may still answer, which beats silence. But a switch that failed may have committed.
		d.log.Error().Err(err).Str("reason", string(reason)).Msg("cannot rotate; carrying on with the session as it is")
	}
	conversation, err := d.rotator.AbsorbNames(ctx, *d.subject)
	if err != nil {
		return unchanged, hostFault{err}
	}
	if snapshot, err = d.rotator.Measure(d.subject.Site.Home, conversation.Session); err != nil {
		return unchanged, hostFault{err}
	}
	rotated := conversation.Session.Generation != session.Generation
	if rotated && pending != nil {
		pending.Rescue, pending.Rescued = "", pending.Rescued || reason.Rescue()
	}
	return continuation{Snapshot: snapshot, rotated: rotated}, nil
}

// rotateNow stops the run first: files change only while no agent process runs.
func (d *driver) rotateNow(ctx context.Context, occasion rotate.Occasion) error {
	if r := d.run.Load(); r != nil {
		occasion.EndedTasks = r.activity.snapshot().Background
	}
	if err := d.quiesce(ctx, runstate.Stop{Reason: runstate.Rotation, Detail: rotate.Explain(occasion.Reason)}); err != nil {
		return err
	}
	if occasion.Reason == store.ReasonManual {
		if err := d.adoptPresentAgent(ctx); err != nil {
			return err
		}
	}
	occasion.Into = d.agent.Provider
	if err := d.rotator.Rotate(ctx, *d.subject, occasion); err != nil {
		if !errors.Is(err, rotate.ErrNoSession) {
			d.record(ctx, store.Event{Kind: store.EventRotationFailed, Reason: string(occasion.Reason), Detail: oneLine(err.Error())})
		}
		return err
	}
	d.compacted = false
	// The seed has an operator's latest names. Until that is recorded, they would beat an outsider's later ones.
	_ = d.writeNames(ctx, *d.subject, rotate.Outsiders) // The rotation stands, and the caller meets the store's fault at its next step.
	return nil
}
