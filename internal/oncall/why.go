// Package oncall turns what the supervisor knows into words for an operator who was paged. It is all pure functions.
package oncall

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"hubkeeper/hostsweep"
	"hubkeeper/internal/health"
	"hubkeeper/internal/runstate"
	"hubkeeper/internal/store"
	"hubkeeper/runner"
)

const (
	// RecentFailure is how long a failed message keeps its conversation on the fleet's screen.
	RecentFailure = time.Hour
	// longWait is when waiting without any fault becomes trouble all the same.
	longWait = 10 * time.Minute
	// brief is how long a wait for a slot, or silence from the model, goes without remark.
	brief = time.Minute
	// nearDeadline is the share of its time without progress after which a run is a warning.
	nearDeadline = 0.8
)

// lingering are the causes that a start waits out, so that a conversation spends far longer in its tries than between them.
var lingering = []runner.Cause{runner.Unschedulable, runner.ImageMissing, runner.NetworkOpen}

// Level says how much something needs an operator. It is also the exit status of `status`.
type Level int

// The levels, in rising order.
const (
	OK Level = iota
	Warning
	Trouble
)

var levelNames = [...]string{"ok", "warning", "trouble"}

func (l Level) String() string { return levelNames[l] }

// MarshalText gives the level's name.
func (l Level) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText takes a name that it does not know for trouble.
func (l *Level) UnmarshalText(name []byte) error {
	for *l = OK; *l < Trouble && l.String() != string(name); {
		*l++
	}
	return nil
}

// Finding says what something is waiting for. Cause is for scripts, and the rest for people.
type Finding struct {
	Level   Level     `json:"level"`
	Cause   string    `json:"cause"`
	Summary string    `json:"summary"`
	Since   time.Time `json:"since,omitzero"`
	// Next is what hubkeeper will do by itself, and Help what an operator can.
	Next string `json:"next"`
	Help string `json:"help"`
}

// Host is what the supervisor that is asked knows of itself.
type Host struct {
	ID string `json:"id"`
	health.Report
	Containers    int  `json:"containers"`
	MaxContainers int  `json:"max_containers"`
	Draining      bool `json:"draining"`

	Limits hostsweep.Limits `json:"-"`
	// OnCluster means that its containers are pods, and that it is one itself.
	OnCluster bool `json:"-"`
}

// Explain says why a conversation has not answered, or that it has nothing to answer.
func Explain(s store.Situation, host Host, now time.Time) Finding {
	live := s.State == store.Starting || s.State == store.Busy
	noSlot := s.State == store.Asleep && host.Containers >= host.MaxContainers
	switch {
	case live && s.Unanswered > 0:
		return explainRun(s, host, now)
	case s.PausedAt != nil || s.AllPausedAt != nil:
		return explainPause(s)
	case s.Unanswered == 0:
		return explainRest(s, host, now)
	case host.Draining:
		summary := "Its host is draining, and starts no turn."
		if host.ID == "" {
			summary = "Every host is draining, so no turn starts."
		}
		return Finding{Warning, causeDraining, summary, *s.OldestUnanswered, "Messages are kept.", "`hubkeeper resume` ends the drain."}
	case s.Turn.Status == store.Running && s.Turn.Cause != "":
		next := "It tries again now."
		if s.RetryAt != nil {
			next = "It tries again in " + span(s.RetryAt.Sub(now)) + "."
		} else if noSlot {
			next = "It tries again once a slot is free."
		}
		return Finding{Trouble, string(s.Turn.Cause), sentence(s.Turn.Detail), when(s.Turn.CauseSince), next, host.help(s.Turn.Cause, s)}
	case noSlot:
		limit := "the limit"
		if host.ID == "" {
			limit += " of all hosts together"
		}
		return Finding{
			levelOfWait(now.Sub(*s.OldestUnanswered)), "no_slot",
			fmt.Sprintf("It is waiting for a free slot: every container is in use, and %s is %d.", limit, host.MaxContainers), *s.OldestUnanswered,
			"The next container to end a turn gives way, to whoever has waited longest.",
			"`hubkeeper status` shows who has the slots, and `hubkeeper interrupt NAME` frees one. Or raise HUBKEEPER_MAX_CONTAINERS.",
		}
	default:
		return Finding{
			levelOfWait(now.Sub(*s.OldestUnanswered)), "queued", "Its message is queued, and nothing holds it up.", *s.OldestUnanswered,
			"The turn starts now.", "If it does not, `hubkeeper status` shows a loop that has stalled.",
		}
	}
}

func levelOfWait(waited time.Duration) Level {
	switch {
	case waited > longWait:
		return Trouble
	case waited > brief:
		return Warning
	default:
		return OK
	}
}

func explainPause(s store.Situation) Finding {
	f := Finding{OK, "paused", "An operator has paused it.", when(s.PausedAt), "Messages are kept, and no turn starts.", "`hubkeeper resume " + s.Name + "` lets it go on."}
	if s.PausedAt == nil {
		f.Summary, f.Since, f.Help = "An operator has paused all conversations.", *s.AllPausedAt, "`hubkeeper resume` lets them go on."
	}
	if s.Unanswered > 0 {
		f.Level = Warning
	}
	return f
}

func explainRest(s store.Situation, host Host, now time.Time) Finding {
	f := Finding{Cause: "asleep", Summary: "It is asleep, and has nothing to answer.", Since: s.ActiveAt, Next: "The next message wakes it."}
	if s.State != store.Asleep {
		f.Cause, f.Summary, f.Next = "idle", "It is idle, and has nothing to answer.", "It answers the next message."
		if tasks := len(s.Run.Background); tasks > 0 {
			f.Summary += fmt.Sprintf(" Background tasks are running: %d.", tasks)
		}
		if s.Run.KeptWarm && len(s.Run.Background) == 0 {
			f.Next = "It is kept warm until `hubkeeper warm " + s.Name + " --off`."
		} else if s.Run.Phase == runstate.Idle {
			deadline, _ := host.Limits.Deadline(s.Run)
			f.Next = "It goes to sleep in " + span(deadline.Sub(now)) + "."
		}
	}
	if s.Turn.Status == store.Failed && s.Turn.Cause != runstate.Cause(runstate.Operator) {
		f.Cause, f.Summary, f.Since = string(s.Turn.Cause), "Its last message failed: "+s.Turn.Detail+".", when(s.Turn.EndedAt)
		// Mending the cause does not bring a failed message back.
		if f.Help = host.help(s.Turn.Cause, s); !strings.Contains(f.Help, retryCommand(s)) {
			f.Help += " " + retryCommand(s) + " sends the message again."
		}
		if now.Sub(f.Since) < RecentFailure {
			f.Level = Warning
		}
	}
	return f
}

func explainRun(s store.Situation, host Host, now time.Time) Finding {
	run := s.Run
	if run.RunID == "" || run.Phase == runstate.Idle { // Its owner has not reported on this turn yet.
		run = runstate.Snapshot{Phase: runstate.Working, PhaseSince: now, ProgressAt: now, Launched: true}
		if s.Run.RunID == "" {
			run.Phase, run.Launched = runstate.Starting, false
		}
	}
	deadline, _ := host.Limits.Deadline(run)
	f := Finding{
		Since: run.ProgressAt, Next: "With no progress, it is stopped in " + span(deadline.Sub(now)) + ".",
		Help: "`hubkeeper interrupt " + s.Name + "` ends the turn now.",
	}
	quiet := now.Sub(run.ProgressAt)
	if quiet.Seconds() > nearDeadline*deadline.Sub(run.ProgressAt).Seconds() {
		f.Level = Warning
	}
	switch {
	case run.Retrying.Cause != "":
		f.Level, f.Cause, f.Summary, f.Since = Trouble, string(run.Retrying.Cause), sentence(run.Retrying.Detail), run.Retrying.Since
		f.Next, f.Help = "The CLI tries again in "+span(run.RetryAt.Sub(now))+".", help(run.Retrying.Cause, s)
	case run.Phase == runstate.Starting && !run.Launched:
		f.Cause, f.Summary, f.Help = "starting", sentence(cmp.Or(run.Pending, "its container is starting")), checkRunner
	case run.Phase == runstate.Starting:
		f.Cause, f.Summary = "resuming", "The CLI is resuming the session, and has not reached the model yet."
		f.Help = "`hubkeeper logs " + s.Name + "` shows what the CLI says."
	case len(run.Tools) > 0:
		tool := run.Tools[len(run.Tools)-1]
		f.Cause, f.Summary, f.Since = "tool", "It is waiting for the tool "+tool.Name+".", tool.Since
	default:
		f.Cause, f.Summary = "model", "It is waiting for the model, which has sent nothing for "+span(quiet)+"."
		f.Level = max(f.Level, min(levelOfWait(quiet), Warning))
	}
	if s.Turn.Status == store.Running && s.Turn.Cause != "" && run.Retrying.Cause == "" {
		f.Level, f.Summary = max(f.Level, Warning), f.Summary+" This is a retry: "+s.Turn.Detail+"."
		switch {
		case s.Turn.Cause == runstate.Cause(runstate.OutOfMemory): // It will most likely happen again.
			f.Cause, f.Help = string(s.Turn.Cause), help(s.Turn.Cause, s)
		case run.Pending != "" && slices.Contains(lingering, runner.Cause(s.Turn.Cause)):
			f = Finding{Trouble, string(s.Turn.Cause), sentence(s.Turn.Detail), when(s.Turn.CauseSince), "It is trying again now. " + f.Next, host.help(s.Turn.Cause, s)}
		}
	}
	return f
}

func retryCommand(s store.Situation) string { return "`hubkeeper retry " + s.Turn.MessageID + "`" }
