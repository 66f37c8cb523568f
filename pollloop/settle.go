package pollloop

import (
	"context"
	"errors"
	"fmt"
	"time"

	"hubkeeper/internal/layout"
	"hubkeeper/internal/runstate"
	"hubkeeper/internal/store"
	"hubkeeper/provider"
	"hubkeeper/rotate"
)

const (
	// runnerPatience bounds a call whose failure is an answer too, so that a runner that hangs holds up no turn.
	runnerPatience = 2 * time.Second
	removeRetry    = 500 * time.Millisecond
)

// settle makes the conversation's files safe to touch: its folders exist, its previous run is dead,
// and no rotation is half done. While a run is alive it costs nothing.
func (d *driver) settle(ctx context.Context) error {
	if err := d.confirmStorage(ctx); err != nil || d.subject != nil {
		return err
	}
	if err := d.tenure.check(); err != nil {
		return err
	}
	if err := d.opts.Data.Prepare(d.lease.Dir); err != nil {
		return fmt.Errorf("create the conversation's folders: %w", err)
	}
	home, err := d.opts.Data.Open(layout.Home(d.lease.Dir))
	if err != nil {
		return err
	}
	home.Guard = d.tenure.check
	subject := rotate.Subject{Lease: d.lease, Site: provider.Site{Home: home, WithCLI: d.withCLI}, ArchiveDir: d.opts.Runner.Locate(d.archiveMount())}
	if err = d.buryPreviousRun(ctx, subject); err == nil {
		err = d.rotator.Undo(ctx, subject)
	}
	if err != nil {
		return errors.Join(err, home.Close())
	}
	d.subject = &subject
	return nil
}

// unsettle makes the next step confirm a death that could not be confirmed now.
func (d *driver) unsettle() {
	_ = d.subject.Site.Home.Close() // A folder, with nothing to flush.
	d.subject = nil
}

func (d *driver) buryPreviousRun(ctx context.Context, subject rotate.Subject) error {
	d.openRunID = ""
	previous, err := d.opts.Store.OpenRun(ctx, d.lease)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	if err == nil {
		err = d.awaitDeath(ctx, previous)
	}
	if err != nil {
		return fmt.Errorf("confirm that the previous container is dead: %w", err)
	}
	d.openRunID = previous.ID
	return d.recordEnd(ctx, subject, runstate.Stop{Reason: runstate.Orphaned, Detail: "its end was not seen"})
}

// awaitDeath returns nil once this host's runner has removed a run of this host's, or else once the run's shim lease is surely over.
// A runner's word on another host's run proves nothing: it may simply not see it.
func (d *driver) awaitDeath(ctx context.Context, run store.OpenRun) error {
	// What a host reads after it has lost the lease may be the new owner's run.
	if err := d.tenure.check(); err != nil {
		return err
	}
	if run.DeadIn == nil {
		// If this fails, the release that follows gives the run its deadline.
		removing, cancel := outlive(ctx)
		defer cancel()
		return d.opts.Runner.Remove(removing, run.SandboxID)
	}
	deadBy := time.Now().Add(*run.DeadIn)
	for ours := run.Host == d.opts.Host && run.SandboxID == run.ID; ; {
		removing, cancel := context.WithTimeout(ctx, runnerPatience)
		err := d.opts.Runner.Remove(removing, run.SandboxID)
		cancel()
		if err == nil && ours {
			return nil
		}
		if !time.Now().Before(deadBy) {
			if err != nil {
				d.log.Warn().Err(err).Str("run", run.ID).Msg("cannot remove the previous container; going on, because its lease has run out")
			}
			return nil
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-d.draining:
			return errGiveWay
		case <-time.After(min(removeRetry, time.Until(deadBy))):
		}
	}
}
