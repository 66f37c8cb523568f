package codex

import (
	"strings"

	"hubkeeper/provider"
)

// Ending implements provider.Transcript.
func (t *transcript) Ending(promptID string) (provider.Ending, error) {
	var (
		ending provider.Ending
		// inTurn means that the prompt's turn is open, and heard that the agent has spoken in it since the prompt.
		inTurn, heard bool
		// parts are the partial answers since the prompt, and endsInPart means that the agent has said nothing after them.
		parts      []string
		endsInPart bool
	)
	unfinished := provider.Ending{Progress: provider.Unfinished}
	finished := func(reply string) provider.Ending {
		return provider.Ending{Progress: provider.Finished, Reply: joinAnswers(strings.Join(parts, "\n\n"), reply)}
	}
	_, err := t.replay(func(r *record, _ outline) error {
		step, f := r.step()
		if step == userSaid && promptID != "" && f.clientID.Is(promptID) {
			inTurn, heard, parts, endsInPart = true, false, nil, false
		}
		if !inTurn {
			return nil
		}
		switch step {
		case userSaid, modelCall:
			ending = unfinished
		case agentSaid:
			answer, ok := readMessage(f, nil)
			ending, heard, endsInPart = unfinished, true, ok && f.phase.Is(partialPhase)
			if endsInPart {
				parts = append(parts, answer.Text)
			} else if ok && f.phase.Is("final_answer") {
				ending = finished(answer.Text) // The CLI may be killed between a final answer and the end of its turn.
			}
		case turnCompleted:
			// A message that came as the turn closed is stored in it, though the answer was written without it.
			ending, inTurn = unfinished, false
			if reply, ok := f.lastMessage.Text(); ok && f.failure.IsNull() && (heard || reply == "") {
				if endsInPart {
					reply = "" // It would only repeat that part.
				}
				ending = finished(reply)
			}
		case turnAborted:
			ending, inTurn = unfinished, false
		case turnStarted:
			inTurn = false
		default:
		}
		return nil
	})
	if err != nil {
		return provider.Ending{}, err
	}
	return ending, nil
}
