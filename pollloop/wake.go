package pollloop

import (
	"context"

	"hubkeeper/internal/store"
)

// wake starts a run for turn or, with none, for a shell or ahead of a message, on a session that is fit to resume.
func (d *driver) wake(ctx context.Context, turn *store.Turn) (rotated bool, err error) {
	if d.lease.SideOf != "" {
		if err := d.opts.Data.Prepare(d.lease.SideOf); err != nil {
			return false, hostFault{err}
		}
	}
	// What outsiders wrote while it slept must not be taken for the CLI's repeats afterwards.
	conversation, err := d.rotator.AbsorbNames(ctx, *d.subject)
	if err != nil {
		return false, hostFault{err}
	}
	next, err := d.maybeRotateContinuation(ctx, conversation.Session, turn, true)
	if err != nil {
		return false, err
	}
	if next.rotated {
		// A rename during the rotation is in the successor by now, and a CLI that is told the old title would undo it.
		if conversation, err = d.opts.Store.Conversation(ctx, d.lease.Name); err != nil {
			return false, err
		}
	}
	on := resumption{title: conversation.Names.Title.Value}
	if next.Resumable {
		on.sessionID, on.hasHistory = next.Session.ID, next.HasHistory()
		return next.rotated, d.startRun(ctx, on)
	}
	if err := d.startRun(ctx, on); err != nil {
		return false, err
	}
	r := d.run.Load()
	if r.session.ID() == "" {
		if err := d.awaitReady(ctx, r); err != nil {
			return false, err
		}
	}
	return next.rotated, d.opts.Store.StartSession(ctx, d.lease, r.session.ID())
}
