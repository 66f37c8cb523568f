package pollloop

import (
	"context"
	"time"

	"hubkeeper/internal/runstate"
	"hubkeeper/internal/store"
)

// watchHeldStart lets an operator end a start that may be pending for minutes, while the driver waits for the runner.
// It leaves the requests to the driver, and a quick start costs no query.
func (d *driver) watchHeldStart(ctx context.Context, r *run) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(reportInterval):
		}
		// What cannot be read now is read in the next round.
		switch {
		case taken(d.slot.yield): // Only a wake ahead is asked to, before it has started.
			r.askStop(d.whyGiveWay())
		case r.activity.snapshot().Pending == "":
		case d.isAskedToStop(ctx):
			r.askStop(operatorStop)
		case d.hasOtherAgent(ctx, r):
			r.askStop(runstate.Stop{Reason: runstate.Reconfigured, Detail: "its agent changed"})
		}
	}
}

func (d *driver) isAskedToStop(ctx context.Context) bool {
	requests, _ := d.opts.Store.PendingRequests(ctx, d.lease)
	for _, request := range requests {
		if request.Kind == store.RequestStop || request.Kind == store.RequestRemove {
			return true
		}
		if request.Kind == store.RequestInterrupt {
			if open, err := d.opts.Store.OpenTurnID(ctx, d.lease.ID); err == nil && open == request.Argument {
				return true
			}
		}
	}
	return false
}

func (d *driver) hasOtherAgent(ctx context.Context, r *run) bool {
	conversation, err := d.opts.Store.Conversation(ctx, d.lease.Name)
	if err != nil {
		return false
	}
	current, err := d.opts.Agents.Get(ctx, conversation.Agent)
	return err == nil && current != r.agent
}
