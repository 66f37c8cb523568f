package gateway

import (
	"cmp"
	"crypto/subtle"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"hubkeeper/internal/agent"
)

const (
	messagesPath    = "/v1/messages"
	countTokensPath = "/v1/messages/count_tokens"

	// shouldRetry overrules a client's own judgement of a status.
	shouldRetry = "X-Should-Retry"

	maxErrorBody = 1 << 20
	// maxRequestBody is the API's own limit.
	maxRequestBody = 32 << 20
	// minSecretLength tells a key from the filler, such as "x", that an API with no keys is given.
	minSecretLength = 8
)

// forwardedHeaders are the prefixes of the request headers that reach the API. Any other could carry
// a credential, or ask a proxy in front of the API for another method or path.
var forwardedHeaders = []string{"Content-", "User-Agent", "Anthropic-", "X-App", "X-Claude-", "X-Stainless-", "X-Client-Request-Id"}

// upstream is a model API and the real credentials for it, as they were read for one request.
type upstream struct {
	baseURL           *url.URL
	apiKey, authToken string
}

func upstreamOf(a *agent.Agent) (upstream, *Fault) {
	key, keyErr := readSecret(a.Key)
	token, tokenErr := readSecret(a.AuthToken)
	api := upstream{baseURL: a.BaseURL, apiKey: key, authToken: token}
	if err := cmp.Or(keyErr, tokenErr); err != nil {
		return api, &Fault{Class: KeyRefused, Message: err.Error()}
	}
	return api, nil
}

func (g *Gate) serveModel(w http.ResponseWriter, r *http.Request) {
	if !g.admits(r.Header) {
		writeAPIError(w, http.StatusUnauthorized, "authentication_error", "the request does not carry this run's gateway key")
		return
	}
	api, fault := upstreamOf(g.run.Agent)
	if r.URL.Path == messagesPath {
		g.serveCompletion(w, r, api, fault)
		return
	}
	if fault != nil {
		refuseAtOnce(w, r, http.StatusUnauthorized, "authentication_error", fault)
		return
	}
	g.forward(w, r, &httputil.ReverseProxy{
		Transport: g.gateway.upstream, Rewrite: api.rewrite, ErrorHandler: g.upstreamFailed,
		ModifyResponse: func(response *http.Response) error {
			_, err := api.screen(response)
			return err
		},
	})
}

func (g *Gate) serveCompletion(w http.ResponseWriter, r *http.Request, api upstream, keyFault *Fault) {
	g.run.Observer.ModelRequest()
	settle, err := g.run.Meter.Admit()
	if err != nil {
		// The CLI reports this at once, and as an outage: nothing is wrong with the message or the session.
		refuseAtOnce(w, r, http.StatusPaymentRequired, "billing_error", err)
		return
	}
	if keyFault != nil {
		settle(Outcome{Fault: keyFault})
		refuseAtOnce(w, r, http.StatusUnauthorized, "authentication_error", keyFault)
		return
	}
	c := &completion{upstream: api, request: new(sentBody), output: g.run.Observer.ModelOutput, settle: settle}
	defer c.finish()
	g.forward(w, r, &httputil.ReverseProxy{
		Transport: g.gateway.upstream,
		Rewrite: func(request *httputil.ProxyRequest) {
			api.rewrite(request)
			if request.Out.Body != nil {
				c.request.ReadCloser, request.Out.Body = request.Out.Body, c.request
			}
		},
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			if r.Context().Err() == nil {
				c.end(Outcome{Fault: api.unreachable(err)})
			}
			g.upstreamFailed(w, r, err)
		},
		ModifyResponse: func(response *http.Response) error {
			fault, err := api.screen(response)
			if fault != nil {
				c.end(Outcome{Fault: fault})
				if fault.Class.OfAccount() {
					response.Header.Set(shouldRetry, "false") // The breaker's probes do the retrying.
				}
			} else if err == nil {
				c.follow(response)
			}
			return err
		},
	})
}

func (g *Gate) admits(header http.Header) bool {
	matches := func(got, want string) bool { return subtle.ConstantTimeCompare([]byte(got), []byte(want)) == 1 }
	return matches(header.Get("X-Api-Key"), g.key) || matches(header.Get("Authorization"), "Bearer "+g.key)
}

func (g *Gate) upstreamFailed(w http.ResponseWriter, r *http.Request, err error) {
	if r.Context().Err() != nil {
		panic(http.ErrAbortHandler) // The run has gone, which is no fault of the API's.
	}
	cause := g.redact(err.Error())
	g.gateway.log.Warn().Str("error", cause).Msg("the model API cannot be reached")
	writeAPIError(w, http.StatusBadGateway, "api_error", "the gateway cannot reach the model API: "+cause)
}

func (u upstream) rewrite(request *httputil.ProxyRequest) {
	request.SetURL(u.baseURL)
	header := request.Out.Header
	maps.DeleteFunc(header, func(name string, _ []string) bool {
		return name != "Accept" && !slices.ContainsFunc(forwardedHeaders, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	})
	request.Out.Trailer = nil
	// The gate reads responses, to meter them, to see output and to redact errors.
	header.Set("Accept-Encoding", "identity")
	u.authorize(header)
}

func (u upstream) authorize(header http.Header) {
	if u.apiKey != "" {
		header.Set("X-Api-Key", u.apiKey)
	}
	if u.authToken != "" {
		header.Set("Authorization", "Bearer "+u.authToken)
	}
}

// screen refuses a redirect, which would send the conversation elsewhere,
// and removes the key from headers and errors, where some proxies quote it. It returns the API's error, if there is one.
func (u upstream) screen(response *http.Response) (*Fault, error) {
	response.Header.Del("Set-Cookie")
	for _, values := range response.Header {
		for i, value := range values {
			values[i] = u.redact(value)
		}
	}
	switch response.StatusCode / 100 {
	case 2:
		return nil, nil
	case 1, 3:
		return nil, fmt.Errorf("it answered with status %d, and redirects are not followed: check its base URL", response.StatusCode)
	}
	raw, err := io.ReadAll(io.LimitReader(response.Body, maxErrorBody))
	if err != nil {
		return nil, err
	}
	_ = response.Body.Close() // All that is wanted of it has been read.
	body := u.redact(string(raw))
	response.Body = io.NopCloser(strings.NewReader(body))
	response.Header.Set("Content-Length", strconv.Itoa(len(body)))
	return u.refusal(response.StatusCode, raw), nil
}

func (u upstream) redact(text string) string { return redact(text, u.apiKey, u.authToken) }

func redact(text string, secrets ...string) string {
	for _, secret := range secrets {
		if len(secret) >= minSecretLength {
			text = strings.ReplaceAll(text, secret, "[redacted]")
		}
	}
	return text
}

// refuseAtOnce answers in the API's place, and tells the client not to retry.
func refuseAtOnce(w http.ResponseWriter, r *http.Request, status int, errType string, cause error) {
	_, _ = io.Copy(io.Discard, io.LimitReader(r.Body, maxRequestBody)) // A client that is still sending would see only a reset.
	w.Header().Set(shouldRetry, "false")
	writeAPIError(w, status, errType, cause.Error())
}

func writeAPIError(w http.ResponseWriter, status int, errType, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	body := map[string]any{"type": "error", "error": map[string]string{"type": errType, "message": message}}
	_ = json.MarshalWrite(w, body, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // A run that has gone needs no answer.
}
