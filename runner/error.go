package runner

// Cause classifies why runs cannot start.
type Cause string

// Every cause is the host's trouble and not the message's, so none spends a message's attempts.
const (
	EngineDown   Cause = "engine_down"
	ImageMissing Cause = "image_missing"
	ShimUnusable Cause = "shim_unusable"
	StartRefused Cause = "start_refused"
	// Unschedulable means that no machine can take the run, and OverQuota that the installation may have no more.
	Unschedulable Cause = "unschedulable"
	OverQuota     Cause = "over_quota"
	// NetworkOpen means that the run could have reached more than its gateway.
	NetworkOpen Cause = "network_open"
)

// Error is a failure to start runs, with what an operator should do about it. Its text is one line.
type Error struct {
	Cause   Cause
	Problem string
	Remedy  string
	Err     error
}

func (e *Error) Error() string { return e.Problem + ": " + e.Remedy }

func (e *Error) Unwrap() error { return e.Err }
