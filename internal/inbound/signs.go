package inbound

import (
	"context"
	"errors"
	"sync"
	"time"

	"hubkeeper/internal/channel"
	"hubkeeper/internal/store"
)

const (
	// signDelay spares a quick reply the sign's requests.
	signDelay = 300 * time.Millisecond
	signLimit = 30 * time.Minute
	// longWait is how long a message may wait for no turn before its chat is told why.
	longWait = time.Minute
	// signRecheck is the safety net under the store's signal.
	signRecheck = 2 * time.Second
	// maxSigns bounds the places that show one, and maxSignQueue the messages that wait for it in each.
	maxSigns     = 64
	maxSignQueue = 64
)

// signs shows, in each place, that the agent is at work on its oldest unanswered message, or says why it is not.
type signs struct {
	store    *store.Store
	chat     channel.Chat
	remark   func(to channel.Address, text string)
	longWait time.Duration
	begun    chan channel.Address

	mu     sync.Mutex
	queues map[channel.Address][]unanswered
}

type unanswered struct {
	serviceID string
	replyTo   channel.Address
	stored    store.Message
	heardAt   time.Time
}

func newSigns(s *store.Store, chat channel.Chat, remark func(channel.Address, string)) *signs {
	return &signs{
		store: s, chat: chat, remark: remark, longWait: longWait,
		begun: make(chan channel.Address, maxSigns), queues: map[channel.Address][]unanswered{},
	}
}

// show never waits. Past the bounds, a message goes without a sign.
func (s *signs) show(m channel.Incoming, stored store.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	queue, showing := s.queues[m.From]
	if len(queue) == maxSignQueue || !showing && len(s.queues) == maxSigns {
		return
	}
	s.queues[m.From] = append(queue, unanswered{m.ID, m.ReplyTo, store.Message{ID: stored.ID, Conversation: stored.Conversation}, time.Now()})
	if !showing {
		s.begun <- m.From
	}
}

func (s *signs) next(at channel.Address) (message unanswered, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	queue := s.queues[at]
	if len(queue) == 0 {
		delete(s.queues, at)
		return message, false
	}
	s.queues[at] = queue[1:]
	return queue[0], true
}

func (s *signs) run(ctx context.Context) {
	var places sync.WaitGroup
	defer places.Wait()
	for {
		select {
		case <-ctx.Done():
			return
		case at := <-s.begun:
			places.Go(func() {
				told := false
				for message, found := s.next(at); found; message, found = s.next(at) {
					s.showUntilEnded(ctx, at, message, &told)
				}
			})
		}
	}
}

// showUntilEnded sets told once the place knows why it waits.
func (s *signs) showUntilEnded(ctx context.Context, at channel.Address, message unanswered, told *bool) {
	ctx, takeDown := context.WithDeadline(ctx, message.heardAt.Add(signLimit))
	var showing sync.WaitGroup
	defer showing.Wait()
	defer takeDown()
	if !pause(ctx, time.Until(message.heardAt.Add(signDelay))) {
		return
	}
	changed, unsubscribe := s.store.Subscribe(store.Changed, message.stored.Conversation)
	defer unsubscribe()
	putUp := sync.OnceFunc(func() { showing.Go(func() { s.chat.ShowWorking(ctx, at, message.serviceID) }) })
	for ctx.Err() == nil {
		latest, err := s.store.Message(ctx, message.stored.ID)
		if errors.Is(err, store.ErrNotFound) || latest.Status.Ended() {
			return
		}
		if err == nil {
			putUp()
		}
		if !*told && latest.Status == store.Queued && time.Since(message.heardAt) >= s.longWait {
			*told = s.explainWait(ctx, message)
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-time.After(signRecheck):
		}
	}
}

// explainWait reports whether it had a reason to give. An open turn tells of its own setbacks.
func (s *signs) explainWait(ctx context.Context, message unanswered) bool {
	situation, err := s.store.Situation(ctx, message.stored.Conversation)
	switch {
	case err != nil:
		return false
	case situation.PausedAt != nil || situation.AllPausedAt != nil:
		s.remark(message.replyTo, "An operator has paused this conversation. Your message is kept, and is answered once they resume it.")
	case situation.State == store.Asleep && situation.Turn.Status != store.Running && situation.Unanswered > 0:
		s.remark(message.replyTo, "No container is free for this conversation yet. Your message is kept, and is answered once one is.")
	default:
		return false
	}
	return true
}
