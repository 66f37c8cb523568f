// Package runstate is the vocabulary that a run's owner, the sweeper and the record share.
package runstate

import "time"

// Phase is what a run is supposed to be doing.
type Phase string

// A run is Starting until its first model request, so that covers the container, the CLI and the resume.
const (
	Starting Phase = "starting"
	Working  Phase = "working"
	Idle     Phase = "idle"
)

// ShellGrace is how long after its last input an open shell spares its run from the idle ceiling and from giving way.
const ShellGrace = 30 * time.Minute

// Snapshot is all the evidence about one run. Its times carry the monotonic clock.
type Snapshot struct {
	RunID        string
	Conversation string
	// Ceiling is the run's agent's. Zero leaves it to the sweeper.
	Ceiling time.Duration
	Phase   Phase
	// PhaseSince is when the run was spawned, or its turn began or ended.
	PhaseSince time.Time
	// ProgressAt is the last model output, tool result or change of phase.
	ProgressAt time.Time
	// RetryAt is when the CLI will repeat a failed model request.
	RetryAt    time.Time
	Tools      []Tool
	Background []string
	// ShellUntil is how long an open shell keeps the run from being stopped as idle.
	ShellUntil time.Time
	// KeptWarm says that an operator wants the run to outlast the idle ceiling.
	KeptWarm bool
	// Retrying is why the CLI is repeating a request, until the model answers one.
	Retrying Retrying
	// Launched says that the runner has started the run. Until then, Pending may say what it waits for.
	Launched bool
	Pending  string
}

// Retrying is a model request that keeps failing.
type Retrying struct {
	Cause  Cause
	Detail string
	Since  time.Time
}

// Tool is an open tool call. Timeout is zero unless the call declared one.
type Tool struct {
	ID, Name string
	Since    time.Time
	Timeout  time.Duration
}

// Stop says why a run ended.
type Stop struct {
	Reason Reason
	Detail string
}

// Reason is a small, stable vocabulary: it is stored, and scripts match on it.
type Reason string

// Why runs end.
const (
	IdleCeiling   Reason = "idle"
	Silent        Reason = "silent"
	StartDeadline Reason = "start_deadline"
	TurnLimit     Reason = "turn_limit"
	GaveWay       Reason = "gave_way"
	Rotation      Reason = "rotation"
	Operator      Reason = "operator"
	// Reconfigured means that the conversation's agent changed.
	Reconfigured Reason = "reconfigured"
	// Maintenance ends a run in which the CLI only seeded or named a session.
	Maintenance Reason = "maintenance"
	Shutdown    Reason = "shutdown"
	StartFailed Reason = "start_failed"
	Crashed     Reason = "crashed"
	OutOfMemory Reason = "out_of_memory"
	// Evicted means that the run's machine was emptied, or was short of something.
	Evicted   Reason = "evicted"
	LeaseLost Reason = "lease_lost"
	// NoStorage means that the host lost sight of the data directory.
	NoStorage Reason = "no_storage"
	// Orphaned means that the run's supervisor died, or lost the database, before it could record the end.
	Orphaned Reason = "orphaned"
)
