package api

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"hubkeeper/internal/oncall"
	"hubkeeper/internal/plaintext"
	"hubkeeper/internal/store"
)

const longestDestination = 256

// OutboxChange counts the posts that were retried or dropped.
type OutboxChange struct {
	Posts int `json:"posts"`
}

func (s *Server) outboxRoutes() []route {
	return []route{
		{method: "GET", path: "/v1/outbox", handle: s.listOutbox},
		{method: "POST", path: "/v1/outbox/retry", handle: s.retryOutbox},
		{method: "POST", path: "/v1/outbox/drop", handle: s.dropOutbox},
	}
}

// checkOutboxFilter tells a slip from a selection that is empty, and puts the post's id in its usual form.
func (s *Server) checkOutboxFilter(ctx context.Context, f *store.OutboxFilter) error {
	if f.Only != "" && f.Only != store.OnlyDead && f.Only != store.OnlyPending {
		return refuse(http.StatusBadRequest, "only takes dead or pending")
	}
	if to := string(f.Destination); to != "" && (!strings.Contains(to, ":") || to != plaintext.Line(to) || len(to) > longestDestination) {
		return refuse(http.StatusBadRequest, "bad destination %.80q: use one that `hubkeeper outbox ls` shows", to)
	}
	if f.Conversation != "" {
		if err := store.CheckName(f.Conversation); err != nil {
			return refuse(http.StatusBadRequest, "%v", err)
		}
	}
	if f.Post == "" {
		return nil
	}
	id, err := uuid.Parse(f.Post)
	if err != nil {
		return refuse(http.StatusBadRequest, "%.80q is not a post's id: `hubkeeper outbox ls` shows those", f.Post)
	}
	f.Post = id.String()
	if _, err = s.Store.Post(ctx, id); errors.Is(err, store.ErrNotFound) {
		return refuse(http.StatusNotFound, "no post %s", id)
	}
	return err
}

func (s *Server) listOutbox(_ http.ResponseWriter, r *http.Request) (any, error) {
	query := r.URL.Query()
	f := store.OutboxFilter{
		Conversation: query.Get("conversation"), Destination: store.Destination(query.Get("destination")), Only: store.OutboxPart(query.Get("only")),
	}
	if err := s.checkOutboxFilter(r.Context(), &f); err != nil {
		return nil, err
	}
	after, err := number(r, "cursor", 0, math.MaxInt64)
	if err != nil {
		return nil, err
	}
	return page(r, func(limit int) ([]store.Unsent, error) { return s.Store.Unsent(r.Context(), f, after, limit) },
		func(post store.Unsent) store.Unsent { return post }, func(post store.Unsent) string { return strconv.FormatInt(post.Seq, 10) })
}

func (s *Server) retryOutbox(w http.ResponseWriter, r *http.Request) (any, error) {
	return s.changeOutbox(w, r, "outbox retry", s.Store.RetryUnsent)
}

func (s *Server) dropOutbox(w http.ResponseWriter, r *http.Request) (any, error) {
	return s.changeOutbox(w, r, "outbox drop", func(ctx context.Context, f store.OutboxFilter) (int, error) {
		if f == (store.OutboxFilter{}) {
			return 0, refuse(http.StatusBadRequest, "say what to drop: a post, a conversation's, a destination's, or the dead letters")
		}
		return s.Store.DropUnsent(ctx, f)
	})
}

func (s *Server) changeOutbox(w http.ResponseWriter, r *http.Request, lever string, change func(context.Context, store.OutboxFilter) (int, error)) (any, error) {
	var f store.OutboxFilter
	if err := readJSON(w, r, &f); err != nil {
		return nil, err
	}
	if err := s.checkOutboxFilter(r.Context(), &f); err != nil {
		return nil, err
	}
	posts, err := change(r.Context(), f)
	if posts > 0 {
		s.pulled(r, f.Conversation, lever, strings.Join(strings.Fields(fmt.Sprintf("posts: %d %s %s %s", posts, f.Only, f.Post, f.Destination)), " "))
	}
	return OutboxChange{posts}, err
}

// explainOutbox adds what a conversation has said and nobody has heard. With nothing else amiss or under way, that is the answer.
func (s *Server) explainOutbox(ctx context.Context, why *Why) error {
	findings, err := s.outboxFindings(ctx, why.Conversation)
	why.add(findings)
	return err
}

func (s *Server) outboxFindings(ctx context.Context, name string) (findings []oncall.Finding, err error) {
	summary, err := s.Store.OutboxSummaryOf(ctx, store.OutboxFilter{Conversation: name})
	if err != nil || summary == (store.OutboxSummary{}) {
		return nil, err
	}
	waiting, err := s.Store.Unsent(ctx, store.OutboxFilter{Conversation: name, Only: store.OnlyPending}, 0, 1)
	for _, post := range waiting {
		findings = append(findings, oncall.WaitingPost(post, time.Now()))
	}
	dead, failure := s.Store.Unsent(ctx, store.OutboxFilter{Conversation: name, Only: store.OnlyDead}, 0, 1)
	for _, post := range dead {
		findings = append(findings, oncall.DeadLetters(post, summary.DeadLetters))
	}
	return slices.DeleteFunc(findings, func(f oncall.Finding) bool { return f.Level == oncall.OK }), errors.Join(err, failure)
}
