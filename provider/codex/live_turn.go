package codex

import (
	"encoding/base64"
	"fmt"
	"path"
	"slices"
	"unicode/utf8"

	"hubkeeper/provider"
)

// liveMaxInput is the most characters that the CLI takes in one prompt.
const liveMaxInput = 1 << 20

type livePrompt struct {
	provider.Prompt
	// steers says that it may join a running turn, and taken that the CLI has agreed to that.
	steers, taken bool
	// dropped says that an interrupt came while the CLI had it.
	dropped bool
}

type liveTurn struct {
	// id is empty until the CLI has begun the turn. Before that it can be neither steered nor interrupted.
	id        string
	promptIDs []string
	// reply is the agent's last message, and concluded says that it was meant as an answer and that no work followed.
	reply     string
	concluded bool
	// earlier has the partial answers, and any that was complete when a steer made the turn go on.
	earlier string
	// unheard says that the model has produced nothing since a steer joined.
	unheard     bool
	interrupted bool
	retries     int
}

func (s *liveSession) fail(prompt *livePrompt, failure *provider.Failure) {
	s.emit(provider.Result{PromptIDs: []string{prompt.ID}, Failure: failure})
}

func (s *liveSession) failQueue(failure *provider.Failure) {
	for _, prompt := range s.queue {
		s.fail(prompt, failure)
	}
	s.queue = nil
}

func (s *liveSession) accept(prompt *livePrompt) {
	if length := utf8.RuneCountInString(prompt.Text); length > liveMaxInput {
		s.fail(prompt, &provider.Failure{Class: provider.Refused, Detail: fmt.Sprintf(
			"it has %d characters, past Codex's input limit of %d: send a shorter one, or attach the text as a file", length, liveMaxInput)})
		return
	}
	s.queue = append(s.queue, prompt)
}

// advance gives the CLI the next prompt, if it can take one.
func (s *liveSession) advance() {
	switch {
	case len(s.queue) == 0 || s.offered != nil || s.thread == liveOpening:
	case s.thread == liveClosed:
		s.openThread()
	case s.turn == nil:
		s.turn = &liveTurn{}
		params := s.offer()
		s.offered.steers = false
		s.startTurn(params)
	case s.queue[0].steers && s.turn.id != "" && !s.turn.interrupted:
		s.steerTurn(s.offer())
	}
}

// offer takes the first prompt off the queue, and returns it as the CLI takes it.
func (s *liveSession) offer() rpcObject {
	s.offered = s.queue[0]
	s.queue = slices.Delete(s.queue, 0, 1)
	var input []rpcObject
	for i, image := range s.offered.Images {
		input = append(input, s.imageInput(i, image))
	}
	input = append(input, rpcObject{"type": "text", "text": s.offered.Text})
	return rpcObject{"threadId": s.ID(), "clientUserMessageId": s.offered.ID, "input": input}
}

// imageInput prefers a file, because the rollout would hold an inline image twice.
func (s *liveSession) imageInput(index int, image provider.Image) rpcObject {
	name := path.Join(liveImagesDir, fmt.Sprintf("%d.%s", index+1, path.Base(image.MediaType)))
	if livePublish(s.options.HomeFiles, name, string(image.Data)) == nil {
		return rpcObject{"type": "localImage", "path": path.Join(s.options.Home, name)}
	}
	return rpcObject{"type": "image", "url": "data:" + image.MediaType + ";base64," + base64.StdEncoding.EncodeToString(image.Data)}
}

// withdraw returns the offered prompt, which the CLI is done with.
func (s *liveSession) withdraw() *livePrompt {
	prompt := s.offered
	s.offered = nil
	if len(prompt.Images) > 0 {
		_ = s.options.HomeFiles.RemoveAll(liveImagesDir) // The next launch tries again.
	}
	return prompt
}

func (s *liveSession) startTurn(params rpcObject) {
	turn := s.turn
	s.client.call("turn/start", params, func(response rpcMessage) {
		if response.Error != nil && s.turn == turn {
			s.endTurn(liveRefusal(response.Error))
		}
	})
}

func (s *liveSession) steerTurn(params rpcObject) {
	turn, prompt := s.turn, s.offered
	params["expectedTurnId"] = turn.id
	s.client.call("turn/steer", params, func(response rpcMessage) {
		prompt.taken = response.Error == nil
		if s.offered == prompt && (!prompt.taken || s.turn != turn) {
			s.missTurn()
		}
	})
}

// missTurn gives the next turn to a steer that did not get into its own.
func (s *liveSession) missTurn() {
	prompt := s.withdraw()
	if prompt.dropped {
		s.fail(prompt, liveInterrupted())
		return
	}
	prompt.steers = false
	s.queue = slices.Insert(s.queue, 0, prompt)
}

func (s *liveSession) consume(promptID string) {
	if s.turn == nil || s.offered == nil || s.offered.ID != promptID {
		return
	}
	turn := s.turn
	if turn.concluded {
		turn.earlier, turn.reply, turn.concluded = turn.answer(), "", false
	}
	turn.promptIDs, turn.unheard = append(turn.promptIDs, promptID), s.withdraw().steers
	s.emit(provider.Consumed{PromptID: promptID})
}

func (t *liveTurn) answer() string { return joinAnswers(t.earlier, t.reply) }

func (s *liveSession) interrupt() {
	s.failQueue(liveInterrupted())
	if s.offered != nil {
		s.offered.dropped = true
	}
	if s.turn != nil {
		s.turn.interrupted = true
		s.interruptTurn()
	}
}

// interruptTurn also ends the turn's commands, which the CLI would leave running.
func (s *liveSession) interruptTurn() {
	if s.turn.id == "" {
		return
	}
	s.items.interruptedTurn = s.turn.id
	s.client.call("turn/interrupt", rpcObject{"threadId": s.ID(), "turnId": s.turn.id}, nil)
}

func (s *liveSession) turnStarted(id string) {
	if s.turn == nil {
		s.turn = &liveTurn{}
	}
	if s.turn.id = id; s.turn.interrupted {
		s.interruptTurn()
	}
}

func (s *liveSession) turnCompleted(ended liveTurnReport) {
	if s.turn == nil || s.turn.id != ended.ID {
		return
	}
	failure := ended.failure()
	if failure == nil && s.turn.unheard && !s.turn.interrupted {
		// A steer that arrives as the turn closes gets into the history, and no further. A turn with no input shows it to the model.
		s.turn.id, s.turn.unheard = "", false
		s.startTurn(rpcObject{"threadId": s.ID(), "input": []rpcObject{}})
		return
	}
	s.endTurn(failure)
}

func (s *liveSession) endTurn(failure *provider.Failure) {
	if opener := s.offered; opener != nil && !opener.steers {
		if failure == nil {
			s.consume(opener.ID)
		} else {
			s.turn.promptIDs = append(s.turn.promptIDs, s.withdraw().ID)
		}
	}
	result := provider.Result{PromptIDs: s.turn.promptIDs, Failure: failure}
	if failure == nil {
		result.Reply = s.turn.answer()
	}
	s.turn = nil
	s.closeItems()
	s.emit(result)
	if s.offered != nil && s.offered.taken {
		s.missTurn()
	}
}
