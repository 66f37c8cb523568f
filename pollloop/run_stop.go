package pollloop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"hubkeeper/internal/runstate"
	"hubkeeper/provider"
	"hubkeeper/runner"
)

const (
	// A CLI gets these times to heed an interrupt and then TERM. It needs 1.6 s to end a tool and save its state.
	interruptGrace = 500 * time.Millisecond
	terminateGrace = 2500 * time.Millisecond
	// exitWait is how long a container may outlive its output.
	exitWait = 5 * time.Second
)

// stopRun ends the run, if there is one: interrupt, then TERM, then KILL. Once ctx has ended it goes straight to KILL.
func (d *driver) stopRun(ctx context.Context, stop runstate.Stop) error {
	r := d.run.Load()
	if r == nil {
		return nil
	}
	r.askStop(stop)
	var observeErr error
	if r.activity.snapshot().Phase == runstate.Working {
		// A kill in mid-stream can leave half a message, which poisons the session.
		r.session.Interrupt()
		observeErr = d.observeUntil(ctx, r, interruptGrace, true)
	}
	signalling, cancel := context.WithTimeout(ctx, terminateGrace)
	defer cancel()
	if r.sandbox.Signal(signalling, runner.Terminate) == nil {
		observeErr = errors.Join(observeErr, d.observeUntil(ctx, r, terminateGrace, false))
	}

	ctx, cancel = outlive(ctx)
	defer cancel()
	removeErr := d.removeRun(ctx, r)
	// Draining ends the provider's goroutines.
	for event := range r.session.Events() {
		if result, isResult := event.(provider.Result); isResult {
			observeErr = errors.Join(observeErr, d.noteResult(ctx, r, result))
		}
	}
	d.rotationOverdue = nil
	if stderr := r.stderr.String(); stderr != "" {
		observeErr = errors.Join(observeErr, d.opts.Store.ReportRun(ctx, r.activity.snapshot(), stderr))
	}
	return errors.Join(observeErr, d.recordRemoval(ctx, r, stop, removeErr))
}

func (d *driver) abandon(ctx context.Context, r *run, stop runstate.Stop) error {
	lost := lostRun{Stop: stop, inResume: r.hasHistory && !r.activity.hasReachedModel()}
	if err := d.stopRun(ctx, stop); err != nil {
		return err
	}
	if stop == connectionLost || stop.Reason == runstate.Crashed && d.subject == nil {
		// The runner could not even say how it ended, or confirm the death, so it is the engine that failed.
		return hostFault{lost}
	}
	return lost
}

// quiesce returns nil once no process of the conversation's is left.
func (d *driver) quiesce(ctx context.Context, stop runstate.Stop) error {
	if err := d.stopRun(ctx, stop); err != nil {
		return err
	}
	return d.settle(ctx)
}

// removeRun returns nil once the run is surely dead. Either way the driver has no run afterwards.
func (d *driver) removeRun(ctx context.Context, r *run) error {
	err := d.opts.Runner.Remove(ctx, r.id)
	// Closing the gate drops the shim's lease, which ends a run that the engine could not.
	r.gate.Close()
	if r.sandbox != nil {
		_ = r.sandbox.Close() // Its streams are of no more use, whatever it says.
	}
	r.cancel(nil)
	d.run.Store(nil)
	if !r.beats.Granted() {
		return nil // Whatever is left of it has run no CLI, and now never can.
	}
	return err
}

var connectionLost = runstate.Stop{Reason: runstate.Crashed, Detail: "the connection to the container was lost"}

// exitStop says why a run ended by itself.
func (r *run) exitStop(ctx context.Context) runstate.Stop {
	ctx, cancel := context.WithTimeout(ctx, exitWait)
	defer cancel()
	exit, err := r.sandbox.Wait(ctx)
	switch {
	case err != nil && ctx.Err() == nil:
		return connectionLost
	case err != nil:
		return runstate.Stop{Reason: runstate.Crashed, Detail: "the container's output ended"}
	}
	stop, more := runstate.Stop{Reason: runstate.Crashed}, exit.Detail
	switch exit.Reason {
	case runner.OutOfMemory:
		stop = runstate.Stop{Reason: runstate.OutOfMemory, Detail: "the container ran out of memory"}
	case runner.Evicted:
		stop = runstate.Stop{Reason: runstate.Evicted, Detail: "the container was evicted"}
	case runner.LeaseLost:
		stop = runstate.Stop{Reason: runstate.LeaseLost, Detail: "the container lost touch with its supervisor"}
	case runner.Killed:
		stop.Detail = "the container was killed"
	default:
		stop.Detail, more = fmt.Sprintf("the CLI exited with status %d", exit.Code), cmp.Or(more, r.stderr.LastLine())
	}
	if more != "" {
		stop.Detail += ": " + oneLine(more)
	}
	return stop
}
