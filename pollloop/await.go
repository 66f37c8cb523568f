package pollloop

import (
	"context"
	"time"

	"github.com/google/uuid"

	"hubkeeper/internal/store"
	"hubkeeper/provider"
)

// The sender hears of the CLI's own retries from this attempt or this delay on. Less is a blip.
const (
	noticeAttempt = 3
	noticeDelay   = 5 * time.Second
)

// await follows a turn to its result. After any setback but an outage or an interrupt, the run is gone.
func (d *driver) await(ctx context.Context, r *run, turn *store.Turn, steerable bool) (outcome, error) {
	requested := false
	var interruptIgnored <-chan time.Time
	s := &steering{prompt: turn.PromptID, closed: !steerable}
	defer func() {
		r.speaking = uuid.Nil
		if requested {
			store.Poke(d.requested)
		}
	}()
	for {
		// Every way out of a turn looks for mail anew, so a signal may be used up here.
		var mail <-chan struct{}
		if s.hasRoom() {
			mail = d.mail
		}
		select {
		case <-mail:
			if err := d.steer(ctx, r, turn, s); err != nil {
				return outcome{}, err
			}
		case <-ctx.Done():
			return outcome{}, context.Cause(ctx)
		case <-r.stopAsked.Done():
			return outcome{}, d.abandon(ctx, r, r.askedStop())
		case <-d.requested:
			requested = true
			interrupt, err := d.heedUrgentRequests(ctx, r, turn)
			if err != nil {
				return outcome{}, err
			}
			if interrupt && interruptIgnored == nil {
				r.session.Interrupt()
				interruptIgnored, s.closed = time.After(terminateGrace), true
			}
		case <-interruptIgnored:
			r.askStop(operatorStop)
		case event, open := <-r.session.Events():
			if !open {
				return outcome{}, d.abandon(ctx, r, r.exitStop(ctx))
			}
			if err := d.observe(ctx, r, event); err != nil {
				return outcome{}, err
			}
			switch event := event.(type) {
			case provider.Retrying:
				if err := d.noticeRetries(ctx, r, turn, event); err != nil {
					return outcome{}, err
				}
			case provider.Consumed:
				d.noteConsumed(r, turn, s, event.PromptID)
			case provider.Result:
				if interrupted := interruptIgnored != nil; s.endsTurn(event, interrupted) {
					return d.accept(ctx, r, turn, s, event, interrupted)
				}
			}
		}
	}
}

func (d *driver) noticeRetries(ctx context.Context, r *run, turn *store.Turn, retry provider.Retrying) error {
	if turn.Notice != "" || (retry.Attempt < noticeAttempt && time.Until(r.activity.snapshot().RetryAt).Round(time.Second) < noticeDelay) {
		return nil
	}
	fault := modelFault{retry.Failure}
	turn.Notice, turn.Cause, turn.Detail = outageNotice(fault), fault.cause(), fault.Error()
	return d.opts.Store.Notify(ctx, d.lease, turn.ID, turn.Setbacks)
}

func (d *driver) accept(ctx context.Context, r *run, turn *store.Turn, s *steering, result provider.Result, interrupted bool) (outcome, error) {
	r.activity.endTurn()
	if result.Failure == nil {
		if err := d.settleSteers(ctx, turn, progress{unheard: s.dropped}); err != nil {
			return outcome{}, err
		}
		return outcome{Ending: store.Ending{Reply: result.Reply, FollowOn: s.waiting}, underWay: s.waiting != uuid.Nil}, nil
	}
	if interrupted {
		return outcome{}, lostRun{Stop: operatorStop}
	}
	fault := modelFault{*result.Failure}
	if stop, needed := fault.stop(); needed {
		if err := d.stopRun(ctx, stop); err != nil {
			return outcome{}, err
		}
	}
	return outcome{}, fault
}
