package gateway

// Meter accounts for one run's completions. Calls come from many goroutines and must not block.
type Meter interface {
	// Admit is asked before each completion. An error refuses it, in words for the sender.
	// Otherwise settle is called once, before the run can see the end of the response.
	Admit() (settle func(Outcome), err error)
}

// Outcome is how one request ended. It is zero if the run left before the API had the request.
type Outcome struct {
	Usage Usage
	// Advisors has what other models, which the API consulted for this response, were billed for.
	Advisors []Usage
	// Accepted means that the API answered with success, so the key and its billing work.
	Accepted bool
	Fault    *Fault
}

// Usage is what one response was billed for.
type Usage struct {
	Model string
	Tokens
	// Estimated means that the response ended before its final count, so Tokens holds a guess.
	Estimated bool
}

// Tokens counts each kind of token that has a price of its own.
type Tokens struct{ Input, Output, CacheRead, CacheWrite5m, CacheWrite1h int64 }

// Total counts the tokens of every kind.
func (t Tokens) Total() int64 {
	return t.Input + t.Output + t.CacheRead + t.CacheWrite5m + t.CacheWrite1h
}
