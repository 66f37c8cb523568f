package schedule

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"hubkeeper/internal/envelope"
	"hubkeeper/internal/store"
)

const (
	batch = 1000
	// longestSleep is the safety net under the signal, and bounds how late a run's failure is counted.
	longestSleep = 10 * time.Second
	// shortestSleep is the pause when what is due is locked by someone else.
	shortestSleep = 20 * time.Millisecond
	faultPause    = time.Second
	// RoundLimit bounds one round of a scheduler.
	RoundLimit = time.Minute
)

// Run queues runs as they fall due, until ctx ends. Every host runs it. beat follows each round that succeeds.
func Run(ctx context.Context, st *store.Store, log zerolog.Logger, beat func()) {
	changed, unsubscribe := st.Subscribe(store.Scheduled, "")
	defer unsubscribe()
	for {
		sleep, err := round(ctx, st)
		if err == nil {
			beat()
		} else if sleep = faultPause; ctx.Err() == nil {
			log.Warn().Err(err).Msg("cannot queue the schedules that are due; trying again")
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-time.After(sleep):
		}
	}
}

// round queues a batch of what is due, and returns how long nothing more will be.
func round(ctx context.Context, st *store.Store) (sleep time.Duration, err error) {
	ctx, cancel := context.WithTimeout(ctx, RoundLimit)
	defer cancel()
	if err := st.CountEndedRuns(ctx); err != nil {
		return 0, err
	}
	for {
		now, wait, err := st.UntilDue(ctx, longestSleep)
		if err != nil || wait > 0 {
			return wait, err
		}
		due, err := st.DueSchedules(ctx, now, batch)
		if err != nil {
			return 0, err
		}
		claimed, err := fire(ctx, st, due, now)
		if err != nil || claimed < batch {
			return shortestSleep, err
		}
	}
}

func fire(ctx context.Context, st *store.Store, due []store.Schedule, now time.Time) (claimed int, err error) {
	type source struct{ text, zone string }
	specs := map[source]Spec{} // Loading a zone reads a file.
	var firings []store.Firing
	for _, s := range due {
		spec, parsed := specs[source{s.Spec, s.Zone}]
		if !parsed {
			if spec, err = Parse(s.Spec, s.Zone, now); err != nil {
				if err := st.HaltSchedule(ctx, s, err.Error()); err != nil {
					return 0, err
				}
				continue
			}
			specs[source{s.Spec, s.Zone}] = spec
		}
		firings = append(firings, plan(s, spec, now))
	}
	return st.Fire(ctx, firings)
}

func plan(s store.Schedule, spec Spec, now time.Time) store.Firing {
	f := store.Firing{ScheduleID: s.ID, Due: *s.NextAt}
	f.Occurrence, f.Next = spec.CatchUp(f.Due, now, s.Grace)
	if f.Occurrence.IsZero() && s.ByAgent && !spec.Repeats() {
		// Someone was promised this reminder, and chose no grace. The agent can judge whether it still matters.
		f.Occurrence, f.Prompt = f.Due, prompt(s, "was due at "+stamp(f.Due, spec)+", and is late: it is now "+stamp(now, spec))
		return f
	}
	if f.Occurrence.IsZero() {
		f.Missed = fmt.Sprintf("no host queued it within its grace of %s; nor any other that was due by %s", s.Grace, stamp(now, spec))
		return f
	}
	if !f.Occurrence.Equal(f.Due) {
		f.Missed = "no host queued it in time; the run of " + stamp(f.Occurrence, spec) + " stands for it and for any between"
	}
	f.Prompt = prompt(s, "was due at "+stamp(f.Occurrence, spec))
	return f
}

func stamp(at time.Time, spec Spec) string { return at.In(spec.Zone).Format(time.RFC3339) }

// RunNow queues a run beside the schedule's own, even if it is paused. That is skipped like any other if the last has not ended.
func RunNow(ctx context.Context, st *store.Store, s store.Schedule) (occurrence time.Time, err error) {
	return runByHand(ctx, st, s, "")
}

// ErrNoRetry means that a failed run cannot be made again, for now or for good.
var ErrNoRetry = errors.New("the run cannot be retried")

// Retry answers a failed run with one by hand, so that its check, its history and the rule against piling up all hold.
// A repeat under the same key returns the same message.
func Retry(ctx context.Context, st *store.Store, failed store.Message, key string) (store.Message, error) {
	mail := store.Mail{Conversation: failed.Conversation, Text: failed.Text, Key: key}
	if again, err := st.Repeated(ctx, mail); !errors.Is(err, store.ErrNotFound) {
		return again, err
	}
	s, err := st.Schedule(ctx, failed.Sender)
	if errors.Is(err, store.ErrNoSchedule) || s.CreatedAt.After(failed.CreatedAt) {
		err = fmt.Errorf("%w: its schedule, %s, was removed", ErrNoRetry, failed.Sender)
	}
	if err == nil {
		_, err = runByHand(ctx, st, s.Schedule, key)
	}
	if err != nil {
		return store.Message{}, err
	}
	again, err := st.Repeated(ctx, mail)
	if errors.Is(err, store.ErrNotFound) {
		err = fmt.Errorf("%w now: it was skipped, and `hubkeeper schedule show %s` says why", ErrNoRetry, s.Name)
	}
	return again, err
}

func runByHand(ctx context.Context, st *store.Store, s store.Schedule, key string) (occurrence time.Time, err error) {
	if err := st.CountEndedRuns(ctx); err != nil {
		return occurrence, err
	}
	now := time.Now().Truncate(time.Microsecond)
	return now, st.FireByHand(ctx, store.Firing{
		ScheduleID: s.ID, Occurrence: now, Prompt: prompt(s, "was run by hand at "+now.UTC().Format(time.RFC3339)),
	}, key)
}

func prompt(s store.Schedule, when string) string {
	author := "the operator"
	if s.ByAgent {
		author = "you"
	}
	return envelope.Wrap(fmt.Sprintf("the schedule %s, which %s set, %s. Its task follows. If there is nothing to tell, reply with exactly %s",
		s.Name, author, when, envelope.NothingToSay), s.Text)
}
