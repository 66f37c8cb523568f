package rotate

import (
	"context"

	"hubkeeper/archive"
	"hubkeeper/internal/store"
	"hubkeeper/provider"
)

// storedExchanges is about as many as a hand-off has room for.
const storedExchanges = 100

// handOff builds the successor's opening text, from the transcript or, if that is lost, from the database.
func (r *Rotator) handOff(ctx context.Context, end *ending, occasion Occasion, archiveDir string) (string, error) {
	opening, err := r.Store.OpeningRequest(ctx, end.ConversationID)
	if err != nil {
		return "", err
	}
	// An open turn is sent again in the successor.
	pendingPromptID, err := r.Store.OpenTurnID(ctx, end.ConversationID)
	if err != nil {
		return "", err
	}
	facts := handOffFacts{
		Generation: end.Rotation.Generation, Reason: Explain(occasion.Reason),
		ArchiveDir: archiveDir, EndedTasks: occasion.EndedTasks, Opening: opening, FilesLost: end.filesLost,
	}
	collected, err := r.collectTranscript(end, pendingPromptID)
	if err != nil {
		return "", err
	}
	if collected != nil {
		facts.Markdown = archive.MarkdownName(facts.Generation)
	} else if collected, err = r.collectStored(ctx, end.ConversationID, opening); err != nil {
		return "", err
	}
	if occasion.Reason == store.ReasonFresh {
		return freshOpening, nil
	}
	if occasion.DropsTurn {
		collected.unfinishedWork = nil
	}
	pins, err := r.Store.PinsForSuccessor(ctx, end.ConversationID, end.SuccessorID)
	return PinnedNotes(pins) + collected.render(facts), err
}

// collectTranscript writes the summary in the same pass. It returns nil when the transcript holds no conversation.
func (r *Rotator) collectTranscript(end *ending, pendingPromptID string) (*handOff, error) {
	if resumable, err := end.resumable(); err != nil || !resumable {
		return nil, err
	}
	collected := newHandOff(pendingPromptID)
	err := r.summarise(end.Generation, end.transcript, end.guard, collected.add)
	if err == nil {
		return collected, nil
	}
	r.Log.Error().Err(err).Str("conversation", end.Name).Msg("cannot write the summary; rotating without it, and the archiver tries again")
	collected = newHandOff(pendingPromptID)
	_, err = end.transcript.Entries(func(entry *provider.Entry) error {
		collected.add(entry)
		return nil
	})
	return collected, err
}

// collectStored rebuilds a lost session from the hand-off that opened it and the messages since.
func (r *Rotator) collectStored(ctx context.Context, conversationID int64, opening string) (*handOff, error) {
	inherited, since, err := r.Store.LastHandOff(ctx, conversationID)
	if err != nil {
		return nil, err
	}
	exchanges, err := r.Store.Exchanges(ctx, conversationID, since, storedExchanges)
	if err != nil {
		return nil, err
	}
	collected := newHandOff("")
	if inherited != "" {
		collected.add(&provider.Entry{Kind: provider.HandOff, Text: inherited})
	} else if len(exchanges) == storedExchanges {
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
