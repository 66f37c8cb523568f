// Package runner is the seam between the supervisor and whatever gives an agent's CLI a place to run.
// Callers never learn how stdio and signals travel, or where the sandbox stands.
package runner

import (
	"context"
	"io"
	"net"
)

// GatewayURL stands for the gateway in a Spec's Argv and Env. The shim puts its own loopback address in its place.
const GatewayURL = "http://gateway.hubkeeper.invalid"

// Runner starts runs and accounts for those of one installation.
type Runner interface {
	// Check reports, as an *Error, why no run of image could start now.
	Check(ctx context.Context, image string) error
	// Start launches a run. ctx bounds the start alone, and a failed or cancelled start leaves nothing behind.
	// One that is cancelled while something holds it up returns an *Error that names that, and wraps ctx's.
	Start(ctx context.Context, spec Spec) (Run, error)
	// Locate returns the path at which a run sees mount.
	Locate(mount Mount) string
	// State says whether a run, perhaps of an earlier supervisor, can still be writing.
	State(ctx context.Context, runID string) State
	// Remove kills a run and clears what it left. It returns nil only once a run of this host's is surely dead, and is safe to repeat.
	// Neither it nor State need see another host's runs. After an error, the caller waits for the shim's lease to run out.
	Remove(ctx context.Context, runID string) error
	// List returns the ids of this installation's runs on this host, finished and never-started ones included.
	List(ctx context.Context) ([]string, error)
	// Close frees the runner's own connections. It stops no run.
	Close() error
}

// Spec describes one run.
type Spec struct {
	RunID string
	// Conversation is a label for operators, never part of a run's identity.
	Conversation string
	Image        string
	// ImageRemedy, if set, is what an operator is told to do when Image is missing.
	ImageRemedy string
	Argv        []string
	// Env is added to the image's own, as NAME=value. Nothing is inherited from the supervisor.
	Env []string
	// Workspace is the working directory and Home is $HOME. Mounts come on top of those two.
	Workspace, Home Mount
	Mounts          []Mount
	Limits          Limits
	Placement       Placement
	// Gateway is called once, before the shim starts, with the listener on which the shim's connections arrive.
	// It must not block. The runner closes the listener when the run is over.
	Gateway func(net.Listener)
	// Stderr receives the CLI's and the shim's diagnostics, and must not block.
	Stderr io.Writer
	// Pending, if set, hears in plain words what a slow start is waiting for.
	Pending func(why string)
}

// Mount makes a folder of the data directory visible to a run.
type Mount struct {
	// Source is relative to the data directory, and exists.
	Source string
	// HostPath, in place of Source, is the absolute path of a folder or file that an operator shares from the host.
	HostPath string
	// Target is the absolute path inside a sandbox. Ask Runner.Locate for the path that the run really sees.
	Target   string
	ReadOnly bool
}

// Limits bound one run. Zero means no limit.
type Limits struct {
	MemoryBytes int64
	Pids        int64
	// ShmBytes is the size of /dev/shm. Zero is the runner's own default.
	ShmBytes int64
}

// Placement narrows where a run may stand. A runner with one place to offer ignores it.
type Placement struct {
	// NodeSelector holds labels that the machine must have.
	NodeSelector map[string]string
	Tolerations  []Toleration
	// RuntimeClass names a container runtime that the machines offer, such as gVisor.
	RuntimeClass string
}

// Toleration admits a run to machines with a taint. The fields are those of Kubernetes.
type Toleration struct {
	Key, Operator, Value, Effect string
	Seconds                      *int64
}

// Run is one started sandbox.
type Run interface {
	// Write feeds the CLI's stdin. It fails, rather than blocks, once the run has ended.
	io.Writer
	// Read drains the CLI's stdout, and returns io.EOF once the run has ended or been lost.
	io.Reader
	// Shell starts the shim's shell server beside the CLI, with the CLI's user, environment and mounts, and returns its stdio,
	// which carries shellwire frames. ctx bounds the start alone. Closing the stream, or the run's end, ends all that it started.
	Shell(ctx context.Context) (io.ReadWriteCloser, error)
	// Signal is a no-op on a run that has ended.
	Signal(ctx context.Context, signal Signal) error
	// Wait blocks until the run has ended and says why. After an error the run's state is unknown.
	// It is safe to repeat.
	Wait(ctx context.Context) (Exit, error)
	// Close frees the run's streams and listener, and unblocks Read and Write. Runner.Remove clears the rest.
	Close() error
}

// Signal asks a run to end.
type Signal int

// Terminate lets the CLI save its state. Kill ends every process of the run at once.
const (
	Terminate Signal = iota
	Kill
)

// State is what a runner knows of a run.
type State string

// A run that a runner cannot see into is Unknown, never Dead.
const (
	Alive   State = "alive"
	Dead    State = "dead"
	Unknown State = "unknown"
)

// Exit says how a run ended.
type Exit struct {
	Reason ExitReason
	Code   int
	// Detail, if the runner knows more, is a clause such as "its pod was deleted".
	Detail string
}

// ExitReason is why a run ended, in our words and not an engine's.
type ExitReason string

// The ways in which a run ends.
const (
	Exited      ExitReason = "exited"
	Killed      ExitReason = "killed"
	OutOfMemory ExitReason = "out_of_memory"
	// Evicted means that the run's machine was emptied, or was short of something.
	Evicted ExitReason = "evicted"
	// LeaseLost means that the shim ended the run because the supervisor's beats stopped.
	LeaseLost ExitReason = "lease_lost"
)
