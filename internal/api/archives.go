package api

import (
	"errors"
	"fmt"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"

	"hubkeeper/archive"
	"hubkeeper/internal/layout"
	"hubkeeper/internal/store"
)

// Archive is a generation that has ended. Its paths are on the host, and empty where there is no such file.
type Archive struct {
	Conversation string              `json:"conversation"`
	SessionID    string              `json:"session_id"`
	Generation   int                 `json:"generation"`
	Reason       store.Reason        `json:"reason"`
	State        store.RotationState `json:"state"`
	Title        string              `json:"title"`
	Markdown     string              `json:"markdown"`
	Original     string              `json:"original"`
	SHA256       string              `json:"sha256"`
	Bytes        int64               `json:"bytes"`
	StoredBytes  int64               `json:"stored_bytes"`
	// Error is why it could not be archived or, in the answer to a verification, what is wrong with it.
	Error     string    `json:"error"`
	RotatedAt time.Time `json:"rotated_at"`
}

// Pruning selects the originals to delete.
type Pruning struct {
	Conversation  string  `json:"conversation"`
	OlderThanDays float64 `json:"older_than_days"`
	DryRun        bool    `json:"dry_run"`
}

// NewFork names a fork. With no generation it copies the live one.
type NewFork struct {
	Name       string `json:"name"`
	Generation int    `json:"generation"`
	Title      string `json:"title"`
}

func (s *Server) showArchive(g store.Generation) Archive {
	shown := Archive{
		Conversation: g.Name, SessionID: g.SessionID, Generation: g.Generation, Reason: g.Reason, State: g.State, Title: g.Title,
		Markdown: s.hostPath(g.Markdown), SHA256: g.SHA256, Bytes: g.Bytes, StoredBytes: g.StoredBytes, Error: g.ArchiveError, RotatedAt: g.RotatedAt,
	}
	if g.SHA256 != "" && g.State != store.Pruned {
		shown.Original = s.Data.Path(path.Join(layout.Archive(g.Dir), archive.OriginalName(g.Generation)))
	}
	return shown
}

// checkFilter refuses a name that selects nothing, which would otherwise look like an empty archive.
func (s *Server) checkFilter(r *http.Request, name string) error {
	if name == "" {
		return nil
	}
	r.SetPathValue("name", name)
	_, err := s.Store.Conversation(r.Context(), name)
	return err
}

func (s *Server) listArchives(_ http.ResponseWriter, r *http.Request) (any, error) {
	filter := store.GenerationFilter{Name: r.URL.Query().Get("conversation")}
	if err := s.checkFilter(r, filter.Name); err != nil {
		return nil, err
	}
	if cursor := r.URL.Query().Get("cursor"); cursor != "" {
		name, generation, _ := strings.Cut(cursor, ":")
		after, err := strconv.ParseInt(generation, 10, 32)
		if err != nil {
			return nil, refuse(http.StatusBadRequest, "cursor takes the next of an earlier page")
		}
		filter.AfterName, filter.AfterGeneration = name, int(after)
	}
	return page(r,
		func(limit int) ([]store.Generation, error) { return s.Store.Generations(r.Context(), filter, limit) },
		s.showArchive, func(g store.Generation) string { return fmt.Sprintf("%s:%d", g.Name, g.Generation) })
}

// generationOf returns what the path names. The generation may not exist.
func (s *Server) generationOf(r *http.Request) (store.Conversation, int, error) {
	generation, err := strconv.ParseInt(r.PathValue("generation"), 10, 32)
	if err != nil || generation < 1 {
		return store.Conversation{}, 0, refuse(http.StatusBadRequest, "a generation is a whole number from 1")
	}
	conversation, err := s.Store.Conversation(r.Context(), r.PathValue("name"))
	return conversation, int(generation), err
}

func (s *Server) endedGenerationOf(r *http.Request) (store.Generation, error) {
	conversation, generation, err := s.generationOf(r)
	if err != nil {
		return store.Generation{}, err
	}
	return s.Archives.Lookup(r.Context(), conversation, generation)
}

func (s *Server) getOriginal(_ http.ResponseWriter, r *http.Request) (any, error) {
	conversation, generation, err := s.generationOf(r)
	if err != nil {
		return nil, err
	}
	original, err := s.Archives.Original(r.Context(), conversation, generation)
	return stream{"application/jsonl", original}, err
}

func (s *Server) getMarkdown(_ http.ResponseWriter, r *http.Request) (any, error) {
	g, err := s.endedGenerationOf(r)
	if err != nil {
		return nil, err
	}
	summary, err := s.Archives.Markdown(g)
	return stream{"text/markdown; charset=utf-8", summary}, err
}

func (s *Server) verifyArchive(_ http.ResponseWriter, r *http.Request) (any, error) {
	g, err := s.endedGenerationOf(r)
	if err != nil {
		return nil, err
	}
	fault := s.Archives.Verify(r.Context(), &g)
	shown := s.showArchive(g)
	if shown.Error = ""; fault != nil {
		shown.Error = fault.Error()
	}
	return shown, nil
}

func (s *Server) restoreArchive(_ http.ResponseWriter, r *http.Request) (any, error) {
	g, err := s.endedGenerationOf(r)
	if err != nil {
		return nil, err
	}
	return s.ask(r, store.RequestRestore, strconv.Itoa(g.Generation))
}

func (s *Server) pruneArchives(w http.ResponseWriter, r *http.Request) (any, error) {
	const mostDays = 100_000
	var pruning Pruning
	if err := readJSON(w, r, &pruning, strictly); err != nil {
		return nil, err
	}
	if pruning.OlderThanDays <= 0 || pruning.OlderThanDays > mostDays {
		return nil, refuse(http.StatusBadRequest, "older_than_days takes a number above 0, up to %d", mostDays)
	}
	if err := s.checkFilter(r, pruning.Conversation); err != nil {
		return nil, err
	}
	olderThan := max(time.Duration(pruning.OlderThanDays*float64(24*time.Hour)), time.Millisecond)
	pruned, err := s.Archives.Prune(r.Context(), pruning.Conversation, olderThan, pruning.DryRun)
	if len(pruned) > 0 && !pruning.DryRun {
		s.pulled(r, pruning.Conversation, "prune", fmt.Sprintf("the originals of %d generations", len(pruned)))
	}
	var shown Page[Archive]
	for _, g := range pruned {
		shown.Items = append(shown.Items, s.showArchive(g))
	}
	return shown, err
}

func (s *Server) forkConversation(w http.ResponseWriter, r *http.Request) (any, error) {
	var fork NewFork
	if err := readJSON(w, r, &fork, strictly); err != nil {
		return nil, err
	}
	if err := store.CheckName(fork.Name); err != nil {
		return nil, refuse(http.StatusBadRequest, "%v", err)
	}
	if err := checkTitle(&fork.Title); err != nil {
		return nil, err
	}
	source, err := s.Store.Conversation(r.Context(), r.PathValue("name"))
	if err != nil {
		return nil, err
	}
	if fork.Generation == 0 {
		fork.Generation = source.Session.Generation
	}
	// No conversation is made for a fork that has nothing to copy.
	original, err := s.Archives.Original(r.Context(), source, fork.Generation)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(original.Close(), agentRefusal(s.Store.CreateFor(r.Context(), fork.Name, source.Agent.Name))); err != nil {
		return nil, err
	}
	r.SetPathValue("name", fork.Name)
	return s.ask(r, store.RequestFork, fmt.Sprintf("%s %d %s", source.Name, fork.Generation, fork.Title))
}
