package gateway

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"hubkeeper/internal/lazy"
	"hubkeeper/internal/plaintext"
)

// FaultClass is a kind of trouble with the model API. The values are stable: metrics carry them.
type FaultClass string

// The classes of Fault.
const (
	KeyRefused  FaultClass = "key_refused"
	Billing     FaultClass = "billing"
	RateLimited FaultClass = "rate_limited"
	// Unavailable covers an API that cannot be reached, too.
	Unavailable FaultClass = "unavailable"
	// Rejected is about one request, such as its model or its history.
	Rejected FaultClass = "rejected"
)

// FaultClasses lists every class.
func FaultClasses() []FaultClass {
	return []FaultClass{KeyRefused, Billing, RateLimited, Unavailable, Rejected}
}

// OfAccount means that every request with this key fails, until somebody mends it.
func (c FaultClass) OfAccount() bool { return c == KeyRefused || c == Billing }

const maxFaultMessage = 300

// The Messages API gives these the status and type of any bad request, so only their words tell them apart. A rejection can
// quote the request, so the words count only at the start of the message.
var (
	billingText = lazy.Regexp(`(?i)^(your )?(credit balance|budget has been exceeded)|^you(r \w+)? ha(ve|s) (reached|exceeded) [\w ]*(usage limit|spend(ing)? limit|quota)`)
	keyText     = lazy.Regexp(`(?i)^(this|your) organization has been disabled`)
)

// Fault is an error from the model API.
type Fault struct {
	Class FaultClass
	// Status is zero if no response came.
	Status int
	// Message is one line, with no key in it.
	Message string
	// RetryAfter is how long the API asked its client to wait, if it said so in seconds.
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
	if class := cmp.Or(d.classes[code], d.classes[cause.Type]); class != "" {
		return class
	}
	switch {
	case status == http.StatusPaymentRequired, status == http.StatusBadRequest && billingText().MatchString(cause.Message):
		return Billing
	case status == http.StatusUnauthorized, status == http.StatusForbidden, keyText().MatchString(cause.Message):
		return KeyRefused
	case status == http.StatusTooManyRequests:
		return RateLimited
	case status/100 == 4 && status != http.StatusRequestTimeout && status != http.StatusConflict:
		return Rejected
	}
	return Unavailable
}
