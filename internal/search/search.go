// Package search keeps a full-text index of every generation in PostgreSQL, and answers queries from it.
package search

import (
	"context"
	"time"

	"github.com/rs/zerolog"

	"hubkeeper/internal/store"
	"hubkeeper/provider"
)

const (
	// The loop reads a generation once it has been left alone for quiet, and a busy one when it is overdue.
	quiet     = 5 * time.Second
	overdue   = time.Minute
	pollEvery = 2 * time.Second
	dueAtOnce = 100

	// catchUpLimit bounds the time that a search spends on what the loop has not read yet.
	catchUpLimit = 2 * time.Second
	recheckEvery = 10 * time.Millisecond
)

// Transcripts opens any generation, or returns provider.ErrNoTranscript.
type Transcripts interface {
	Open(ctx context.Context, c store.Conversation, generation int) (provider.Transcript, error)
}

// Index is safe for concurrent use, and any number of hosts may each have one.
type Index struct {
	store       *store.Store
	transcripts Transcripts
	log         zerolog.Logger
	// catchingUp admits one search at a time, so that many cannot take the connections that turns need.
	catchingUp chan struct{}
}

// New returns an index that follows changes at each search, and between them while Run runs.
func New(s *store.Store, transcripts Transcripts, log zerolog.Logger) *Index {
	return &Index{store: s, transcripts: transcripts, log: log, catchingUp: make(chan struct{}, 1)}
}

// Run indexes what changes until ctx ends.
// It calls beat whenever it has got somewhere.
func (x *Index) Run(ctx context.Context, beat func()) {
	for pause(ctx, pollEvery) {
		if err := x.indexDue(ctx, beat); err != nil && ctx.Err() == nil {
			x.log.Warn().Err(err).Msg("the search index is falling behind")
		}
	}
}

func (x *Index) indexDue(ctx context.Context, beat func()) error {
	for {
		due, err := x.store.GenerationsDue(ctx, quiet, overdue, dueAtOnce)
		if err != nil {
			return err
		}
		beat()
		if advanced, err := x.updateAll(ctx, due); err != nil || !advanced {
			return err
		}
	}
}

// Search returns the newest hits. behind says that they may lack something that had been said before the call.
func (x *Index) Search(ctx context.Context, q Query, filter store.SearchFilter, limit int) (hits []store.Hit, behind bool, err error) {
	if behind, err = x.catchUp(ctx, filter.SearchScope); err != nil {
		return nil, false, err
	}
	hits, err = x.store.Search(ctx, q.tsquery(), filter, limit)
	return hits, behind, err
}

func (x *Index) catchUp(ctx context.Context, scope store.SearchScope) (behind bool, err error) {
	began := time.Now()
	bounded, cancel := context.WithTimeout(ctx, catchUpLimit)
	defer cancel()
	for {
		stale, err := x.store.GenerationsBehind(ctx, scope, time.Since(began), dueAtOnce)
		if err != nil || len(stale) == 0 {
			return false, err
		}
		if stale[0].Failing || bounded.Err() != nil {
			return true, nil
		}
		select {
		case <-bounded.Done():
		case x.catchingUp <- struct{}{}:
			advanced, err := x.updateAll(bounded, stale)
			<-x.catchingUp
			if err != nil && bounded.Err() == nil {
				return true, err
			}
			if !advanced {
				pause(bounded, recheckEvery)
			}
		}
	}
}

// pause reports whether it ran its course.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
