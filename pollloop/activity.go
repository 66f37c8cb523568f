package pollloop

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"time"

	"hubkeeper/internal/gateway"
	"hubkeeper/internal/plaintext"
	"hubkeeper/internal/runstate"
	"hubkeeper/provider"
)

// maxOpenTools bounds what a CLI that never closes its calls can make us hold.
const maxOpenTools = 256

// untimed stands for the timeout of a call that yields, so that only the turn limit bounds it.
const untimed time.Duration = math.MaxInt64

func isUntimed(tool runstate.Tool) bool { return tool.Timeout == untimed }

// activity gathers the signs of life of one run, from its CLI and from the gateway.
type activity struct {
	mu    sync.Mutex
	state runstate.Snapshot
	// reachedModel says whether the gateway has seen a model request in this turn.
	reachedModel bool
	// completions counts the model requests that are under way.
	completions int
	// askedWait is the Retry-After of the latest one. A CLI may heed it without saying for how long.
	askedWait time.Duration
	// selfDriven marks a turn that the CLI began by itself, as it does when a background task ends.
	selfDriven bool
	// selfDrivenSince is that turn's first output. From then on it is judged like any other turn.
	selfDrivenSince time.Time
	// shellUntil, if set, fills in a snapshot's ShellUntil.
	shellUntil func() time.Time
}

func newActivity(runID, conversation string) *activity {
	a := &activity{state: runstate.Snapshot{RunID: runID, Conversation: conversation}}
	a.enter(runstate.Starting)
	return a
}

func (a *activity) enter(phase runstate.Phase) {
	now := time.Now()
	a.state.Phase, a.state.PhaseSince, a.state.ProgressAt, a.state.RetryAt = phase, now, now, time.Time{}
	a.state.Retrying = runstate.Retrying{}
}

func (a *activity) snapshot() runstate.Snapshot {
	a.mu.Lock()
	defer a.mu.Unlock()
	snapshot := a.state
	snapshot.Tools = slices.Clone(snapshot.Tools)
	if a.completions > 0 {
		// The CLI waits for the model now, so a call that has yielded is no excuse for silence.
		snapshot.Tools = slices.DeleteFunc(snapshot.Tools, isUntimed)
	}
	if a.shellUntil != nil {
		snapshot.ShellUntil = a.shellUntil()
	}
	if snapshot.Phase == runstate.Idle && !a.selfDrivenSince.IsZero() {
		snapshot.Phase, snapshot.PhaseSince = runstate.Working, a.selfDrivenSince
	}
	return snapshot
}

func (a *activity) beginTurn() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.reachedModel = false
	if a.state.Phase == runstate.Idle {
		a.enter(runstate.Working)
	}
}

func (a *activity) endTurn() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.enter(runstate.Idle)
}

func (a *activity) hasReachedModel() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.reachedModel
}

// inBackground reports whether stopping the run between turns would cut work short.
func (a *activity) inBackground() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.state.Background) > 0 || a.selfDriven
}

func (a *activity) observe(event provider.Event) {
	a.mu.Lock()
	defer a.mu.Unlock()
	now, state := time.Now(), &a.state
	switch event := event.(type) {
	case provider.Output, provider.Compacted:
		state.ProgressAt = now
		a.selfDriven = a.selfDriven || (state.Phase == runstate.Idle && len(state.Background) == 0)
		if a.selfDriven && a.selfDrivenSince.IsZero() {
			a.selfDrivenSince = now
		}
	case provider.ToolStarted:
		state.ProgressAt = now
		if event.Yields {
			event.Timeout = untimed
		}
		if len(state.Tools) < maxOpenTools {
			state.Tools = append(state.Tools, runstate.Tool{ID: event.ID, Name: oneLine(event.Name), Since: now, Timeout: event.Timeout})
		}
	case provider.ToolEnded:
		state.ProgressAt = now
		state.Tools = slices.DeleteFunc(state.Tools, func(tool runstate.Tool) bool { return tool.ID == event.ID })
	case provider.BackgroundTasks:
		if len(event.Tasks) < len(state.Background) {
			// The CLI is about to tell the model that a task has ended.
			state.ProgressAt, a.selfDriven = now, state.Phase == runstate.Idle
		}
		state.Background = event.Tasks
	case provider.Retrying:
		fault := modelFault{event.Failure}
		state.RetryAt = now.Add(cmp.Or(event.Delay, a.askedWait))
		state.Retrying = runstate.Retrying{Cause: fault.cause(), Detail: fault.Error(), Since: cmp.Or(state.Retrying.Since, now)}
	case provider.Result:
		state.ProgressAt, state.Tools, a.selfDriven, a.selfDrivenSince = now, nil, false, time.Time{}
	}
}

// ModelRequest implements gateway.Observer.
func (a *activity) ModelRequest() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.reachedModel = true
	if a.state.Phase == runstate.Starting {
		a.enter(runstate.Working)
	}
}

// ModelOutput implements gateway.Observer. It sees a long answer grow, which the CLI reports only once it is whole.
func (a *activity) ModelOutput() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.state.ProgressAt, a.state.Retrying = time.Now(), runstate.Retrying{}
}

// watchedMeter tells an activity when a model request begins and ends.
type watchedMeter struct {
	gateway.Meter
	activity *activity
}

func (m watchedMeter) Admit() (func(gateway.Outcome), error) {
	settle, err := m.Meter.Admit()
	if err != nil {
		return nil, err
	}
	m.activity.countCompletions(1)
	return func(outcome gateway.Outcome) {
		m.activity.countCompletions(-1)
		m.activity.noteAskedWait(outcome.Fault)
		settle(outcome)
	}, nil
}

func (a *activity) noteAskedWait(fault *gateway.Fault) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.askedWait = 0; fault != nil {
		a.askedWait = fault.RetryAfter
	}
}

func (a *activity) countCompletions(change int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.completions == 0 && slices.ContainsFunc(a.state.Tools, isUntimed) {
		a.state.ProgressAt = time.Now() // The time spent waiting for the call is not held against the model.
	}
	a.completions += change
}

// starting records how far the runner has got.
func (a *activity) starting(pending string, launched bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.state.Pending, a.state.Launched = pending, launched
}

// oneLine makes an agent's or a CLI's text fit for a notice, a record or a log.
func oneLine(text string) string { return plaintext.Line(plaintext.Cut(text, 400)) }
