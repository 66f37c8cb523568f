package pollloop

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/google/uuid"

	"hubkeeper/internal/agent"
	"hubkeeper/internal/gateway"
	"hubkeeper/internal/runstate"
	"hubkeeper/internal/shim"
	"hubkeeper/internal/tail"
	"hubkeeper/provider"
	"hubkeeper/runner"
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
	tasks    tasks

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
