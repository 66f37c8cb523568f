package pollloop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"hubkeeper/internal/runstate"
	"hubkeeper/internal/store"
	"hubkeeper/rotate"
)

var operatorStop = runstate.Stop{Reason: runstate.Operator, Detail: "an operator asked"}

// serveRequests carries out operators' requests, between turns.
func (d *driver) serveRequests(ctx context.Context) error {
	requests, err := d.opts.Store.PendingRequests(ctx, d.lease)
	if err != nil {
		return err
	}
	for _, request := range requests {
		refusal := ""
		if request.Kind == store.RequestNames {
			if err := d.serveNames(ctx, request); err != nil {
				return err
			}
		} else if err := d.serve(ctx, request); ctx.Err() != nil || errors.Is(err, errRemoved) {
			return cmp.Or(context.Cause(ctx), err)
		} else if err != nil {
			refusal = oneLine(err.Error())
		}
		if err := d.opts.Store.EndRequest(ctx, d.lease, request.ID, refusal); err != nil {
			return err
		}
		if request.Kind == store.RequestImport {
			_ = os.Remove(d.opts.Data.Path(request.Argument)) // Only the upload's copy is at stake.
		}
	}
	return nil
}

func (d *driver) serve(ctx context.Context, request store.Request) error {
	switch request.Kind {
	case store.RequestStop:
		return d.stopForOperator(ctx)
	case store.RequestRotate:
		return d.rotateNow(ctx, rotate.Occasion{Reason: store.ReasonManual})
	case store.RequestImport:
		return d.importUpload(ctx, request.Argument)
	case store.RequestInterrupt:
		return d.endWaitingTurn(ctx, request.Argument)
	case store.RequestRemove:
		return d.remove(ctx)
	case store.RequestRestore:
		return d.restore(ctx, request.Argument)
	case store.RequestFork:
		return d.fork(ctx, request.Argument)
	default:
		return fmt.Errorf("the host that owns the conversation does not know the request %q", request.Kind)
	}
}

func (d *driver) importUpload(ctx context.Context, upload string) error {
	file, err := os.Open(d.opts.Data.Path(upload))
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if err := d.quiesce(ctx, operatorStop); err != nil {
		return err
	}
	return d.rotator.Import(ctx, *d.subject, file, info.Size())
}

func (d *driver) restore(ctx context.Context, argument string) error {
	generation, err := strconv.Atoi(argument)
	if err != nil {
		return err
	}
	if err := d.quiesce(ctx, operatorStop); err != nil {
		return err
	}
	return d.rotator.Restore(ctx, *d.subject, generation)
}

func (d *driver) fork(ctx context.Context, argument string) error {
	source, rest, _ := strings.Cut(argument, " ")
	number, title, _ := strings.Cut(rest, " ")
	generation, err := strconv.Atoi(number)
	if err != nil {
		return err
	}
	// A conversation with a run has a session, and is refused.
	if err := d.settle(ctx); err != nil {
		return err
	}
	return d.rotator.Fork(ctx, *d.subject, source, generation, title)
}

// endWaitingTurn ends a turn that is between two tries, if it is still the open one.
func (d *driver) endWaitingTurn(ctx context.Context, turnID string) error {
	if open, err := d.opts.Store.OpenTurnID(ctx, d.lease.ID); err != nil || open != turnID {
		return err
	}
	turn, err := d.opts.Store.NextTurn(ctx, d.lease)
	if err != nil {
		return err
	}
	return d.suffer(ctx, turn, lostRun{Stop: operatorStop})
}

func (d *driver) remove(ctx context.Context) error {
	if err := d.quiesce(ctx, operatorStop); err != nil {
		return err
	}
	return cmp.Or(d.opts.Store.Delete(ctx, d.lease), errRemoved)
}

// heedUrgentRequests acts in mid-turn on those that cannot wait for its end, and reports whether one is to interrupt it.
func (d *driver) heedUrgentRequests(ctx context.Context, r *run, turn *store.Turn) (interrupt bool, err error) {
	requests, err := d.opts.Store.PendingRequests(ctx, d.lease)
	for _, request := range requests {
		switch {
		case request.Kind == store.RequestStop, request.Kind == store.RequestRemove:
			r.askStop(operatorStop)
		case request.Kind == store.RequestInterrupt && request.Argument == turn.ID.String():
			interrupt = true
		case request.Kind == store.RequestInterrupt, request.Kind == store.RequestNames:
			err = errors.Join(err, d.opts.Store.EndRequest(ctx, d.lease, request.ID, "")) // Nothing is left to do for it now.
		}
	}
	return interrupt, err
}
