// Package rotate ends a session and opens its successor: when to, in which order, and what the successor is told.
package rotate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"time"

	"github.com/google/uuid"
	"github.com/rs/zerolog"

	"hubkeeper/archive"
	"hubkeeper/internal/layout"
	"hubkeeper/internal/store"
	"hubkeeper/provider"
)

// ContinuePrompt has the agent go on with an interrupted turn.
const ContinuePrompt = "Continue."

// storedExchanges is more than a hand-off has room for.
const storedExchanges = 100

// ErrNoSession means that the conversation has not been woken yet.
var ErrNoSession = errors.New("the conversation has no session yet")

// Rotator changes conversations' sessions. Its caller holds the lease, and has confirmed that no agent process runs.
type Rotator struct {
	Store    *store.Store
	Provider provider.Provider
	Data     layout.Data
	Log      zerolog.Logger
}

// Subject is a leased conversation.
type Subject struct {
	Lease store.Lease
	Site  provider.Site
	// ArchiveDir is the archive as the agent sees it.
	ArchiveDir string
}

// Occasion is why a session ends, and what was going on.
type Occasion struct {
	Reason     store.Reason
	EndedTasks []string
}

// Rotate summarises the session, seeds a successor with a hand-off and the names, and switches to it.
// The original is left as it is. After an error the conversation continues with the session that it had.
func (r *Rotator) Rotate(ctx context.Context, subject Subject, occasion Occasion) error {
	began := time.Now()
	end, err := r.plan(ctx, subject, occasion.Reason, uuid.NewString())
	if err != nil {
		return err
	}
	defer end.close()
	handOff, err := r.handOff(ctx, end, occasion)
	if err != nil {
		return errors.Join(err, r.Undo(ctx, subject))
	}
	names := end.conversation.Names
	end.rotation.SuccessorID, err = r.Provider.Seed(ctx, subject.Site, provider.Seed{
		ID: end.rotation.SuccessorID, HandOff: handOff, Time: time.Now(),
		Names: provider.Names{Title: names.Title.Value, Tag: names.Tag.Value},
	})
	if err != nil {
		return errors.Join(fmt.Errorf("seed the successor: %w", err), r.Undo(ctx, subject))
	}
	if err := r.Store.Switch(ctx, subject.Lease, end.rotation, store.OriginSeeded, handOff); err != nil {
		return err
	}
	r.Log.Info().Str("conversation", subject.Lease.Name).Str("reason", string(occasion.Reason)).
		Int("generation", end.rotation.Generation).Int64("bytes", end.rotation.Bytes).Dur("took_ms", time.Since(began)).Msg("rotated")
	return nil
}

// Undo takes back a rotation that was planned and not switched. Only the database knows whether a switch
// that returned an error was committed, so this asks it.
func (r *Rotator) Undo(ctx context.Context, subject Subject) error {
	planned, err := r.Store.PlannedRotations(ctx, subject.Lease)
	if err != nil || len(planned) == 0 {
		return err
	}
	if err := r.Provider.Unseed(ctx, subject.Site, planned[0].SuccessorID); err != nil {
		return err
	}
	return r.Store.DropPlannedRotation(ctx, subject.Lease)
}

// ending is a generation whose rotation is planned.
type ending struct {
	Subject
	conversation store.Conversation
	rotation     store.Rotation
	// transcript is nil if it was lost.
	transcript provider.Transcript
}

func (e *ending) close() {
	if e.transcript != nil {
		_ = e.transcript.Close() // Opened for reading.
	}
}

func (r *Rotator) plan(ctx context.Context, subject Subject, reason store.Reason, successorID string) (*ending, error) {
	if err := r.Undo(ctx, subject); err != nil {
		return nil, err
	}
	conversation, err := r.AbsorbNames(ctx, subject)
	if err != nil {
		return nil, err
	}
	if conversation.Session.ID == "" {
		return nil, ErrNoSession
	}
	end := &ending{Subject: subject, conversation: conversation, rotation: rotationOf(conversation, reason, successorID)}
	transcript, err := r.Provider.Open(subject.Site.Home, conversation.Session.ID)
	if err == nil {
		end.transcript, end.rotation.Bytes = transcript, transcript.Size()
	} else if !errors.Is(err, provider.ErrNoTranscript) {
		return nil, err
	}
	if err := r.Store.PlanRotation(ctx, subject.Lease, end.rotation); err != nil {
		end.close()
		return nil, err
	}
	return end, nil
}

func rotationOf(c store.Conversation, reason store.Reason, successorID string) store.Rotation {
	return store.Rotation{
		Generation: c.Session.Generation, SessionID: c.Session.ID, SuccessorID: successorID, Reason: reason,
		Title: c.Names.ShownTitle(), Tag: c.Names.Tag.Value,
	}
}

// summarise writes the generation's markdown, and shows each entry to also on the way.
func (r *Rotator) summarise(end *ending, also func(*provider.Entry)) error {
	dir, err := r.Data.Open(layout.Archive(end.Lease.Dir))
	if err != nil {
		return err
	}
	defer dir.Close()
	rotation := &end.rotation
	name := archive.MarkdownName(rotation.Generation)
	err = dir.Publish(name, func(w io.Writer) error {
		return archive.WriteMarkdown(w, archive.Head{
			Conversation: end.Lease.Name, Title: rotation.Title, Tag: rotation.Tag,
			SessionID: rotation.SessionID, Generation: rotation.Generation, Reason: Explain(rotation.Reason),
		}, end.transcript, also)
	})
	if err == nil {
		rotation.Markdown = path.Join(layout.Archive(end.Lease.Dir), name)
	}
	return err
}

func (r *Rotator) handOff(ctx context.Context, end *ending, occasion Occasion) (string, error) {
	opening, err := r.Store.OpeningRequest(ctx, end.Lease.ID)
	if err != nil {
		return "", err
	}
	facts := handOffFacts{
		Generation: end.rotation.Generation, Reason: Explain(occasion.Reason),
		ArchiveDir: end.ArchiveDir, EndedTasks: occasion.EndedTasks, Opening: opening,
	}
	// An open turn is sent again in the successor.
	pendingPromptID, err := r.Store.OpenTurnID(ctx, end.Lease.ID)
	if err != nil {
		return "", err
	}
	collected, err := r.collectTranscript(end, pendingPromptID)
	if err != nil {
		return "", err
	}
	if collected != nil {
		facts.Markdown = archive.MarkdownName(end.rotation.Generation)
	} else if collected, err = r.collectStored(ctx, end.Lease); err != nil {
		return "", err
	}
	return collected.render(facts), nil
}

// collectTranscript returns nil when the transcript is lost, or has no conversation in it.
func (r *Rotator) collectTranscript(end *ending, pendingPromptID string) (*handOff, error) {
	if end.transcript == nil {
		return nil, nil
	}
	if resumable, err := end.transcript.Resumable(); err != nil || !resumable {
		return nil, err
	}
	collected := newHandOff(pendingPromptID)
	err := r.summarise(end, collected.add)
	if err == nil {
		return collected, nil
	}
	r.Log.Error().Err(err).Str("conversation", end.Lease.Name).Msg("cannot write the summary; rotating without it, and the original is kept")
	collected = newHandOff(pendingPromptID)
	_, err = end.transcript.Entries(func(entry *provider.Entry) error {
		collected.add(entry)
		return nil
	})
	return collected, err
}

// collectStored rebuilds a lost session from the hand-off that opened it and the messages since.
func (r *Rotator) collectStored(ctx context.Context, lease store.Lease) (*handOff, error) {
	inherited, since, err := r.Store.LastHandOff(ctx, lease.ID)
	if err != nil {
		return nil, err
	}
	exchanges, err := r.Store.Exchanges(ctx, lease.ID, since, storedExchanges)
	if err != nil {
		return nil, err
	}
	collected := newHandOff("")
	if inherited != "" {
		collected.add(&provider.Entry{Kind: provider.HandOff, Text: inherited})
	} else if len(exchanges) == storedExchanges {
		opening, err := r.Store.OpeningRequest(ctx, lease.ID)
		if err != nil {
			return nil, err
		}
		collected.add(&provider.Entry{Kind: provider.UserMessage, Text: opening})
	}
	for _, exchange := range exchanges {
		collected.add(&provider.Entry{Kind: provider.UserMessage, Time: exchange.At, Text: exchange.Prompt})
		if exchange.Reply != "" {
			collected.add(&provider.Entry{Kind: provider.AgentMessage, Time: exchange.At, Text: exchange.Reply})
		}
	}
	return collected, nil
}

// FollowCLI records that a running CLI has moved to another session.
func (r *Rotator) FollowCLI(ctx context.Context, subject Subject, sessionID string) error {
	conversation, err := r.Store.Conversation(ctx, subject.Lease.Name)
	if err != nil || conversation.Session.ID == sessionID {
		return err
	}
	return r.Store.FollowCLI(ctx, subject.Lease, rotationOf(conversation, store.ReasonCLI, sessionID))
}
