package pollloop

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/google/uuid"

	"hubkeeper/internal/envelope"
	"hubkeeper/internal/runstate"
	"hubkeeper/internal/store"
	"hubkeeper/provider"
)

// tasks are a run's background tasks, each from its start until the agent has reported on it. They are told apart by their descriptions.
type tasks struct {
	running []store.Task
	// ended are those that the CLI has yet to tell the model of, or whose turn of telling has no result yet.
	ended []store.Task
	// presumedTold ended during the last turn. If the CLI begins a turn by itself next, they ended too late for that one.
	presumedTold []store.Task
	// lastOrigin is the turn that started the task which ended last.
	lastOrigin uuid.UUID
	// recorded is what the run's record says is owed.
	recorded []store.Task
}

func (t *tasks) owed() []store.Task { return slices.Concat(t.ended, t.running) }

// update takes in the CLI's list, whose new tasks are turn's, and returns those that have left it.
func (t *tasks) update(listed []string, turn uuid.UUID) (gone []store.Task) {
	gone, t.running = t.running, nil
	for _, description := range listed {
		task := store.Task{Description: description, Turn: turn}
		if at := slices.IndexFunc(gone, func(old store.Task) bool { return old.Description == description }); at >= 0 {
			task = gone[at]
			gone = slices.Delete(gone, at, at+1)
		}
		t.running = append(t.running, task)
	}
	return gone
}

// noteTasks follows the CLI's list, and tells the agent of an ending itself where the CLI does not.
func (d *driver) noteTasks(ctx context.Context, r *run, list provider.BackgroundTasks) error {
	gone := r.tasks.update(list.Tasks, r.turnID.Load().(uuid.UUID))
	var news []store.TaskNews
	for _, task := range gone {
		switch {
		case r.stopAsked.Err() != nil:
			r.tasks.running = append(r.tasks.running, task) // The stop ended it, so it stays owed.
		case list.Untold:
			news = append(news, askForReport(task.Turn, "A background command has ended", task.Description))
		default:
			r.tasks.ended, r.tasks.presumedTold, r.tasks.lastOrigin = append(r.tasks.ended, task), nil, task.Turn
		}
	}
	return d.recordTasks(ctx, r, news...)
}

// noteOutput owes again the tasks that the CLI, after all, has begun a turn for.
func (d *driver) noteOutput(ctx context.Context, r *run) error {
	if len(r.tasks.presumedTold) == 0 || r.activity.snapshot().Phase != runstate.Working || r.speaking != uuid.Nil {
		return nil
	}
	r.tasks.ended, r.tasks.presumedTold = append(r.tasks.ended, r.tasks.presumedTold...), nil
	return d.recordTasks(ctx, r)
}

// noteResult settles the tasks that have ended. For a turn that the CLI began by itself, it posts what the agent said,
// or why it could say nothing.
func (d *driver) noteResult(ctx context.Context, r *run, result provider.Result) error {
	reply := spoken("", result.Reply)
	// A run that is being stopped, or never got going, is no news of a task.
	if f := result.Failure; f != nil {
		if f.Class == provider.Interrupted || r.tasks.lastOrigin == uuid.Nil {
			return nil
		}
		reply = envelope.Heading("a background task has ended, but the agent could not report on it: " + modelFault{*f}.Error())
	}
	r.tasks.presumedTold, r.tasks.ended = r.tasks.ended, nil
	if len(result.PromptIDs) > 0 || reply == "" {
		return d.recordTasks(ctx, r)
	}
	return d.recordTasks(ctx, r, store.TaskNews{Turn: r.tasks.lastOrigin, Kind: store.PostUnprompted, Text: reply})
}

// recordTasks costs no query unless there is news, or what is owed has changed.
func (d *driver) recordTasks(ctx context.Context, r *run, news ...store.TaskNews) error {
	owed := r.tasks.owed()
	if len(news) == 0 && slices.Equal(owed, r.tasks.recorded) {
		return nil
	}
	if err := d.opts.Store.SetOwedTasks(ctx, d.lease, r.id, owed, news...); err != nil {
		return err
	}
	r.tasks.recorded = owed
	return nil
}

func askForReport(turn uuid.UUID, what, descriptions string) store.TaskNews {
	return store.TaskNews{Turn: turn, Text: what + ": " + descriptions, Prompt: envelope.Wrap(
		what+". Check how it went, and report to whoever asked for it. If there is nothing new to say, reply "+envelope.NothingToSay, descriptions)}
}

// mishaps are the stops after which the agent is asked to take its tasks up. After any other, waking it would undo a decision.
var mishaps = []runstate.Reason{runstate.Crashed, runstate.OutOfMemory, runstate.Evicted, runstate.LeaseLost, runstate.Orphaned, runstate.Shutdown}

// newsOfCutOff is for the tasks that a run still owed at its end. Those that such news led to get only a notice,
// so that a task which kills its container cannot loop.
func newsOfCutOff(owed []store.OwedTasks, stop runstate.Stop) (news []store.TaskNews) {
	what := "Background work was cut off (" + cmp.Or(stop.Detail, string(stop.Reason)) + ") before it was reported on"
	for _, o := range owed {
		descriptions := oneLine(strings.Join(o.Descriptions, "; "))
		if slices.Contains(mishaps, stop.Reason) && o.Source != store.FromTask {
			news = append(news, askForReport(o.Turn, what, descriptions))
		} else {
			news = append(news, store.TaskNews{Turn: o.Turn, Kind: store.PostNotice, Text: what + ": " + descriptions + ". Ask again if it is still needed."})
		}
	}
	return news
}
