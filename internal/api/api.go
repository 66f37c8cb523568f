// Package api serves the HTTP API. What it does to a conversation goes through the store, so any host can take the call.
package api

import (
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"hubkeeper/internal/agent"
	"hubkeeper/internal/channel/webhook"
	"hubkeeper/internal/layout"
	"hubkeeper/internal/live"
	"hubkeeper/internal/oncall"
	"hubkeeper/internal/search"
	"hubkeeper/internal/spend"
	"hubkeeper/internal/store"
	"hubkeeper/provider"
	"hubkeeper/rotate"
)

// Host is the supervisor that serves the API.
type Host interface {
	Describe() oncall.Host
	// Record is what its next beat would store.
	Record() store.HostRecord
	SetDraining(bool)
}

// Server is the API's handlers and what they read.
type Server struct {
	Store    *store.Store
	Provider provider.Offline
	Archives *rotate.Archives
	Index    *search.Index
	Data     layout.Data
	Agents   *agent.Registry
	Shells   Shells
	Streams  *live.Hub
	Ledger   *spend.Ledger
	Host     Host
	// Webhooks is nil while inbound webhooks are off.
	Webhooks *webhook.Verifier
	// ReadToken, if set, can look but not act.
	Token, ReadToken string
	Log              zerolog.Logger
	// Closing ends long waits early when it is closed.
	Closing <-chan struct{}
}

// route is one operation. Its handler returns the response's body, or an error.
type route struct {
	method, path string
	handle       func(http.ResponseWriter, *http.Request) (any, error)
	// open routes need no token, and show no conversation.
	open bool
}

func (s *Server) routes() []route {
	const conversation = "/v1/conversations/{name}"
	return slices.Concat(s.spendRoutes(), s.agentRoutes(), s.shellRoutes(), s.backupRoutes(), s.movingRoutes(),
		s.scheduleRoutes(), s.pinRoutes(), s.workerRoutes(), s.fileRoutes(), s.streamRoutes(), s.outboxRoutes(), s.channelRoutes(), s.webhookRoutes(),
		s.hostRoutes(), s.warmRoutes(), []route{
			{method: "GET", path: "/healthz", handle: s.health, open: true},
			{method: "GET", path: "/readyz", handle: s.ready, open: true},
			{method: "GET", path: "/v1/messages/{id}", handle: s.getMessage},
			{method: "GET", path: "/v1/search", handle: s.search},
			{method: "GET", path: "/v1/conversations", handle: s.listConversations},
			{method: "GET", path: conversation, handle: s.getConversation},
			{method: "PATCH", path: conversation, handle: s.patchConversation},
			{method: "POST", path: conversation + "/messages", handle: s.postMessage},
			{method: "GET", path: conversation + "/messages", handle: s.listMessages},
			{method: "POST", path: conversation + "/stop", handle: s.request(store.RequestStop)},
			{method: "POST", path: conversation + "/rotate", handle: s.request(store.RequestRotate)},
			{method: "POST", path: conversation + "/import", handle: s.importTranscript},
			{method: "POST", path: conversation + "/fork", handle: s.forkConversation},
			{method: "GET", path: "/v1/archives", handle: s.listArchives},
			{method: "POST", path: "/v1/archives/prune", handle: s.pruneArchives},
			{method: "GET", path: conversation + "/archives/{generation}/original", handle: s.getOriginal},
			{method: "GET", path: conversation + "/archives/{generation}/markdown", handle: s.getMarkdown},
			{method: "POST", path: conversation + "/archives/{generation}/verify", handle: s.verifyArchive},
			{method: "POST", path: conversation + "/archives/{generation}/restore", handle: s.restoreArchive},

			{method: "GET", path: "/v1/access", handle: s.getAccess},
			{method: "GET", path: "/v1/status", handle: s.getStatus},
			{method: "GET", path: "/v1/events", handle: s.listEvents},
			{method: "GET", path: conversation + "/why", handle: s.getWhy},
			{method: "GET", path: conversation + "/logs", handle: s.listLogs},
			{method: "POST", path: "/v1/pause", handle: s.pause},
			{method: "POST", path: "/v1/resume", handle: s.resume},
			{method: "POST", path: "/v1/drain", handle: s.setDraining("drain", true)},
			{method: "POST", path: conversation + "/pause", handle: s.pause},
			{method: "POST", path: conversation + "/resume", handle: s.resume},
			{method: "POST", path: conversation + "/interrupt", handle: s.interrupt},
			{method: "DELETE", path: conversation, handle: s.removeConversation},
			{method: "POST", path: "/v1/messages/{id}/retry", handle: s.retryMessage},
			{method: "POST", path: "/v1/messages/{id}/cancel", handle: s.cancelMessage},
		})
}

// Handler returns the whole API.
func (s *Server) Handler() http.Handler {
	mux := http.NewServeMux()
	methods := map[string][]string{}
	for _, route := range s.routes() {
		mux.Handle(route.method+" "+route.path, s.serve(route))
		methods[route.path] = append(methods[route.path], route.method)
	}
	for path, allowed := range methods {
		mux.Handle(path, s.serve(route{handle: func(w http.ResponseWriter, r *http.Request) (any, error) {
			w.Header().Set("Allow", strings.Join(allowed, ", "))
			return nil, refuse(http.StatusMethodNotAllowed, "this route takes %s, not %s", strings.Join(allowed, " or "), r.Method)
		}}))
	}
	mux.Handle("/", s.serve(route{handle: func(_ http.ResponseWriter, r *http.Request) (any, error) {
		return nil, refuse(http.StatusNotFound, "no route %.200q", r.URL.Path)
	}}))
	// The mux would redirect such a path, and a client would follow it with its message.
	unclean := s.serve(route{handle: func(_ http.ResponseWriter, r *http.Request) (any, error) {
		return nil, refuse(http.StatusBadRequest, "bad path %.200q: a conversation name cannot be empty, or hold '/' or a leading '.'", r.URL.Path)
	}})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if escaped := r.URL.EscapedPath(); escaped != "/" && strings.TrimSuffix(escaped, "/") != path.Clean(escaped) {
			unclean.ServeHTTP(w, r)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func (s *Server) serve(route route) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body any
		err := s.admit(w, r, route)
		if err == nil {
			body, err = route.handle(w, r)
		}
		s.respond(w, r, body, err)
	})
}

func (s *Server) admit(w http.ResponseWriter, r *http.Request, route route) error {
	if !route.open {
		if err := s.authorise(w, r); err != nil {
			return err
		}
	}
	if strings.Contains(route.path, "{name}") {
		if err := store.CheckName(r.PathValue("name")); err != nil {
			return refuse(http.StatusBadRequest, "%v", err)
		}
	}
	return nil
}
