package gateway

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"hubkeeper/internal/lazy"
	"hubkeeper/internal/plaintext"
	"hubkeeper/provider"
)

// FaultClass is a kind of trouble with the model API. The values are stable: metrics carry them.
type FaultClass string

// The classes of Fault.
const (
	KeyRefused  = FaultClass(provider.KeyRefused)
	Billing     = FaultClass(provider.Billing)
	RateLimited = FaultClass(provider.RateLimited)
	// Unavailable covers an API that cannot be reached, too.
	Unavailable = FaultClass(provider.Unavailable)
	// Rejected is about one request, such as its model or its history.
	Rejected = FaultClass(provider.Rejected)
)

// FaultClasses lists every class.
func FaultClasses() []FaultClass {
	return []FaultClass{KeyRefused, Billing, RateLimited, Unavailable, Rejected}
}

// OfAccount means that every request with this key fails, until somebody mends it.
func (c FaultClass) OfAccount() bool { return c == KeyRefused || c == Billing }

const maxFaultMessage = 300

// A rejection can quote the request, and these open the breaker, so the words count only at the start of a message.
const sentenceStart = `(?i)^((this|your) |you(r \w+)? ha(ve|s) )?`

var (
	billingText = lazy.Regexp(sentenceStart + `(` + provider.BillingWords + `)`)
	keyText     = lazy.Regexp(sentenceStart + `(` + provider.KeyWords + `)`)
)

// Fault is an error from the model API.
type Fault struct {
	Class FaultClass
	// Status is zero if no response came.
	Status int
	// Message is one line, with no key in it.
	Message string
	// RetryAfter is how long the API asked its client to wait, if it did.
	RetryAfter time.Duration
}

func (f *Fault) Error() string {
	if f.Status == 0 && f.Class == KeyRefused {
		return "the model key cannot be used: " + f.Message
	}
	if f.Status == 0 {
		return "the model API cannot be reached: " + f.Message
	}
	return fmt.Sprintf("the model API answered %d: %s", f.Status, f.Message)
}

type apiError struct {
	Type    string `json:"type"`
	Message string `json:"message"`
	// Code is a word, or from some proxies a number.
	Code any `json:"code"`
	// Details is an object, or from some proxies a string.
	Details any `json:"details"`
}

func (u upstream) unreachable(err error) *Fault {
	return &Fault{Class: Unavailable, Message: u.redact(err.Error())}
}

func (u upstream) refusal(status int, body []byte) *Fault {
	var answer struct {
		Error apiError `json:"error"`
	}
	_ = json.Unmarshal(body, &answer, lenient) // A proxy's error page has only its status to go by.
	return u.fault(status, answer.Error)
}

func (u upstream) fault(status int, cause apiError) *Fault {
	message := u.redact(cmp.Or(cause.Message, http.StatusText(status)))
	return &Fault{Class: u.classOf(status, cause), Status: status, Message: plaintext.Cut(plaintext.Line(message), maxFaultMessage)}
}

func (d *dialect) classOf(status int, cause apiError) FaultClass {
	code, _ := cause.Code.(string)
	details, _ := cause.Details.(object)
	detail, _ := details["error_code"].(string)
	if class := cmp.Or(d.classes[detail], d.classes[code], d.classes[cause.Type]); class != "" {
		return class
	}
	switch class := provider.StatusClass(status); {
	case class == provider.Billing, status == http.StatusBadRequest && billingText().MatchString(cause.Message):
		return Billing
	case keyText().MatchString(cause.Message):
		return KeyRefused
	case class.Outage():
		return FaultClass(class)
	}
	return Rejected
}
