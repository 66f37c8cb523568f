// Package hostsweep stops the runs on this host that are idle, stuck or nobody's.
package hostsweep

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"hubkeeper/internal/runstate"
)

const (
	deadlineInterval = 250 * time.Millisecond
	orphanInterval   = 15 * time.Second
)

// Owner drives runs. Only it can stop one without losing the turn in it.
type Owner interface {
	// Runs includes a run from before its container is created until after it is removed.
	Runs() []runstate.Snapshot
	// Stop does not block, and ignores a run that has gone or has moved on since the snapshot.
	Stop(seen runstate.Snapshot, stop runstate.Stop)
}

// Containers are this installation's, on this host.
type Containers interface {
	List(ctx context.Context) (runIDs []string, err error)
	Remove(ctx context.Context, runID string) error
}

// Sweeper enforces Limits and reaps orphans.
type Sweeper struct {
	Limits     Limits
	Owner      Owner
	Containers Containers
	Log        zerolog.Logger
}

// Run sweeps until ctx ends. The two sweeps are separate loops, so that a slow engine delays no deadline.
func (s *Sweeper) Run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { every(ctx, deadlineInterval, s.stopOverdue) })
	loops.Go(func() { every(ctx, orphanInterval, func() { s.reapOrphans(ctx) }) })
	loops.Wait()
}

func every(ctx context.Context, interval time.Duration, sweep func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		sweep()
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

func (s *Sweeper) stopOverdue() {
	for _, run := range s.Owner.Runs() {
		if deadline, stop := s.Limits.Deadline(run); !time.Now().Before(deadline) {
			s.Owner.Stop(run, stop)
		}
	}
}

func (s *Sweeper) reapOrphans(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, orphanInterval)
	defer cancel()
	// Listing comes first: whatever the list has, the owner knew of by then.
	listed, err := s.Containers.List(ctx)
	if err != nil {
		s.Log.Warn().Err(err).Msg("cannot look for orphaned containers")
		return
	}
	owned := s.Owner.Runs()
	for _, id := range listed {
		if slices.ContainsFunc(owned, func(run runstate.Snapshot) bool { return run.RunID == id }) {
			continue
		}
		if err := s.Containers.Remove(ctx, id); err != nil {
			s.Log.Error().Err(err).Str("run", id).Msg("cannot remove an orphaned container")
		} else {
			s.Log.Info().Str("run", id).Msg("removed an orphaned container")
		}
	}
}
