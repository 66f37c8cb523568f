package pollloop

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/runstate"
	"hubkeeper/internal/store"
	"hubkeeper/runner"
)

type endedSandbox struct {
	runner.Run
	exit runner.Exit
	err  error
}

func (s endedSandbox) Wait(context.Context) (runner.Exit, error) { return s.exit, s.err }

func TestARunsEndIsToldWithTheRunnersDetail(t *testing.T) {
	for sandbox, want := range map[endedSandbox]runstate.Stop{
		{exit: runner.Exit{Reason: runner.Evicted, Detail: "its node\nwas drained"}}: {Reason: runstate.Evicted, Detail: "the container was evicted: its node was drained"},
		{exit: runner.Exit{Reason: runner.Killed, Detail: "its pod was deleted"}}:    {Reason: runstate.Crashed, Detail: "the container was killed: its pod was deleted"},
		{exit: runner.Exit{Reason: runner.OutOfMemory}}:                              {Reason: runstate.OutOfMemory, Detail: "the container ran out of memory"},
		{exit: runner.Exit{Reason: runner.Exited, Code: 3}}:                          {Reason: runstate.Crashed, Detail: "the CLI exited with status 3: last words"},
		{err: errors.New("the link is silent")}:                                      connectionLost,
	} {
		r := &run{sandbox: sandbox}
		fmt.Fprintln(&r.stderr, "last words")
		assert.Equal(t, want, r.exitStop(t.Context()))
	}
}

func TestAStartThatMeetsItsDeadlineKeepsWhatHeldItUp(t *testing.T) {
	heldUp := &runner.Error{Cause: runner.Unschedulable, Problem: "no node has room", Err: context.Canceled}
	for _, c := range []struct {
		asked runstate.Reason
		err   error
		cause runstate.Cause
		says  string
	}{
		{runstate.StartDeadline, heldUp, "unschedulable", "no node has room"},
		{runstate.StartDeadline, context.Canceled, runstate.HostFault, "did not start (start_deadline)"},
		{runstate.Operator, heldUp, "operator", "operator"},
		{runstate.Reconfigured, heldUp, "reconfigured", "reconfigured"},
		{runstate.Shutdown, heldUp, runstate.HostFault, "did not start (shutdown)"},
	} {
		r := &run{}
		r.stopAsked, r.cancel = context.WithCancelCause(t.Context())
		r.askStop(runstate.Stop{Reason: c.asked})
		_, fault := r.startFailure(c.err)
		assert.Equal(t, c.cause, fault.cause())
		assert.ErrorContains(t, fault, c.says)
	}
}

// blindRunner cannot confirm a death before seesAt.
type blindRunner struct {
	runner.Runner
	seesAt time.Time
}

func (r blindRunner) Remove(context.Context, string) error {
	if time.Now().Before(r.seesAt) {
		return errors.New("its node does not answer")
	}
	return nil
}

func TestAnUnknownRunHoldsItsConversationUntilItIsRemovedOrItsLeaseIsOver(t *testing.T) {
	const lease = 15 * time.Second
	for blindFor, wait := range map[time.Duration]time.Duration{5 * time.Second: 5 * time.Second, time.Hour: lease} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			d := &driver{Loop: New(Options{Host: "a", Runner: blindRunner{seesAt: began.Add(blindFor)}}), tenure: newTenure(began, time.Hour, func(error) {})}
			defer d.tenure.end()
			unknown := store.OpenRun{ID: "r", SandboxID: "r", Host: "a"}
			require.Error(t, d.awaitDeath(t.Context(), unknown), "the lease that it lives under is still being renewed")
			unknown.DeadIn = new(lease)
			require.NoError(t, d.awaitDeath(t.Context(), unknown))
			assert.Equal(t, wait, time.Since(began))
		})
	}
}
