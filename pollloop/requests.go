package pollloop

import (
	"context"
	"fmt"
	"os"
	"slices"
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
		if err := d.serve(ctx, request); ctx.Err() != nil {
			return context.Cause(ctx)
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
		return d.quiesce(ctx, operatorStop)
	case store.RequestRotate:
		return d.rotateNow(ctx, rotate.Occasion{Reason: store.ReasonManual})
	case store.RequestImport:
		return d.importUpload(ctx, request.Argument)
	case store.RequestRestore:
		return d.restore(ctx, request.Argument)
	case store.RequestFork:
		return d.fork(ctx, request.Argument)
	case store.RequestNames:
		if d.run.Load() != nil {
			return nil // They are written when the run stops.
		}
		if err := d.settle(ctx); err != nil {
			return err
		}
		return d.rotator.WriteNames(ctx, *d.subject, rotate.Outsiders)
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

// heedUrgentRequests acts in mid-turn on those that cannot wait for its end.
func (d *driver) heedUrgentRequests(ctx context.Context, r *run) error {
	requests, err := d.opts.Store.PendingRequests(ctx, d.lease)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(requests, func(request store.Request) bool { return request.Kind == store.RequestStop }) {
		r.askStop(operatorStop)
	}
	for _, request := range requests {
		if request.Kind == store.RequestNames {
			if err := d.opts.Store.EndRequest(ctx, d.lease, request.ID, ""); err != nil {
				return err
			}
		}
	}
	return nil
}
