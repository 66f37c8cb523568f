package gateway

import (
	"crypto/subtle"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httputil"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	messagesPath    = "/v1/messages"
	countTokensPath = "/v1/messages/count_tokens"

	maxErrorBody = 1 << 20
	// minSecretLength tells a key from the filler, such as "x", that an API with no keys is given.
	minSecretLength = 8
)

// forwardedHeaders are the prefixes of the request headers that reach the API. Any other could carry
// a credential, or ask a proxy in front of the API for another method or path.
var forwardedHeaders = []string{"Content-", "User-Agent", "Anthropic-", "X-App", "X-Claude-", "X-Stainless-", "X-Client-Request-Id"}

func (g *Gate) serveModel(w http.ResponseWriter, r *http.Request) {
	if !g.admits(r.Header) {
		writeAPIError(w, http.StatusUnauthorized, "authentication_error", "the request does not carry this run's gateway key")
		return
	}
	completion := r.URL.Path == messagesPath
	if completion {
		g.observer.ModelRequest()
	}
	upstream := g.gateway.anthropic
	g.forward(w, r, &httputil.ReverseProxy{
		Transport:    g.gateway.upstream,
		Rewrite:      upstream.rewrite,
		ErrorHandler: g.upstreamFailed,
		ModifyResponse: func(response *http.Response) error {
			if completion && response.StatusCode == http.StatusOK {
				watchOutput(response, g.observer.ModelOutput)
			}
			return upstream.screen(response)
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
	cause := g.gateway.anthropic.redact(err.Error())
	g.gateway.log.Warn().Str("error", cause).Msg("the model API cannot be reached")
	writeAPIError(w, http.StatusBadGateway, "api_error", "the gateway cannot reach the model API: "+cause)
}

func (u Upstream) rewrite(request *httputil.ProxyRequest) {
	request.SetURL(u.BaseURL)
	header := request.Out.Header
	maps.DeleteFunc(header, func(name string, _ []string) bool {
		return name != "Accept" && !slices.ContainsFunc(forwardedHeaders, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	})
	request.Out.Trailer = nil
	// The gate reads responses, to see output and to redact errors.
	header.Set("Accept-Encoding", "identity")
	if u.APIKey != "" {
		header.Set("X-Api-Key", u.APIKey)
	}
	if u.AuthToken != "" {
		header.Set("Authorization", "Bearer "+u.AuthToken)
	}
}

// screen refuses a redirect, which would send the conversation elsewhere,
// and removes the key from headers and errors, where some proxies quote it.
func (u Upstream) screen(response *http.Response) error {
	response.Header.Del("Set-Cookie")
	for _, values := range response.Header {
		for i, value := range values {
			values[i] = u.redact(value)
		}
	}
	switch response.StatusCode / 100 {
	case 2:
		return nil
	case 1, 3:
		return fmt.Errorf("it answered with status %d, and redirects are not followed: check its base URL", response.StatusCode)
	}
	raw, err := io.ReadAll(io.LimitReader(response.Body, maxErrorBody))
	if err != nil {
		return err
	}
	_ = response.Body.Close() // All that is wanted of it has been read.
	body := u.redact(string(raw))
	response.Body = io.NopCloser(strings.NewReader(body))
	response.Header.Set("Content-Length", strconv.Itoa(len(body)))
	return nil
}

func (u Upstream) redact(text string) string {
	for _, secret := range [...]string{u.APIKey, u.AuthToken} {
		if len(secret) >= minSecretLength {
			text = strings.ReplaceAll(text, secret, "[redacted]")
		}
	}
	return text
}

func writeAPIError(w http.ResponseWriter, status int, errType, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	body := map[string]any{"type": "error", "error": map[string]string{"type": errType, "message": message}}
	_ = json.MarshalWrite(w, body, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // A run that has gone needs no answer.
}
