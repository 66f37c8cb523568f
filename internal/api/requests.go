package api

import (
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"os"
	"path"

	"hubkeeper/internal/layout"
	"hubkeeper/internal/store"
	"hubkeeper/provider"
)

// MaxTranscriptBytes bounds an import.
const MaxTranscriptBytes = 16 << 30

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

func (s *Server) importTranscript(w http.ResponseWriter, r *http.Request) (any, error) {
	body, err := limitBody(w, r, MaxTranscriptBytes)
	if err != nil {
		return nil, err
	}
	upload := path.Join(layout.Incoming, rand.Text())
	if err = s.receive(upload, body); err == nil {
		err = s.Store.Create(r.Context(), r.PathValue("name"))
	}
	if err != nil {
		_ = os.Remove(s.Data.Path(upload)) // It may never have been made.
		return nil, err
	}
	return s.ask(r, store.RequestImport, upload)
}

// receive stores an upload, and checks it before any conversation is made for it.
func (s *Server) receive(upload string, body io.Reader) error {
	if err := os.MkdirAll(s.Data.Path(layout.Incoming), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(s.Data.Path(upload), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	size, err := io.Copy(file, body)
	if err != nil {
		return err
	}
	if _, err := s.Provider.Identify(file, size); errors.Is(err, provider.ErrNotTranscript) {
		return refuse(http.StatusUnprocessableEntity, "%v", err)
	} else if err != nil {
		return err
	}
	return file.Sync()
}
