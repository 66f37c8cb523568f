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

	"hubkeeper/internal/agent"
	"hubkeeper/internal/lazy"
	"hubkeeper/internal/retryafter"
)

const (
	// shouldRetry overrules a client's own judgement of a status.
	shouldRetry = "X-Should-Retry"

	redacted = "[redacted]"

	maxErrorBody = 1 << 20
	// maxRequestBody is the Messages API's own limit.
	maxRequestBody = 32 << 20
	// minSecretLength tells a key from the filler, such as "x", that an API with no keys is given.
	minSecretLength = 8
)

// maskedKey is how OpenAI quotes a key that it refuses: both ends, around asterisks.
var maskedKey = lazy.Regexp(`sk-[\w-]*\*+[\w-]*`)

// upstream is a model API and the real credentials for it, as they were read for one request.
type upstream struct {
	*dialect
	baseURL           *url.URL
	apiKey, authToken string
}

func upstreamOf(a *agent.Agent) (upstream, *Fault) {
	key, keyErr := readSecret(a.Key)
	token, tokenErr := readSecret(a.AuthToken)
	api := upstream{dialect: dialectOf(a), baseURL: a.BaseURL, apiKey: key, authToken: token}
	if err := cmp.Or(keyErr, tokenErr); err != nil {
		return api, &Fault{Class: KeyRefused, Message: err.Error()}
	}
	if api.isForeign(key, a.BaseURL) || api.isForeign(token, a.BaseURL) {
		return api, &Fault{Class: KeyRefused, Message: "it is another vendor's, so it is not sent to " + a.BaseURL.Host}
	}
	return api, nil
}

func (g *Gate) serveModel(w http.ResponseWriter, r *http.Request) {
	if !g.admits(r.Header) {
		g.dialect.writeError(w, badKey, "the request does not carry this run's gateway key")
		return
	}
	if g.run.Agent.Egress.Mode != agent.EgressPublic {
		body, passed := g.vet(w, r)
		if !passed {
			return
		}
		defer body.Close()
		r = r.Clone(r.Context())
		r.Body = body
	}
	api, fault := upstreamOf(g.run.Agent)
	if r.URL.Path == api.completionPath() {
		g.serveCompletion(w, r, api, fault)
		return
	}
	if fault != nil {
		api.refuseAtOnce(w, r, badKey, fault)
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
		api.refuseAtOnce(w, r, api.overBudget, err)
		return
	}
	if keyFault != nil {
		settle(Outcome{Fault: keyFault})
		api.refuseAtOnce(w, r, badKey, keyFault)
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
	g.dialect.writeError(w, badUpstream, "the gateway cannot reach the model API: "+cause)
}

func (u upstream) rewrite(request *httputil.ProxyRequest) {
	request.Out.URL.Path = u.pastBase(request.Out.URL.Path)
	request.SetURL(u.baseURL)
	header := request.Out.Header
	maps.DeleteFunc(header, func(name string, _ []string) bool {
		return name != "Accept" && !slices.ContainsFunc(u.forwardedHeaders, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	})
	request.Out.Trailer = nil
	// The gate reads responses, to meter them, to see output and to redact errors.
	header.Set("Accept-Encoding", "identity")
	u.authorize(header)
}

func (u upstream) authorize(header http.Header) {
	if u.apiKey != "" {
		header.Set(u.keyHeader, u.keyPrefix+u.apiKey)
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
	fault := u.refusal(response.StatusCode, raw)
	fault.RetryAfter = retryafter.In(response.Header)
	return fault, nil
}

func (u upstream) redact(text string) string {
	text = redact(text, u.apiKey, u.authToken)
	return maskedKey().ReplaceAllLiteralString(text, redacted)
}

func redact(text string, secrets ...string) string {
	for _, secret := range secrets {
		if len(secret) >= minSecretLength {
			text = strings.ReplaceAll(text, secret, redacted)
		}
	}
	return text
}
