package pollloop

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"

	"hubkeeper/internal/runstate"
	"hubkeeper/rotate"
)

// errMayBeRunning keeps a run's record open, for the next owner to bury the run.
var errMayBeRunning = errors.New("a container may still be running")

func newRunID() string { return strings.ToLower(rand.Text()[:16]) }

// beginRun records a run before anything of it exists.
func (d *driver) beginRun(ctx context.Context) error {
	id := newRunID()
	if err := d.opts.Store.BeginRun(ctx, d.lease, id, d.opts.Host); err != nil {
		return err
	}
	d.openRunID = id
	return nil
}

func (d *driver) recordSandbox(ctx context.Context) (id string, err error) {
	if d.openRunID == "" {
		err = d.beginRun(ctx)
		return d.openRunID, err
	}
	id = newRunID()
	return id, d.opts.Store.AddSandbox(ctx, d.lease, d.openRunID, id)
}

// recordRemoval leaves the record open, and the files alone, if the run's death is not confirmed.
func (d *driver) recordRemoval(ctx context.Context, r *run, stop runstate.Stop, removeErr error) error {
	if removeErr == nil {
		return d.recordEnd(ctx, *d.subject, stop)
	}
	d.log.Error().Err(removeErr).Str("run", r.id).Msg("cannot confirm that the container is dead")
	d.unsettle()
	_, err := d.opts.Store.SetStop(ctx, d.lease, r.id, stop)
	return err
}

// recordEnd follows every run's death, and puts the names back within the vendor's tools' sight.
func (d *driver) recordEnd(ctx context.Context, subject rotate.Subject, stop runstate.Stop) error {
	runID := d.openRunID
	// This fenced write proves that the files are still ours.
	stop, err := d.opts.Store.SetStop(ctx, d.lease, runID, stop)
	if err != nil {
		return err
	}
	if err := d.writeNames(ctx, subject, rotate.OutsidersAndCLI); err != nil {
		return err
	}
	d.log.Info().Str("run", runID).Str("reason", string(stop.Reason)).Msg("container stopped")
	// Only now is the run closed, so that a crash before this has the next owner redo the names.
	return d.endRun(ctx, stop)
}

func (d *driver) endRun(ctx context.Context, stop runstate.Stop) error {
	if d.deathUnconfirmed {
		return errMayBeRunning
	}
	owed, err := d.opts.Store.OwedTasks(ctx, d.openRunID)
	if err != nil {
		return err
	}
	if err := d.opts.Store.EndRun(ctx, d.lease, d.openRunID, stop, newsOfCutOff(owed, stop)...); err != nil {
		return err
	}
	d.openRunID = ""
	return nil
}
