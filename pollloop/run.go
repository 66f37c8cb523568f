package pollloop

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"hubkeeper/internal/agent"
	"hubkeeper/internal/gateway"
	"hubkeeper/internal/runstate"
	"hubkeeper/internal/shim"
	"hubkeeper/internal/store"
	"hubkeeper/internal/tail"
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

// run is one container's life.
type run struct {
	id       string
	agent    *agent.Agent
	activity *activity
	gate     *gateway.Gate
	beats    *shim.Lease
	stderr   tail.Buffer
	sandbox  runner.Run
	session  provider.Session
	// hasHistory says whether a rescue could make the session any lighter.
	hasHistory bool
	// turnID is the turn that spend is charged to: the running one, or else the last.
	turnID atomic.Value
	// speaking is the turn that the CLI's output belongs to. It is uuid.Nil in one that the CLI began by itself.
	speaking uuid.UUID
	tasks    taskOrigins

	stopAsked context.Context
	cancel    context.CancelCauseFunc
}

// stopCause carries a Stop through a context. The first one asked for stands.
type stopCause struct{ runstate.Stop }

func (c stopCause) Error() string { return c.Detail }

func (r *run) askStop(stop runstate.Stop) { r.cancel(stopCause{stop}) }

func (r *run) askedStop() runstate.Stop {
	if cause, ok := errors.AsType[stopCause](context.Cause(r.stopAsked)); ok {
		return cause.Stop
	}
	return runstate.Stop{Reason: runstate.Shutdown}
}

// resumption is what a run starts on. Its zero value is a new session.
type resumption struct {
	sessionID, title string
	hasHistory       bool
}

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

func (d *driver) endRun(ctx context.Context, stop runstate.Stop) error {
	if d.openRunID == "" {
		return errors.New("a container may still be running")
	}
	if err := d.opts.Store.EndRun(ctx, d.lease, d.openRunID, stop); err != nil {
		return err
	}
	d.openRunID = ""
	return nil
}

// openGate makes a run known to the gateway and to the sweeper.
func (d *driver) openGate(ctx context.Context, id string) *run {
	r := &run{id: id, agent: d.agent, beats: d.tenure.newBeats()}
	r.stopAsked, r.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	r.activity = newActivity(r.id, d.lease.Name)
	r.turnID.Store(uuid.Nil)
	r.activity.state.Ceiling, r.activity.shellUntil = d.agent.Ceiling, d.shellUntil
	meter := d.opts.Ledger.Meter(d.agent.Name, d.lease, func() uuid.UUID { return r.turnID.Load().(uuid.UUID) })
	r.gate = d.opts.Gateway.Open(gateway.Run{
		Agent: d.agent, Lease: r.beats,
		Observer: &gateObserver{activity: r.activity, record: func(event store.Event) { d.record(ctx, event) }},
		Meter:    watchedMeter{meter, r.activity},
	})
	d.run.Store(r)
	return r
}

// startRun launches the CLI. A setback leaves no run behind.
func (d *driver) startRun(ctx context.Context, on resumption) error {
	if err := d.beginRun(ctx); err != nil {
		return err
	}
	r := d.openGate(ctx, d.openRunID)
	r.hasHistory = on.hasHistory
	if err := d.launch(ctx, r, on); err != nil {
		r.gate.Close()
		d.run.Store(nil)
		stop, failure := r.startFailure(err)
		r.cancel(nil)
		if err := d.endFailedStart(ctx, r, stop); err != nil {
			return err
		}
		return failure
	}
	r.activity.starting("", true)
	d.log.Info().Str("run", r.id).Str("session", r.session.ID()).Msg("container started")
	return nil
}

// startFailure says why a launch failed, for the record and for the turn. One that met its deadline keeps the runner's word on what held it up.
func (r *run) startFailure(err error) (runstate.Stop, setback) {
	_, explained := errors.AsType[*runner.Error](err)
	switch asked := r.askedStop(); {
	case r.stopAsked.Err() == nil, explained && asked.Reason == runstate.StartDeadline:
	case asked.Reason == runstate.Operator, asked.Reason == runstate.Reconfigured:
		return asked, lostRun{Stop: asked}
	default:
		err = fmt.Errorf("the container did not start (%s)", asked.Reason)
	}
	return runstate.Stop{Reason: runstate.StartFailed, Detail: oneLine(err.Error())}, hostFault{err}
}

// endFailedStart allows for a container that the engine started, though its answer never came.
func (d *driver) endFailedStart(ctx context.Context, r *run, stop runstate.Stop) error {
	if !r.beats.Granted() {
		return d.recordEnd(ctx, *d.subject, stop)
	}
	ctx, cancel := outlive(ctx)
	defer cancel()
	return d.recordRemoval(ctx, r, stop, d.removeRun(ctx, r))
}

func (d *driver) launch(ctx context.Context, r *run, on resumption) (err error) {
	var watcher sync.WaitGroup
	defer watcher.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.stopAsked, cancel)()
	watcher.Go(func() { d.watchHeldStart(ctx, r) })
	options, launcher := d.cliFor(r)
	options.SessionID, options.Title, options.HomeFiles = on.sessionID, on.title, d.subject.Site.Home
	r.session, err = d.opts.Providers.Named(d.agent.Provider).Start(ctx, options, launcher)
	return err
}

// awaitReady returns once the CLI speaks its protocol. After a setback the run is gone.
func (d *driver) awaitReady(ctx context.Context, r *run) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-r.stopAsked.Done():
		return d.abandon(ctx, r, r.askedStop())
	case event := <-r.session.Events():
		if result, failed := event.(provider.Result); failed && result.Failure != nil {
			return d.abandon(ctx, r, runstate.Stop{Reason: runstate.Crashed, Detail: oneLine(result.Failure.Detail)})
		}
		if _, ready := event.(provider.Ready); !ready {
			return d.abandon(ctx, r, r.exitStop(ctx))
		}
		return nil
	}
}

// observe takes in what a CLI reports, in a turn or between turns.
func (d *driver) observe(ctx context.Context, r *run, event provider.Event) error {
	r.activity.observe(event)
	switch event := event.(type) {
	case provider.Result:
		return d.postUnprompted(ctx, r, event)
	case provider.BackgroundTasks:
		r.tasks.update(event.Tasks, r.turnID.Load().(uuid.UUID))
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
			observeErr = errors.Join(observeErr, d.postUnprompted(ctx, r, result))
		}
	}
	d.rotationOverdue = nil
	if stderr := r.stderr.String(); stderr != "" {
		observeErr = errors.Join(observeErr, d.opts.Store.ReportRun(ctx, r.activity.snapshot(), stderr))
	}
	return errors.Join(observeErr, d.recordRemoval(ctx, r, stop, removeErr))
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
