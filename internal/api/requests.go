package api

import (
	"errors"
	"net/http"

	"hubkeeper/internal/store"
)

func (s *Server) request(kind store.RequestKind) func(http.ResponseWriter, *http.Request) (any, error) {
	return func(_ http.ResponseWriter, r *http.Request) (any, error) { return s.ask(r, kind, "") }
}

// ask is carryOut, and returns the conversation afterwards.
func (s *Server) ask(r *http.Request, kind store.RequestKind, argument string) (any, error) {
	if err := s.carryOut(r, kind, argument); err != nil {
		return nil, err
	}
	return s.conversation(r.Context(), r.PathValue("name"))
}

// carryOut has the conversation's owner serve a request, and waits for that.
func (s *Server) carryOut(r *http.Request, kind store.RequestKind, argument string) error {
	ctx, name := r.Context(), r.PathValue("name")
	changed, unsubscribe := s.Store.Subscribe(store.Changed, name)
	defer unsubscribe()
	id, err := s.Store.Ask(ctx, name, kind, argument)
	if err != nil {
		return err
	}
	s.pulled(r, name, string(kind), "")
	var done bool
	var refused string
	s.await(ctx, changed, func() bool {
		done, refused, err = s.Store.RequestOutcome(ctx, id)
		return done || errors.Is(err, store.ErrNotFound)
	})
	switch {
	case err != nil:
		return err
	case !done:
		return refuse(http.StatusServiceUnavailable, "the daemon is stopping; the request is stored, and is carried out at its next start")
	case refused != "":
		return refuse(http.StatusConflict, "%s", refused)
	}
	return nil
}
