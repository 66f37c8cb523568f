// Package hostsweep stops the runs on this host that are idle, stuck or nobody's.
package hostsweep

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"hubkeeper/internal/health"
	"hubkeeper/internal/runstate"
)

const (
	deadlineInterval     = 250 * time.Millisecond
	orphanInterval       = 15 * time.Second
	housekeepingInterval = time.Hour
	// A sweep is stale after three intervals, and this much more for a busy machine.
	staleMargin = 5 * time.Second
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
	// Housekeeping, if set, deletes records that are past their retention.
	Housekeeping func(context.Context) error
	Health       *health.Monitor
	Log          zerolog.Logger

	survivors atomic.Int64
}

// Orphans counts those that the last sweep could not remove.
func (s *Sweeper) Orphans() int { return int(s.survivors.Load()) }

// Run sweeps until ctx ends. The sweeps are separate loops, so that a slow engine delays no deadline.
func (s *Sweeper) Run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { s.every(ctx, "deadlines", deadlineInterval, s.stopOverdue) })
	loops.Go(func() { s.every(ctx, "orphans", orphanInterval, func() { s.reapOrphans(ctx) }) })
	if s.Housekeeping != nil {
		loops.Go(func() { s.every(ctx, "housekeeping", housekeepingInterval, func() { s.keepHouse(ctx) }) })
	}
	loops.Wait()
}

func (s *Sweeper) keepHouse(ctx context.Context) {
	if err := s.Housekeeping(ctx); err != nil && ctx.Err() == nil {
		s.Log.Warn().Err(err).Msg("cannot delete expired records")
	}
}

func (s *Sweeper) every(ctx context.Context, name string, interval time.Duration, sweep func()) {
	beat := s.Health.Watch(name, 3*interval+staleMargin)
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		sweep()
		beat()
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
	owned, survivors := s.Owner.Runs(), int64(0)
	defer func() { s.survivors.Store(survivors) }()
	for _, id := range listed {
		if slices.ContainsFunc(owned, func(run runstate.Snapshot) bool { return run.RunID == id }) {
			continue
		}
		if err := s.Containers.Remove(ctx, id); err != nil {
			survivors++
			s.Log.Error().Err(err).Str("run", id).Msg("cannot remove an orphaned container")
		} else {
			s.Log.Info().Str("run", id).Msg("removed an orphaned container")
		}
	}
}
