package provider

import (
	"context"
	"io"
	"time"

	"hubkeeper/internal/agentfs"
)

// Live speaks a provider's protocol over a process's stdio.
type Live interface {
	// Start launches the CLI and returns without waiting for it to load. It returns launch's error unchanged.
	Start(ctx context.Context, options Options, launch Launcher) (Session, error)
	// SkillsDir is where, relative to the home, the CLI looks for a folder per skill.
	SkillsDir() string
}

// Launcher runs a command in the conversation's sandbox and returns its stdio. The caller of Start ends the process.
type Launcher func(ctx context.Context, command Command) (io.ReadWriter, error)

// Command is a CLI invocation. Env holds NAME=value pairs.
type Command struct {
	Argv []string
	Env  []string
}

// Options set up one live CLI.
type Options struct {
	// SessionID is the session to resume, or empty for a new one.
	SessionID string
	// Title is the session's, for a CLI that takes names only while it runs.
	Title string
	// Home is $HOME as the CLI sees it, and Workspace its working directory.
	Home, Workspace string
	// HomeFiles is Home as the supervisor reaches it, for a CLI that takes some things only as files. It outlasts the Session.
	HomeFiles *agentfs.Dir
	// Env holds the NAME=value pairs that the sandbox adds to its image's and to Command.Env.
	Env []string
	// Model is empty for the CLI's default.
	Model        string
	Instructions string
	MCPServers   map[string]MCPServer
	// Tools, if set, are offered to the model up front.
	Tools Toolbox
	// NoHostedTools means that the gateway refuses the tools with which the vendor reaches the network, so none is offered.
	NoHostedTools bool
	// GatewayURL and GatewayKey stand in for the vendor's address and the real key.
	GatewayURL, GatewayKey string
}

// Toolbox is the supervisor's own tools. A provider may fix their list for the life of a session.
type Toolbox interface {
	List() []ToolSpec
	// Call may take a while, and may run beside other calls. Its error is for the model to read. ctx ends with the CLI's output.
	Call(ctx context.Context, name string, arguments []byte) (string, error)
}

// ToolSpec describes a tool to the model. Schema is the JSON Schema of its arguments.
type ToolSpec struct {
	Name, Description string
	Schema            []byte
}

// MCPServer is a command, or else a URL. ${NAME} in a value stands for that variable of the CLI's environment.
type MCPServer struct {
	Command string
	Args    []string
	Env     map[string]string
	URL     string
	Headers map[string]string
}

// Session is a running CLI.
type Session interface {
	// ID is the session that the CLI was started on. Where the CLI chooses a new one's, it is empty until Ready,
	// and no prompt is sent before that. A later change arrives as SessionChanged.
	ID() string
	// Send gives a prompt a turn of its own, after any that the CLI began by itself.
	// It does not wait for the CLI to read the prompt; a dead CLI shows as Events closing.
	Send(prompt Prompt)
	// Steer is Send for a prompt that should join the running turn. It is called only when every earlier prompt is Consumed.
	// A prompt that joins is Consumed before the turn's Result, which names it. One that comes too late gets the next turn,
	// with no further call: where the CLI refuses it, the Session starts that turn.
	Steer(prompt Prompt)
	// Interrupt asks the CLI to end the running turn and to drop a prompt that is not Consumed. Each yields a Result.
	// It does not block.
	Interrupt()
	// Events closes when the CLI's output ends. The caller must drain it.
	Events() <-chan Event
}

// Prompt is one user message. Its text reaches the model as it is: nothing in it is a command or a file reference.
type Prompt struct {
	// ID is a UUID, by which Result and Transcript.Ending know the prompt.
	ID   string
	Text string
	// Images are known to be whole, and within the model APIs' limits.
	Images []Image
}

// Image is a picture that the model is shown.
type Image struct {
	MediaType string
	Data      []byte
}

// Event is something that a live CLI reported. Heartbeats are not events.
type Event interface{ event() }

type (
	// Ready is the first sign that the CLI has loaded and speaks its protocol.
	Ready struct{}
	// SessionChanged means that the CLI now writes another session.
	SessionChanged struct{ ID string }
	// Renamed means that Transcript.Names has a new record.
	Renamed struct{}
	// Consumed means that a prompt has begun a turn, or joined the running one.
	Consumed struct{ PromptID string }
	// Output means that the model produced something.
	Output struct{}
	// Text is the next piece of what the agent is saying, sub-agents apart. The Result has the last word.
	Text struct{ Text string }
	// ToolStarted opens a tool call. Subject is what it is about, on one bounded line. Timeout is zero unless the call declared one.
	ToolStarted struct {
		ID, Name, Subject string
		Timeout           time.Duration
		// Yields marks a call that has no timeout, and that the CLI leaves running while it asks the model again.
		Yields bool
	}
	// ToolEnded closes a tool call.
	ToolEnded struct{ ID string }
	// BackgroundTasks describes every task that is now running in the background. When one ends between turns,
	// a Result follows: that of the turn in which the CLI tells the model, or else an empty one.
	BackgroundTasks struct {
		Tasks []string
		// Untold means that a task has ended, and that the CLI will not tell the model.
		Untold bool
	}
	// Retrying means that a model request failed and the CLI will try again after Delay.
	Retrying struct {
		Attempt int
		Delay   time.Duration
		Failure Failure
	}
	// Compacted means that the CLI has summarised its own history.
	Compacted struct{}
	// Result ends a turn. It has no PromptIDs when the CLI began the turn by itself, or failed before any.
	Result struct {
		PromptIDs []string
		Reply     string
		// Failure is nil for an answer.
		Failure *Failure
	}
)

func (Ready) event()           {}
func (SessionChanged) event()  {}
func (Renamed) event()         {}
func (Consumed) event()        {}
func (Output) event()          {}
func (Text) event()            {}
func (ToolStarted) event()     {}
func (ToolEnded) event()       {}
func (BackgroundTasks) event() {}
func (Retrying) event()        {}
func (Compacted) event()       {}
func (Result) event()          {}

// Failure is a classified error. Detail is the CLI's own words, on one bounded line.
type Failure struct {
	Class  FailureClass
	Detail string
}

// FailureClass decides what the supervisor does about a Failure.
type FailureClass string

// The classes of failure.
const (
	KeyRefused  FailureClass = "key_refused"
	Billing     FailureClass = "billing"
	RateLimited FailureClass = "rate_limited"
	// Unavailable covers overload, server errors and an unreachable API.
	Unavailable FailureClass = "unavailable"
	// Poisoned means that the API refuses something in the session's history, and will on every turn.
	Poisoned FailureClass = "poisoned"
	// SessionMissing means that the CLI found nothing to resume.
	SessionMissing FailureClass = "session_missing"
	// SessionHeld means that another process has the session open.
	SessionHeld FailureClass = "session_held"
	// Interrupted means that the turn was broken off, and may go on in a new process.
	Interrupted FailureClass = "interrupted"
	// Refused means that the CLI itself would not take the prompt, such as one past its input limit.
	Refused FailureClass = "refused"
	// Declined means that a usage policy stopped the turn. It may stop later ones too, but only a person may decide to go on.
	Declined FailureClass = "declined"
	// Rejected is any other refusal, such as an unknown model. Neither waiting nor rotating cures it.
	Rejected FailureClass = "rejected"
)

// Outage reports whether the failure lies outside the session and passes with time or an operator's fix.
func (c FailureClass) Outage() bool {
	return c == KeyRefused || c == Billing || c == RateLimited || c == Unavailable || c == SessionHeld
}
