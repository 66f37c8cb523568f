package pollloop

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"hubkeeper/internal/runstate"
	"hubkeeper/internal/store"
	"hubkeeper/provider"
	"hubkeeper/runner"
)

const testOutageLimit = 24 * time.Hour

var (
	crash   = lostFor(runstate.Crashed)
	silence = lostFor(runstate.Silent)
	poison  = modelFailure(provider.Poisoned)
	outages = []setback{
		hostFault{errors.New("no engine")}, lostFor(runstate.LeaseLost), modelFailure(provider.KeyRefused),
		modelFailure(provider.Billing), modelFailure(provider.RateLimited), modelFailure(provider.Unavailable),
		hostFault{&runner.Error{Cause: runner.Unschedulable}}, hostFault{&runner.Error{Cause: runner.OverQuota}}, hostFault{&runner.Error{Cause: runner.NetworkOpen}},
	}
	spending = []setback{
		crash, silence, poison, lostFor(runstate.OutOfMemory), lostFor(runstate.Evicted), lostFor(runstate.StartDeadline),
		lostRun{Stop: silence.Stop, inResume: true}, modelFailure(provider.Interrupted), modelFailure(provider.SessionMissing),
	}
)

func lostFor(reason runstate.Reason) lostRun {
	return lostRun{Stop: runstate.Stop{Reason: reason, Detail: "the detail"}}
}

func modelFailure(class provider.FailureClass) modelFault {
	return modelFault{provider.Failure{Class: class, Detail: "the detail"}}
}

func TestCrashesRetryAtOnceThenBackOffThenEndInANotice(t *testing.T) {
	for _, cause := range []setback{crash, lostFor(runstate.OutOfMemory), lostFor(runstate.Evicted), modelFailure(provider.Interrupted)} {
		var next verdict
		for _, delay := range []time.Duration{0, time.Second, 2 * time.Second, 4 * time.Second} {
			next = cause.decide(next.Setbacks, testOutageLimit)
			require.Equal(t, verdict{Setbacks: store.Setbacks{Crashes: next.Crashes}, delay: delay}, next)
		}
		assert.Regexp(t, "5 attempts.*the detail", cause.decide(next.Setbacks, testOutageLimit).failure)
	}
}

func TestAStallIsToldAndRetriedOnceWithARescueOnlyForASlowResume(t *testing.T) {
	for _, reason := range []runstate.Reason{runstate.Silent, runstate.StartDeadline} {
		for slow, rescue := range map[bool]store.Reason{true: store.ReasonSlow, false: ""} {
			cause := lostRun{Stop: lostFor(reason).Stop, inResume: slow}
			next := cause.decide(store.Setbacks{}, testOutageLimit)
			assert.Empty(t, next.failure)
			assert.Contains(t, next.Notice, "the detail")
			assert.Equal(t, rescue, next.Rescue)
			assert.Contains(t, cause.decide(next.Setbacks, testOutageLimit).failure, "twice")
		}
	}
}

func TestWhatNoRetryCuresEndsTheTurnAtOnce(t *testing.T) {
	for says, cause := range map[string]setback{
		"turn limit": lostFor(runstate.TurnLimit), "operator": lostFor(runstate.Operator), "rejected": modelFailure(provider.Rejected),
		"usage policy": modelFailure(provider.Declined),
	} {
		assert.Contains(t, cause.decide(store.Setbacks{}, testOutageLimit).failure, says)
	}
}

func TestTheSupervisorsOwnStopsCostNothing(t *testing.T) {
	sofar := store.Setbacks{Crashes: 4, Stalls: 1}
	for _, reason := range []runstate.Reason{runstate.Shutdown, runstate.IdleCeiling} {
		assert.Equal(t, verdict{Setbacks: sofar}, lostFor(reason).decide(sofar, testOutageLimit))
	}
}

func TestABrokenSessionIsRescuedOnce(t *testing.T) {
	for reason, cause := range map[store.Reason]setback{store.ReasonPoisoned: poison, store.ReasonMissing: modelFailure(provider.SessionMissing)} {
		assert.Equal(t, verdict{Setbacks: store.Setbacks{Rescue: reason}}, cause.decide(store.Setbacks{}, testOutageLimit))
		assert.Contains(t, cause.decide(store.Setbacks{Rescued: true}, testOutageLimit).failure, "fresh session")
	}
}

func TestOnlyRepeatedCrashesInAResumeAskForARescue(t *testing.T) {
	inResume := lostRun{Stop: crash.Stop, inResume: true}
	assert.Empty(t, inResume.decide(store.Setbacks{Crashes: 1}, testOutageLimit).Rescue)
	assert.Equal(t, store.ReasonMissing, inResume.decide(store.Setbacks{Crashes: 2}, testOutageLimit).Rescue)
	assert.Empty(t, inResume.decide(store.Setbacks{Crashes: 3, Rescued: true}, testOutageLimit).Rescue)
	assert.Empty(t, crash.decide(store.Setbacks{Crashes: 2}, testOutageLimit).Rescue)
}

func TestEvictionsNeverPutASessionUnderSuspicion(t *testing.T) {
	evicted := lostRun{Stop: lostFor(runstate.Evicted).Stop, inResume: true}
	for crashes := range maxCrashes {
		assert.Empty(t, evicted.decide(store.Setbacks{Crashes: crashes}, testOutageLimit).Rescue)
	}
	afterEvictions := store.Setbacks{Crashes: 2, Cause: evicted.cause()}
	assert.Empty(t, lostRun{Stop: crash.Stop, inResume: true}.decide(afterEvictions, testOutageLimit).Rescue)
}

func TestAnOutageSpendsNothingNeverRotatesAndNeverSpins(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sofar := store.Setbacks{
			Crashes: rapid.IntRange(0, 4).Draw(t, "crashes"), Stalls: rapid.IntRange(0, 1).Draw(t, "stalls"),
			OutageTries: rapid.IntRange(0, 100_000).Draw(t, "tries"), OutageFor: time.Duration(rapid.IntRange(0, 30).Draw(t, "hours")) * time.Hour,
		}
		cause := rapid.SampledFrom(outages).Draw(t, "cause")
		next := cause.decide(sofar, testOutageLimit)
		if sofar.OutageFor >= testOutageLimit {
			require.Contains(t, next.failure, cause.Error())
			return
		}
		require.Empty(t, next.failure)
		require.Empty(t, next.Rescue)
		require.Equal(t, []int{sofar.Crashes, sofar.Stalls}, []int{next.Crashes, next.Stalls})
		require.Contains(t, next.Notice, cause.Error())
		require.GreaterOrEqual(t, next.delay, time.Second)
		require.LessOrEqual(t, next.delay, maxModelBackoff)
	})
}

func TestAnyMixOfFaultsEndsTheTurn(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var next verdict
		const oneStallAndOneRescue = 2
		for range maxCrashes + oneStallAndOneRescue {
			if next = rapid.SampledFrom(spending).Draw(t, "cause").decide(next.Setbacks, testOutageLimit); next.failure != "" {
				return
			}
			next.Rescue, next.Rescued = "", next.Rescued || next.Rescue != ""
		}
		t.Fatal("the turn is still being retried")
	})
}
