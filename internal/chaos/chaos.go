// Package chaos runs three supervisors through seeded faults, on parts that it starts itself, and gathers the evidence
// for package check.
package chaos

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"hubkeeper/internal/chaos/check"
)

// These bound a run. They are ways to fail, never measures of speed.
const (
	setUpPatience = 10 * time.Minute
	// healPatience is how long the plan's clock may stand still. It outlasts the longest back-off.
	healPatience = 150 * time.Second
	// restPatience outlasts two sweeps for orphans.
	restPatience = 45 * time.Second
)

// Outcome is what a run did and left. Its database and files last until the test ends.
type Outcome struct {
	Plan     Plan
	Evidence check.Evidence
	// Faults counts those that landed, by kind.
	Faults map[string]int
	// Trouble is what went wrong beside the rules, such as a supervisor that crashed.
	Trouble error
	Took    time.Duration

	world *world
}

// Run plays a plan. It cleans up through t, also after an interrupt.
func Run(t testing.TB, plan Plan) Outcome {
	began := time.Now()
	ctx, stopSignals := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	t.Cleanup(stopSignals)
	settingUp, cancel := context.WithTimeout(ctx, setUpPatience)
	defer cancel()
	o := newWorld(settingUp, t, plan).run(ctx, t, plan)
	o.Took = time.Since(began)
	return o
}

func (w *world) run(ctx context.Context, t testing.TB, plan Plan) Outcome {
	held := originals{}
	defer held.close()
	watching, stopWatching := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() { held.watch(watching, w.data) })

	o := Outcome{Plan: plan, Faults: map[string]int{}, world: w}
	observed := map[string]*check.Observed{}
	o.Trouble = w.play(ctx, plan, observed, o.Faults)
	w.awaitRest(ctx)
	stopWatching()
	watcher.Wait()
	require.NoError(t, ctx.Err(), "interrupted")
	for _, h := range w.hosts {
		if h.process != nil {
			o.Trouble = errors.Join(o.Trouble, h.stop(syscall.SIGTERM))
		}
	}
	var err error
	o.Evidence, err = w.gather(ctx, observed, held)
	require.NoError(t, err, "gather the evidence, after: %v", o.Trouble)
	return o
}

// play returns once every message has ended, every fault has healed, and every conversation was told to stop.
func (w *world) play(ctx context.Context, plan Plan, observed map[string]*check.Observed, landed map[string]int) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	clock := newClock()
	go func() {
		clock.awaitStall(ctx, healPatience)
		cancel(fmt.Errorf("a sender made no progress for %s", healPatience))
	}()
	var tasks, stops []func() error
	for _, c := range plan.conversations {
		u := user{c, w.hosts, clock, &check.Observed{KeepsLedger: c.cli == standIn}}
		observed[c.name] = u.seen
		tasks = append(tasks, func() error {
			if err := together(func() error { return u.send(ctx, plan.length) }, func() error { return u.edit(ctx) }); ctx.Err() == nil {
				return err
			}
			return nil // All are cut short by one that is stuck, which the checker names.
		})
		stops = append(stops, func() error { return u.putToSleep(ctx) })
	}
	log, err := os.Create(w.log("faults"))
	if err != nil {
		return err
	}
	defer log.Close()
	var counting sync.Mutex
	var faults []func() error
	for _, f := range plan.faults {
		if f.kind.needsRoot && !isRoot() {
			continue
		}
		faults = append(faults, func() error {
			if !clock.await(ctx, f.at) {
				return nil
			}
			from := time.Now()
			err := f.kind.inject(w, ctx, f)
			counting.Lock()
			defer counting.Unlock()
			fmt.Fprintln(log, from.Format(time.RFC3339Nano), f.kind.name, "for", time.Since(from).Round(time.Millisecond), "error:", err)
			if err == nil {
				landed[f.kind.name]++
			} else if !errors.Is(err, errMissed) {
				return fmt.Errorf("%s: %w", f.kind.name, err)
			}
			return nil
		})
	}
	if plan.openEnded {
		tasks = append(tasks, func() error { return clock.endAfter(faults) })
	} else {
		tasks = append(tasks, faults...)
	}
	if err := errors.Join(together(tasks...), context.Cause(ctx)); err != nil {
		return err
	}
	return together(stops...)
}

// awaitRest gives the supervisors time to finish rotations and remove orphans. The checker names what they do not.
func (w *world) awaitRest(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, restPatience)
	defer cancel()
	for {
		records, loadErr := check.LoadFrom(ctx, w.database)
		left, err := w.running(ctx)
		if (errors.Join(loadErr, err) == nil && records.AtRest() && len(left) == 0) || !sleep(ctx, 300*time.Millisecond) {
			return
		}
	}
}
