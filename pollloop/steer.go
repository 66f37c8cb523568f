package pollloop

import (
	"context"
	"slices"

	"github.com/google/uuid"

	"hubkeeper/internal/store"
	"hubkeeper/provider"
)

// maxFollowOns bounds a row of turns that each began as a late steer of the one before. The last takes no steers,
// so that the conversation gets to rotate, serve requests and give way.
const maxFollowOns = 3

// outcome is a turn's ending. underWay says that the CLI has the ending's FollowOn in hand, and will answer it unasked.
type outcome struct {
	store.Ending
	underWay bool
}

// steering is what the CLI holds of an awaited turn. It never has two prompts waiting:
// it would join them into one, and its transcript would name only the last.
type steering struct {
	// prompt is the one whose result ends the turn, and begun says whether the CLI has consumed it.
	prompt uuid.UUID
	begun  bool
	// waiting is the steer that the CLI has yet to consume, or uuid.Nil.
	waiting uuid.UUID
	// dropped are those that it cancelled instead.
	dropped []uuid.UUID
	closed  bool
}

func (s *steering) hasRoom() bool { return s.begun && s.waiting == uuid.Nil && !s.closed }

func answers(result provider.Result, prompt uuid.UUID) bool {
	return slices.Contains(result.PromptIDs, prompt.String())
}

// endsTurn takes in a result, and reports whether it is the one that the turn ends with.
func (s *steering) endsTurn(result provider.Result, interrupted bool) bool {
	ours := answers(result, s.prompt)
	if answers(result, s.waiting) {
		if !ours {
			s.dropped, s.closed = append(s.dropped, s.waiting), true
		}
		s.waiting = uuid.Nil
	}
	if result.Failure == nil {
		return ours
	}
	if _, stopsRun := (modelFault{*result.Failure}).stop(); ours && s.waiting != uuid.Nil && (interrupted || !stopsRun) {
		// The CLI lives on with the steer in hand. It drops it, or shows the model both prompts.
		s.prompt, s.waiting, s.closed = s.waiting, uuid.Nil, true
		return false
	}
	return ours || result.Failure.Class == provider.SessionMissing
}

// steer sends the next message into the running turn, if it may join.
func (d *driver) steer(ctx context.Context, r *run, turn *store.Turn, s *steering) error {
	if d.isDraining() {
		return nil
	}
	steer, err := d.opts.Store.NextSteer(ctx, d.lease, turn.ID)
	if err != nil || steer == nil {
		return err
	}
	turn.Steers, s.waiting = append(turn.Steers, steer.ID), steer.ID
	r.session.Steer(provider.Prompt{ID: steer.ID.String(), Text: steer.Text, Images: shown(steer.Images)})
	return nil
}

func (d *driver) noteConsumed(r *run, turn *store.Turn, s *steering, promptID string) {
	switch promptID {
	case s.prompt.String():
		s.begun, r.speaking = true, turn.ID
		if turn.Fresh {
			return // It took all that could join it, and later mail has left its own signal.
		}
	case s.waiting.String():
		s.waiting = uuid.Nil
	}
	store.Poke(d.mail)
}

// followOn commits a turn's answer, and awaits the turn that the CLI has given to its last steer.
func (d *driver) followOn(ctx context.Context, ended *store.Turn, ending store.Ending, steerable bool) (*store.Turn, outcome, error) {
	if err := d.endTurn(ctx, ended, ending); err != nil {
		return nil, outcome{}, err
	}
	turn, err := d.opts.Store.NextTurn(ctx, d.lease)
	if err != nil {
		return nil, outcome{}, err
	}
	r := d.run.Load()
	d.beginTurn(r, turn)
	if err := d.opts.Store.SetState(ctx, d.lease, store.Busy); err != nil {
		return nil, outcome{}, err
	}
	next, err := d.await(ctx, r, turn, steerable)
	return turn, next, err
}
