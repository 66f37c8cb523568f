package pollloop

import (
	"context"
	"time"

	"hubkeeper/provider"
)

// observe takes in what a CLI reports, in a turn or between turns.
func (d *driver) observe(ctx context.Context, r *run, event provider.Event) error {
	r.activity.observe(event)
	switch event := event.(type) {
	case provider.Result:
		return d.noteResult(ctx, r, event)
	case provider.BackgroundTasks:
		return d.noteTasks(ctx, r, event)
	case provider.Output:
		return d.noteOutput(ctx, r)
	case provider.Text:
		d.opts.Streams.Text(d.lease, r.speaking, event.Text)
	case provider.ToolStarted:
		d.opts.Streams.ToolStarted(d.lease, r.speaking, event.ID, event.Name, event.Subject)
	case provider.ToolEnded:
		d.opts.Streams.ToolEnded(d.lease, r.speaking, event.ID)
	case provider.SessionChanged:
		return d.rotator.FollowCLI(ctx, *d.subject, event.ID)
	case provider.Renamed:
		return d.rotator.FollowNames(ctx, *d.subject)
	case provider.Compacted:
		d.compacted = true
		return d.opts.Store.RetellPins(ctx, d.lease.ID) // The CLI's summary need not have them word for word.
	}
	return nil
}

// observeUntil follows a stopping CLI until its output ends, grace runs out or, with untilResult, its turn ends.
func (d *driver) observeUntil(ctx context.Context, r *run, grace time.Duration, untilResult bool) error {
	expired := time.After(grace)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-expired:
			return nil
		case event, open := <-r.session.Events():
			err := d.observe(ctx, r, event)
			if _, isResult := event.(provider.Result); err != nil || !open || (isResult && untilResult) {
				return err
			}
		}
	}
}
