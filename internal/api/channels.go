package api

import (
	"context"
	"errors"
	"net/http"

	"hubkeeper/internal/inbound"
	"hubkeeper/internal/store"
)

// NewDefault sets a conversation's default destination. The empty one is none.
type NewDefault struct {
	Destination *store.Destination `json:"destination"`
}

func (s *Server) channelRoutes() []route {
	return []route{
		{method: "GET", path: "/v1/senders", handle: storedPages(s, (*store.Store).ChatSenders, func(c store.ChatSender) string { return c.Sender })},
		{method: "PUT", path: "/v1/senders/{sender}", handle: s.allowSender},
		{method: "DELETE", path: "/v1/senders/{sender}", handle: s.removeSender},
		{method: "GET", path: "/v1/routes", handle: storedPages(s, (*store.Store).ChatRoutes, func(c store.ChatRoute) string { return c.Place })},
		{method: "POST", path: "/v1/routes", handle: s.setRoute},
		{method: "DELETE", path: "/v1/routes", handle: s.removeRoute},
		{
			method: "GET", path: "/v1/default-destinations",
			handle: storedPages(s, (*store.Store).ConversationDefaults, func(d store.ConversationDefault) string { return d.Conversation }),
		},
		{method: "PUT", path: "/v1/conversations/{name}/default-destination", handle: s.setDefault},
	}
}

// storedPages handles a list whose records are shown as they are stored.
func storedPages[T any](
	s *Server, read func(s *store.Store, ctx context.Context, after string, limit int) ([]T, error), cursor func(T) string,
) func(http.ResponseWriter, *http.Request) (any, error) {
	return func(_ http.ResponseWriter, r *http.Request) (any, error) {
		return page(r,
			func(limit int) ([]T, error) { return read(s.Store, r.Context(), r.URL.Query().Get("cursor"), limit) },
			func(record T) T { return record }, cursor)
	}
}

func (s *Server) allowSender(_ http.ResponseWriter, r *http.Request) (any, error) {
	return changeSender(s, r, "allow", s.Store.Allow)
}

func (s *Server) removeSender(_ http.ResponseWriter, r *http.Request) (any, error) {
	return changeSender(s, r, "allow rm", s.Store.Disallow)
}

func changeSender[T any](s *Server, r *http.Request, lever string, change func(context.Context, string) (T, error)) (any, error) {
	name := r.PathValue("sender")
	if err := inbound.CheckSender(name); err != nil {
		return nil, refuse(http.StatusBadRequest, "%v", err)
	}
	sender, err := change(r.Context(), name)
	if errors.Is(err, store.ErrNotFound) {
		return nil, refuse(http.StatusNotFound, "%s is not allowed, and has no request", name)
	} else if err != nil {
		return nil, err
	}
	s.pulled(r, "", lever, name)
	return sender, nil
}

func (s *Server) setRoute(w http.ResponseWriter, r *http.Request) (any, error) {
	var wanted store.ChatRoute
	if err := readJSON(w, r, &wanted, strictly); err != nil {
		return nil, err
	}
	if err := inbound.CheckRoute(wanted); err != nil {
		return nil, refuse(http.StatusBadRequest, "%v", err)
	}
	stored, err := s.Store.SetChatRoute(r.Context(), wanted)
	if err != nil {
		return nil, agentRefusal(err)
	}
	s.pulled(r, stored.Conversation, "route add", stored.Place)
	return stored, nil
}

func (s *Server) removeRoute(_ http.ResponseWriter, r *http.Request) (any, error) {
	place := r.URL.Query().Get("place")
	removed, err := s.Store.RemoveChatRoute(r.Context(), place)
	if errors.Is(err, store.ErrNotFound) {
		return nil, refuse(http.StatusNotFound, "no route has the place %.80q: `hubkeeper route ls` lists them", place)
	} else if err != nil {
		return nil, err
	}
	s.pulled(r, removed.Conversation, "route rm", place)
	return removed, nil
}

func (s *Server) setDefault(w http.ResponseWriter, r *http.Request) (any, error) {
	var wanted NewDefault
	if err := readJSON(w, r, &wanted, strictly); err != nil {
		return nil, err
	}
	if wanted.Destination == nil {
		return nil, refuse(http.StatusBadRequest, `send {"destination":"…"}, or an empty one for none`)
	}
	name, destination := r.PathValue("name"), *wanted.Destination
	if err := inbound.CheckDefault(destination); err != nil {
		return nil, refuse(http.StatusBadRequest, "%v", err)
	}
	if err := s.Store.SetDefaultDestination(r.Context(), name, destination); err != nil {
		return nil, err
	}
	s.pulled(r, name, "route default", string(destination))
	return store.ConversationDefault{Conversation: name, Destination: destination}, nil
}
