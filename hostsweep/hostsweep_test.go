package hostsweep

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"

	"hubkeeper/internal/runstate"
)

// host plays both the owner and the engine.
type host struct {
	mu         sync.Mutex
	runs       []runstate.Snapshot
	stoppedAt  time.Time
	containers []string
	// listing runs within List, and refusals counts the removals that are still to fail.
	listing  func(ctx context.Context)
	refusals int
}

func (h *host) Runs() []runstate.Snapshot {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.runs
}

func (h *host) Stop(runstate.Snapshot, runstate.Stop) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.runs, h.stoppedAt = nil, time.Now()
}

func (h *host) List(ctx context.Context) ([]string, error) {
	h.listing(ctx)
	return slices.Clone(h.containers), ctx.Err()
}

func (h *host) Remove(_ context.Context, runID string) error {
	if h.refusals--; h.refusals >= 0 {
		return errors.New("busy")
	}
	h.containers = slices.DeleteFunc(h.containers, func(id string) bool { return id == runID })
	return nil
}

func (h *host) sweep(t *testing.T, ceiling, duration time.Duration) {
	ctx, cancel := context.WithTimeout(t.Context(), duration)
	defer cancel()
	(&Sweeper{Limits: Limits{Ceiling: ceiling}, Owner: h, Containers: h, Log: zerolog.Nop()}).Run(ctx)
}

func idleRun(id string) []runstate.Snapshot {
	return []runstate.Snapshot{{RunID: id, Phase: runstate.Idle, ProgressAt: time.Now()}}
}

func TestTheCeilingHoldsHoweverShortWhileTheEngineHangs(t *testing.T) {
	for _, ceiling := range []time.Duration{time.Millisecond, 1100 * time.Millisecond, 30 * time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			h := &host{runs: idleRun("run"), listing: func(ctx context.Context) { <-ctx.Done() }}
			due := time.Now().Add(ceiling)
			h.sweep(t, ceiling, ceiling+time.Minute)
			assert.WithinRange(t, h.stoppedAt, due, due.Add(2*time.Second))
		})
	}
}

func TestOrphansAreReapedUntilGoneAndARunBornDuringTheListingIsSpared(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := &host{containers: []string{"newborn", "orphan"}}
		h.listing = func(context.Context) {
			h.mu.Lock()
			defer h.mu.Unlock()
			if h.runs == nil {
				h.runs = idleRun("newborn")
			} else if time.Since(h.runs[0].ProgressAt) == orphanInterval {
				h.containers, h.refusals = append(h.containers, "stubborn"), 1
			}
		}
		h.sweep(t, time.Hour, 3*orphanInterval-time.Second)
		assert.Equal(t, []string{"newborn"}, h.containers)
	})
}
