package scripted

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
)

// maxBody is past the real API's limit, so that a script decides what is too large.
const maxBody = 256 << 20

// Model is a running scripted model.
type Model struct {
	script Script
	url    string
	server *http.Server
	// running counts the accept loop and every open connection.
	running sync.WaitGroup

	mu       sync.Mutex
	requests []*Request
}

// Start serves script on a free loopback port.
func Start(script Script) (*Model, error) { return StartAt("127.0.0.1:0", script) }

// StartAt serves script on an address, for callers in another network namespace.
func StartAt(address string, script Script) (*Model, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("start the scripted model: %w", err)
	}
	m := &Model{script: script, url: "http://" + listener.Addr().String()}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/messages", m.serve(messagesAPI))
	mux.HandleFunc("POST /v1/responses", m.serve(responsesAPI))
	mux.HandleFunc("POST /v1/messages/count_tokens", serveTokenCount)
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		messagesAPI.writeError(w, Fail(http.StatusNotFound, "not_found_error", "the scripted model has no such endpoint"))
	})
	ctx, cancel := context.WithCancel(context.Background())
	m.server = &http.Server{
		Handler:     http.MaxBytesHandler(mux, maxBody),
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnState:   m.countConnection,
	}
	m.running.Go(func() {
		defer cancel()
		_ = m.server.Serve(listener) // It ends only when Close closes the listener.
	})
	return m, nil
}

func (m *Model) countConnection(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		m.running.Add(1)
	case http.StateClosed:
		m.running.Done()
	default:
	}
}

// URL is the base URL as ANTHROPIC_BASE_URL takes it.
func (m *Model) URL() string { return m.url }

// OpenAIURL is the base URL as OPENAI_BASE_URL takes it.
func (m *Model) OpenAIURL() string { return m.url + "/v1" }

// Requests returns every call for a completion so far, oldest first, including those refused for their key.
// It leaves out those in which Codex only reports that a tool is still running.
func (m *Model) Requests() []*Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

// Forget drops the requests so far.
func (m *Model) Forget() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.requests = nil
}

// Close drops every connection and waits for running scripts. It is safe to repeat.
func (m *Model) Close() {
	_ = m.server.Close() // A listener that fails to close accepts nothing more either.
	m.running.Wait()
}

func (m *Model) record(request *Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.requests = append(m.requests, request)
}

func keyOf(r *http.Request) string {
	if token, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); ok {
		return token
	}
	return r.Header.Get("X-Api-Key")
}

func readBody(r *http.Request) ([]byte, error) {
	body := bytes.NewBuffer(make([]byte, 0, min(r.ContentLength, maxBody)+bytes.MinRead))
	_, err := body.ReadFrom(r.Body)
	return body.Bytes(), err
}
