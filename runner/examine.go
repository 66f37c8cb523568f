package runner

import "context"

// Examiner is a Runner whose engine can say how it is set up.
type Examiner interface {
	// Examine finds nothing wrong with an engine that does not say.
	Examine(ctx context.Context) Examination
}

// Examination is what is wrong with an engine's set-up.
type Examination struct {
	// Unfit, if set, is why no run could start on it. Check returns it too.
	Unfit *Error
	// Lax, if set, names the limits that it would discard.
	Lax *Error
}
