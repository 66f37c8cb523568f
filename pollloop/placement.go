package pollloop

import (
	"cmp"
	"context"
	"time"

	"hubkeeper/internal/runstate"
	"hubkeeper/internal/store"
	"hubkeeper/provider"
)

// roomForMail is how many conversations to claim. A host that can start no container leaves them to those that can.
// With none such it claims them all the same, so that their senders are told why they wait.
func (l *Loop) roomForMail(ctx context.Context) int {
	free := l.slots.free()
	if free > 0 && !l.opts.Health.Fit() {
		if others, _, err := l.opts.Store.RoomElsewhere(ctx, l.opts.Host); err == nil && others > 0 {
			return 0
		}
	}
	return free
}

// countUnplaced counts the waiting conversations that no host has a free slot for. Only they are worth an idle container.
func (l *Loop) countUnplaced(ctx context.Context) (int, error) {
	unserved, err := l.opts.Store.CountUnserved(ctx, l.claimant(), l.opts.MaxContainers)
	if err != nil || unserved == 0 {
		return 0, err
	}
	others, room, err := l.opts.Store.RoomElsewhere(ctx, l.opts.Host)
	if err != nil || others == 0 {
		return unserved, err
	}
	// The first count may include a conversation that has since taken another host's last slot.
	unserved, err = l.opts.Store.CountUnserved(ctx, l.claimant(), l.opts.MaxContainers+room)
	return max(0, unserved-room), err
}

// mayFareBetterElsewhere reports whether a setback may be this host's alone, as images and keys are, while another has room.
// A run with background tasks or a shell is worth more than that chance.
func (d *driver) mayFareBetterElsewhere(ctx context.Context, trouble setback) bool {
	_, ofHost := trouble.(hostFault)
	if class := provider.FailureClass(trouble.cause()); !ofHost && class != provider.KeyRefused && class != provider.Billing {
		return false
	}
	if r := d.run.Load(); r != nil && (r.activity.inBackground() || d.shellUntil().After(time.Now())) {
		return false
	}
	_, room, err := d.opts.Store.RoomElsewhere(ctx, d.opts.Host)
	return err == nil && room > 0
}

// passOn puts a turn off and lets its conversation go, for another host to claim first.
func (d *driver) passOn(ctx context.Context, turn *store.Turn, next verdict) error {
	if err := d.stopRun(ctx, runstate.Stop{Reason: runstate.GaveWay, Detail: "another host is to try the turn"}); err != nil {
		return err
	}
	next.ShunnedHost = d.opts.Host
	return cmp.Or(d.deferTurn(ctx, turn, next), errGiveWay)
}
