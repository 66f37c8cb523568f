package pollloop

import (
	"cmp"
	"context"

	"github.com/google/uuid"

	"hubkeeper/internal/runstate"
	"hubkeeper/internal/store"
	"hubkeeper/provider"
	"hubkeeper/rotate"
)

// try returns the turn's answer, a setback, or an error of the store.
func (d *driver) try(ctx context.Context, turn *store.Turn) (outcome, error) {
	if err := d.stopUnfitRun(ctx, turn); err != nil {
		return outcome{}, err
	}
	if err := d.settle(ctx); err != nil {
		return outcome{}, hostFault{err}
	}
	sofar, err := d.earlierProgress(ctx, turn)
	if err != nil {
		return outcome{}, err
	}
	if sofar.Progress == provider.Finished {
		return outcome{Ending: sofar.answer()}, nil
	}
	if err := d.admit(ctx, turn, sofar); err != nil {
		return outcome{}, err
	}
	if d.run.Load() == nil {
		rotated, err := d.wake(ctx, turn)
		if err != nil {
			return outcome{}, err
		}
		if rotated {
			sofar, turn.PromptID = progress{}, turn.ID
		}
		turn.PinsUntold = true // The wake may have changed the session.
	}
	r := d.run.Load()
	if err := d.send(ctx, r, turn, sofar); err != nil {
		return outcome{}, err
	}
	return d.await(ctx, r, turn, true)
}

// stopUnfitRun stops a warm run that must not take the turn.
func (d *driver) stopUnfitRun(ctx context.Context, turn *store.Turn) error {
	// A stop that was asked for as the last turn ended must not be charged to this one.
	if r := d.run.Load(); r != nil && r.stopAsked.Err() != nil {
		if err := d.stopRun(ctx, r.askedStop()); err != nil {
			return err
		}
	}
	// A rescue is done at a wake, and a shell may have woken the conversation since this one was decided.
	if turn.Rescue != "" {
		if err := d.stopRun(ctx, runstate.Stop{Reason: runstate.Rotation, Detail: rotate.Explain(turn.Rescue)}); err != nil {
			return err
		}
	}
	return d.adoptAgent(ctx, turn.Agent)
}

// earlierProgress reads how far the turn's earlier tries got, and settles their steers.
func (d *driver) earlierProgress(ctx context.Context, turn *store.Turn) (progress, error) {
	if turn.Fresh {
		return progress{}, nil
	}
	sofar, err := d.progressOf(ctx, turn)
	if err != nil {
		return sofar, hostFault{err}
	}
	return sofar, d.settleSteers(ctx, turn, sofar)
}

// admit returns nil if the turn may go to the model: nothing holds its agent, and its schedule's check has found a need.
func (d *driver) admit(ctx context.Context, turn *store.Turn, sofar progress) error {
	if hold, isHeld := d.opts.Ledger.Hold(turn.Agent.Name); isHeld {
		return held{hold}
	}
	if turn.Source == store.FromSchedule && sofar.Progress == provider.Absent {
		if needed, err := d.checkSchedule(ctx, turn); err != nil || !needed {
			return cmp.Or(err, errNotNeeded)
		}
	}
	return nil
}

// send gives the CLI the turn's prompt or, if the session has that already, "Continue.". Its id is committed first.
func (d *driver) send(ctx context.Context, r *run, turn *store.Turn, sofar progress) (err error) {
	promptID, prompt := uuid.Must(uuid.NewV7()), provider.Prompt{Text: rotate.ContinuePrompt}
	if sofar.Progress != provider.Unfinished {
		promptID = turn.ID
		if prompt, err = d.promptFor(ctx, turn); err != nil {
			return err
		}
	}
	prompt.ID = promptID.String()
	if promptID != turn.PromptID {
		if err := d.opts.Store.SetPrompt(ctx, d.lease, turn.ID, promptID); err != nil {
			return err
		}
		turn.PromptID = promptID
	}
	warm := d.beginTurn(r, turn)
	r.session.Send(prompt)
	if warm && turn.Fresh {
		return nil // NextTurn has marked the conversation busy.
	}
	return d.opts.Store.SetState(ctx, d.lease, store.Busy)
}

// beginTurn reports whether the run was warm and idle.
func (d *driver) beginTurn(r *run, turn *store.Turn) (warm bool) {
	warm = r.activity.snapshot().Phase == runstate.Idle
	d.putToUse(r, warm)
	r.activity.beginTurn()
	r.turnID.Store(turn.ID)
	d.opts.Streams.Begin(d.lease, turn.ID)
	return warm
}

// promptFor is a turn's messages with their images, behind the pinned notes if the session lacks them.
func (d *driver) promptFor(ctx context.Context, turn *store.Turn) (prompt provider.Prompt, err error) {
	prompt.Text = turn.Text
	if turn.PinsUntold {
		if prompt.Text, err = d.rotator.WithPins(ctx, d.lease, turn); err != nil {
			return prompt, err
		}
	}
	if turn.HasImages {
		images, err := d.opts.Store.Images(ctx, turn.ID)
		if err != nil {
			return prompt, err
		}
		prompt.Images = shown(images)
	}
	return prompt, nil
}

func shown(attachments []store.Attachment) (images []provider.Image) {
	for _, image := range attachments {
		images = append(images, provider.Image{MediaType: image.ImageType, Data: image.Image})
	}
	return images
}
