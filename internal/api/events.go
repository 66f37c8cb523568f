package api

import (
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"

	"hubkeeper/internal/store"
)

// RunLog is the end of what one run's CLI wrote to standard error.
type RunLog struct {
	Run
	Stderr string `json:"stderr"`
}

func (s *Server) listEvents(_ http.ResponseWriter, r *http.Request) (_ any, err error) {
	query := r.URL.Query()
	filter := store.EventFilter{Conversation: query.Get("conversation"), Kind: store.EventKind(query.Get("kind"))}
	if filter.Kind != "" && !slices.Contains(store.EventKinds(), filter.Kind) {
		return nil, refuse(http.StatusBadRequest, "kind takes one of %v", store.EventKinds())
	}
	if since := query.Get("since"); since != "" {
		if filter.Since, err = time.Parse(time.RFC3339, since); err != nil {
			return nil, refuse(http.StatusBadRequest, "since takes an RFC 3339 time, such as 2027-01-04T03:00:00Z")
		}
	}
	if filter.Before, err = number(r, "cursor", 0, math.MaxInt64); err != nil {
		return nil, err
	}
	if filter.After, err = number(r, "after", 0, math.MaxInt64); err != nil {
		return nil, err
	}
	return page(r,
		func(limit int) ([]store.Event, error) { return s.Store.Events(r.Context(), filter, limit) },
		func(e store.Event) store.Event { return e },
		func(e store.Event) string { return strconv.FormatInt(e.ID, 10) })
}

func (s *Server) listLogs(_ http.ResponseWriter, r *http.Request) (any, error) {
	const mostRuns = 100
	limit, err := number(r, "runs", shownRuns, mostRuns)
	if err != nil {
		return nil, err
	}
	conversation, err := s.Store.Conversation(r.Context(), r.PathValue("name"))
	if err != nil {
		return nil, err
	}
	runs, err := s.Store.Runs(r.Context(), conversation.ID, int(limit))
	var logs Page[RunLog]
	for _, run := range runs {
		logs.Items = append(logs.Items, RunLog{Run: showRun(run), Stderr: run.Stderr})
	}
	return logs, err
}
