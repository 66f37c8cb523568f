package api

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"os"
	"path"

	"hubkeeper/internal/layout"
	"hubkeeper/internal/moving"
	"hubkeeper/internal/schedule"
	"hubkeeper/internal/store"
	"hubkeeper/provider"
)

// MaxTranscriptBytes bounds an import, with all that comes with the transcript.
const MaxTranscriptBytes = 16 << 30

func (s *Server) movingRoutes() []route {
	// A POST, because the read-only token must not read a workspace.
	return []route{{method: "POST", path: "/v1/conversations/{name}/export", handle: s.exportConversation}}
}

func (s *Server) exportConversation(_ http.ResponseWriter, r *http.Request) (any, error) {
	conversation, err := s.Store.Conversation(r.Context(), r.PathValue("name"))
	if err != nil {
		return nil, err
	}
	s.pulled(r, conversation.Name, "export", "")
	bundle, err := s.Archives.Export(r.Context(), conversation)
	return stream{"application/x-tar", bundle}, err
}

func (s *Server) importTranscript(w http.ResponseWriter, r *http.Request) (any, error) {
	body, err := limitBody(w, r, MaxTranscriptBytes)
	if err != nil {
		return nil, err
	}
	upload := path.Join(layout.Incoming, rand.Text())
	exported, err := s.receive(r.Context(), upload, body)
	if err == nil {
		err = s.createForImport(r, exported)
	}
	if err != nil {
		_ = os.Remove(s.Data.Path(upload)) // It may never have been made.
		return nil, err
	}
	return s.ask(r, store.RequestImport, upload)
}

// receive stores an upload, and checks it before any conversation is made for it.
func (s *Server) receive(ctx context.Context, upload string, body io.Reader) (*moving.Conversation, error) {
	if err := s.Data.MakeDir(layout.Incoming, 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(s.Data.Path(upload), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	size, err := io.Copy(file, body)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, refuse(http.StatusBadRequest, "the body was cut short")
	} else if err != nil {
		return nil, err
	}
	exported, err := s.Archives.Inspect(ctx, file, size)
	if errors.Is(err, provider.ErrNotTranscript) || errors.Is(err, moving.ErrBad) {
		return nil, refuse(http.StatusUnprocessableEntity, "%v", err)
	} else if err != nil {
		return nil, err
	}
	if exported != nil {
		if err := schedule.CheckImported(exported.Name, exported.Schedules); err != nil {
			return nil, refuse(http.StatusUnprocessableEntity, "%v: %v", moving.ErrBad, err)
		}
	}
	return exported, file.Sync()
}

// createForImport gives a new conversation the agent that was asked for, or else the export's.
func (s *Server) createForImport(r *http.Request, exported *moving.Conversation) error {
	agent := r.URL.Query().Get("agent")
	if exported != nil {
		agent = cmp.Or(agent, exported.Agent)
	}
	return agentRefusal(s.Store.CreateFor(r.Context(), r.PathValue("name"), agent))
}
