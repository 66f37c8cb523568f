package pollloop

import (
	"cmp"
	"errors"
	"fmt"
	"syscall"
	"time"

	"hubkeeper/internal/runstate"
	"hubkeeper/internal/spend"
	"hubkeeper/internal/store"
	"hubkeeper/provider"
	"hubkeeper/runner"
)

const (
	maxCrashes = 5
	// From this crash on, one that comes before any model request puts the session under suspicion.
	suspectCrash = 3
	// A failed start costs little. A failed model request adds a "Continue." to the history.
	maxHostBackoff  = 15 * time.Second
	maxModelBackoff = 2 * time.Minute
)

// setback is why a try gave no reply. Its text is fit for the sender, and decide is a pure function.
type setback interface {
	error
	cause() runstate.Cause
	decide(sofar store.Setbacks, outageLimit time.Duration) verdict
}

// verdict ends the turn with failure or, if that is empty, tries it again after delay.
type verdict struct {
	store.Setbacks
	failure string
	delay   time.Duration
	// poison marks a failure that the turn would also bring on every later one, if it stayed in the history.
	poison bool
}

// hostFault is the host's trouble: the engine, the image, the disk, or no place to run.
type hostFault struct{ err error }

func (f hostFault) Error() string { return "the agent cannot be started: " + oneLine(f.err.Error()) }

func (f hostFault) cause() runstate.Cause {
	if refused, ok := errors.AsType[*runner.Error](f.err); ok {
		return runstate.Cause(refused.Cause)
	}
	if _, lost := errors.AsType[lostRun](f.err); lost {
		return runstate.Cause(runner.EngineDown)
	}
	if errors.Is(f.err, syscall.ENOSPC) || errors.Is(f.err, syscall.EDQUOT) {
		return runstate.DiskFull
	}
	return runstate.HostFault
}

func (f hostFault) decide(sofar store.Setbacks, outageLimit time.Duration) verdict {
	return waitOutOutage(f, sofar, outageLimit, maxHostBackoff)
}

// modelFault is a turn that the CLI ended with an error.
type modelFault struct{ provider.Failure }

func (f modelFault) Error() string {
	return cmp.Or(map[provider.FailureClass]string{
		provider.KeyRefused:     "the model API refuses the key",
		provider.Billing:        "the model API reports a billing or quota problem",
		provider.RateLimited:    "the model API is rate-limiting requests",
		provider.Unavailable:    "the model API is unavailable",
		provider.Poisoned:       "the model API refuses the conversation",
		provider.Declined:       "the model API declined to answer, under a usage policy",
		provider.SessionMissing: "the session cannot be resumed",
		provider.SessionHeld:    "another process holds the session",
		provider.Refused:        "the agent's CLI refused the message",
		provider.Interrupted:    "the CLI broke the turn off",
	}[f.Class], "the model API rejected the request") + " (" + oneLine(f.Detail) + ")"
}

func (f modelFault) cause() runstate.Cause { return runstate.Cause(f.Class) }

// stop says why the run cannot go on after this fault, if it cannot.
func (f modelFault) stop() (_ runstate.Stop, needed bool) {
	switch f.Class {
	case provider.Poisoned, provider.SessionMissing:
		return runstate.Stop{Reason: runstate.Rotation, Detail: f.Error()}, true
	case provider.Interrupted:
		return runstate.Stop{Reason: runstate.Crashed, Detail: f.Error()}, true
	default:
		return runstate.Stop{}, false
	}
}

func (f modelFault) decide(sofar store.Setbacks, outageLimit time.Duration) verdict {
	if f.Class.Outage() {
		return waitOutOutage(f, sofar, outageLimit, maxModelBackoff)
	}
	sofar.OutageTries = 0
	switch {
	case f.Class == provider.Interrupted:
		return retryCrash(f, sofar)
	case f.Class == provider.Rejected, f.Class == provider.Refused, f.Class == provider.Declined:
		return verdict{failure: f.Error()}
	case sofar.Rescued && f.Class == provider.Poisoned:
		return verdict{poison: true, failure: f.Error() + ", also in a fresh session, so this message or the work that it asks for " +
			"is the likely cause; it is left out of the conversation"}
	case sofar.Rescued:
		return verdict{failure: f.Error() + ", also in a fresh session"}
	case f.Class == provider.SessionMissing:
		sofar.Rescue = store.ReasonMissing
	default:
		sofar.Rescue = store.ReasonPoisoned
	}
	return verdict{Setbacks: sofar}
}

// lostRun is a run that ended, or was stopped, in mid-turn.
type lostRun struct {
	runstate.Stop
	// inResume means that the session has history, and no model request reached the gateway.
	inResume bool
}

func (l lostRun) Error() string { return cmp.Or(l.Detail, string(l.Reason)) }

func (l lostRun) cause() runstate.Cause { return runstate.Cause(l.Reason) }

func (l lostRun) decide(sofar store.Setbacks, outageLimit time.Duration) verdict {
	if l.Reason == runstate.LeaseLost {
		// The driver still has its lease, so the shim cannot hear the beats, and the next one may not either.
		return waitOutOutage(l, sofar, outageLimit, maxHostBackoff)
	}
	sofar.OutageTries = 0
	switch l.Reason {
	case runstate.Evicted:
		return retryCrash(l, sofar)
	case runstate.Crashed, runstate.OutOfMemory:
		// Evictions count as crashes, but say nothing of the session.
		if l.inResume && !sofar.Rescued && sofar.Crashes+1 >= suspectCrash && sofar.Cause != runstate.Cause(runstate.Evicted) {
			sofar.Rescue = store.ReasonMissing
		}
		return retryCrash(l, sofar)
	case runstate.Silent, runstate.StartDeadline:
		if sofar.Stalls++; sofar.Stalls > 1 {
			return verdict{failure: "the agent was stopped twice for making no progress: " + l.Detail}
		}
		sofar.Notice = "the agent was stopped for making no progress (" + l.Detail + "); trying once more"
		if l.inResume && !sofar.Rescued {
			sofar.Rescue = store.ReasonSlow
		}
		return verdict{Setbacks: sofar}
	case runstate.TurnLimit:
		return verdict{failure: "the agent was stopped at the turn limit: " + l.Detail}
	case runstate.Operator:
		return verdict{failure: "an operator stopped the agent before it had answered"}
	default:
		return verdict{Setbacks: sofar} // The supervisor's own doing costs the message nothing.
	}
}

// rescuesSpent holds a turn back until its session may be rescued again.
type rescuesSpent struct{ wait time.Duration }

func (rescuesSpent) Error() string {
	return fmt.Sprintf("the session needs a rescue, and has had %d within the hour", maxRescues)
}

func (rescuesSpent) cause() runstate.Cause { return runstate.RescuesSpent }

func (r rescuesSpent) decide(sofar store.Setbacks, _ time.Duration) verdict {
	sofar.Notice = fmt.Sprintf("%v; trying again in %s, or once an operator runs `hubkeeper rotate`", r, r.wait.Round(time.Second))
	return verdict{Setbacks: sofar, delay: r.wait}
}

// held is a spent budget or an open breaker. The ledger cuts the wait short when it lifts.
type held struct{ spend.Hold }

func (h held) Error() string { return h.Detail }

func (h held) cause() runstate.Cause { return runstate.Cause(h.Cause) }

func (h held) decide(sofar store.Setbacks, outageLimit time.Duration) verdict {
	if h.cause() != runstate.BudgetSpent {
		return waitOutOutage(h, sofar, outageLimit, maxModelBackoff)
	}
	sofar.OutageTries, sofar.Notice = 0, h.Detail+"; the message is kept"
	return verdict{Setbacks: sofar, delay: maxModelBackoff}
}

func retryCrash(cause error, sofar store.Setbacks) verdict {
	if sofar.Crashes++; sofar.Crashes >= maxCrashes {
		return verdict{Setbacks: sofar, failure: fmt.Sprintf("the agent crashed on all %d attempts: %v", maxCrashes, cause)}
	}
	if sofar.Crashes == 1 {
		return verdict{Setbacks: sofar}
	}
	return verdict{Setbacks: sofar, delay: backoff(sofar.Crashes-1, time.Minute)}
}

func waitOutOutage(cause error, sofar store.Setbacks, limit, maxBackoff time.Duration) verdict {
	if sofar.OutageFor >= limit {
		return verdict{failure: fmt.Sprintf("gave up after %s: %v", limit, cause)}
	}
	sofar.OutageTries++
	sofar.Notice = outageNotice(cause)
	return verdict{Setbacks: sofar, delay: backoff(sofar.OutageTries, maxBackoff)}
}

func outageNotice(cause error) string {
	return cause.Error() + "; the message is kept, and hubkeeper keeps trying"
}

// backoff doubles from one second.
func backoff(try int, longest time.Duration) time.Duration {
	return min(time.Second<<min(try-1, 20), longest)
}
