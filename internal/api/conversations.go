package api

import (
	"cmp"
	"context"
	"net/http"
	"path"
	"strings"
	"unicode"

	"hubkeeper/internal/layout"
	"hubkeeper/internal/store"
)

const (
	shownRuns    = 10
	maxNameBytes = 1000
)

func (s *Server) listConversations(_ http.ResponseWriter, r *http.Request) (any, error) {
	return page(r,
		func(limit int) ([]store.Conversation, error) {
			return s.Store.Conversations(r.Context(), r.URL.Query().Get("cursor"), limit)
		},
		s.summarise, func(c store.Conversation) string { return c.Name })
}

func (s *Server) getConversation(_ http.ResponseWriter, r *http.Request) (any, error) {
	return s.conversation(r.Context(), r.PathValue("name"))
}

func (s *Server) conversation(ctx context.Context, name string) (Conversation, error) {
	c, err := s.Store.Conversation(ctx, name)
	if err != nil {
		return Conversation{}, err
	}
	shown := Conversation{Summary: s.summarise(c), Folder: s.Data.Path(c.Dir), Workspace: s.Data.Path(layout.Workspace(c.WorkspaceOwner))}
	rotations, err := s.Store.Rotations(ctx, c.ID)
	if err != nil {
		return shown, err
	}
	for _, r := range rotations {
		shown.Archives = append(shown.Archives, s.showArchive(store.Generation{Name: c.Name, Dir: c.Dir, Rotation: r}))
	}
	runs, err := s.Store.Runs(ctx, c.ID, shownRuns)
	for _, r := range runs {
		shown.Runs = append(shown.Runs, showRun(r))
	}
	return shown, err
}

func showRun(r store.Run) Run {
	return Run{ID: r.ID, Host: r.Host, StartedAt: r.StartedAt, EndedAt: r.EndedAt, StopReason: r.Stop.Reason, StopDetail: r.Stop.Detail}
}

func (s *Server) hostPath(stored string) string {
	if stored == "" {
		return ""
	}
	return s.Data.Path(stored)
}

func (s *Server) summarise(c store.Conversation) Summary {
	return Summary{
		Name: c.Name, Agent: c.Agent.Name, State: c.State, Host: c.Host, Title: c.Names.ShownTitle(), Tag: c.Names.Tag.Value,
		KeepWarm: c.KeepWarm, Session: s.session(c), ActiveAt: c.ActiveAt,
	}
}

// session leaves the transcript out when there is none to open.
func (s *Server) session(c store.Conversation) Session {
	shown := Session{ID: c.Session.ID, Generation: c.Session.Generation}
	home, err := s.Data.Open(layout.Home(c.Dir))
	if err != nil {
		return shown
	}
	defer home.Close()
	transcript, err := s.Provider.Open(home, c.Session.ID)
	if err != nil {
		return shown
	}
	defer transcript.Close()
	shown.Transcript, shown.Bytes = s.Data.Path(path.Join(layout.Home(c.Dir), transcript.Path())), transcript.Size()
	shown.Provider = string(transcript.Provider())
	return shown
}

func (s *Server) patchConversation(w http.ResponseWriter, r *http.Request) (any, error) {
	var change NameChange
	if err := readJSON(w, r, &change); err != nil {
		return nil, err
	}
	if change == (NameChange{}) {
		return nil, refuse(http.StatusBadRequest, `nothing to change: send "title", "tag" or "agent"`)
	}
	if err := cmp.Or(checkTitle(change.Title), checkTitle(change.Tag)); err != nil {
		return nil, err
	}
	if change.Agent != nil {
		if err := s.assign(r, r.PathValue("name"), *change.Agent); err != nil {
			return nil, err
		}
	}
	if change.Title == nil && change.Tag == nil {
		return s.getConversation(w, r)
	}
	if err := s.Store.Rename(r.Context(), r.PathValue("name"), change.Title, change.Tag); err != nil {
		return nil, err
	}
	return s.ask(r, store.RequestNames, "")
}

// checkTitle trims a title or a tag, if there is one, and refuses what cannot be one.
func checkTitle(value *string) error {
	if value == nil {
		return nil
	}
	if *value = strings.TrimSpace(*value); len(*value) > maxNameBytes || strings.ContainsFunc(*value, unicode.IsControl) {
		return refuse(http.StatusBadRequest, "a title or tag is one line of at most %d bytes, with no control characters", maxNameBytes)
	}
	return nil
}
