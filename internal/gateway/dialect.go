package gateway

import (
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"hubkeeper/internal/agent"
	"hubkeeper/provider"
)

// dialect is all that differs between the vendors' model APIs.
type dialect struct {
	// paths are the endpoints that a run may post to. The first asks for a completion.
	paths []string
	// inBase is the start of each path that the vendor's base URLs hold already.
	inBase string
	// forwardedHeaders are the prefixes of the request headers that reach the API. Any other could carry
	// a credential, pick another account, or ask a proxy in front of the API for another method or path.
	forwardedHeaders     []string
	keyHeader, keyPrefix string
	// vendorDomain is never sent a key that starts as one of foreignKeys does. A proxy may take any.
	vendorDomain string
	foreignKeys  []string

	// classes has the error codes and types that say more than a status does.
	classes map[string]FaultClass
	// overBudget is an error that the vendor's CLI reports at once, as a matter of billing.
	overBudget ownError
	errorBody  func(errType, message string) object

	// readEvent takes a stream's next data line, and reports whether it is model output.
	readEvent func(r *reading, data []byte) (output bool)
	// readWhole takes a plain response, unless more of it is to come.
	readWhole func(r *reading, document []byte) (whole bool)

	probeModel  string
	probeHeader http.Header
	probeBody   func(model string) object
}

type object = map[string]any

// ownError is an error that the gateway gives in the API's place.
type ownError struct {
	status  int
	errType string
}

var (
	badKey      = ownError{http.StatusUnauthorized, "authentication_error"}
	badRequest  = ownError{http.StatusBadRequest, "invalid_request_error"}
	tooLarge    = ownError{http.StatusRequestEntityTooLarge, "request_too_large"}
	notFound    = ownError{http.StatusNotFound, "not_found_error"}
	badUpstream = ownError{http.StatusBadGateway, "api_error"}
)

func dialectOf(a *agent.Agent) *dialect {
	if a.Provider == provider.Codex {
		return &responsesAPI
	}
	return &messagesAPI
}

func (d *dialect) completionPath() string { return d.paths[0] }

func (d *dialect) pastBase(path string) string { return strings.TrimPrefix(path, d.inBase) }

func (d *dialect) isForeign(key string, to *url.URL) bool {
	return strings.HasSuffix(strings.ToLower(to.Hostname()), d.vendorDomain) &&
		slices.ContainsFunc(d.foreignKeys, func(start string) bool { return strings.HasPrefix(key, start) })
}

// refuseAtOnce answers in the API's place, and tells the client not to retry.
func (d *dialect) refuseAtOnce(w http.ResponseWriter, r *http.Request, as ownError, cause error) {
	_, _ = io.Copy(io.Discard, io.LimitReader(r.Body, maxRequestBody)) // A client that is still sending would see only a reset.
	w.Header().Set(shouldRetry, "false")
	d.writeError(w, as, cause.Error())
}

func (d *dialect) writeError(w http.ResponseWriter, as ownError, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(as.status)
	// A run that has gone needs no answer.
	_ = json.MarshalWrite(w, d.errorBody(as.errType, message), json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
}
