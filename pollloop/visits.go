package pollloop

import (
	"slices"
	"sync"
	"time"

	"hubkeeper/internal/runstate"
)

// visits are the operators' shells on this host, open or waiting for a container.
type visits struct {
	mu  sync.Mutex
	all []*visit
}

type visit struct {
	conversation int64
	// woken hears how a wake went.
	woken chan error

	waiting bool
	inputAt time.Time
}

func (v *visits) begin(conversation int64) *visit {
	v.mu.Lock()
	defer v.mu.Unlock()
	begun := &visit{conversation: conversation, woken: make(chan error, 1), waiting: true, inputAt: time.Now()}
	v.all = append(v.all, begun)
	return begun
}

// use marks a shell as open, and in use now.
func (v *visits) use(used *visit) {
	v.mu.Lock()
	defer v.mu.Unlock()
	used.waiting, used.inputAt = false, time.Now()
}

func (v *visits) end(ended *visit) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.all = slices.DeleteFunc(v.all, func(each *visit) bool { return each == ended })
}

// waiting returns the conversations in which a shell waits for a container.
func (v *visits) waiting() (conversations []int64) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, each := range v.all {
		if each.waiting && !slices.Contains(conversations, each.conversation) {
			conversations = append(conversations, each.conversation)
		}
	}
	return conversations
}

// answer gives each shell that waits its one wake, so a container that dies at once is not started over and over.
func (v *visits) answer(conversation int64, err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, each := range v.all {
		if each.conversation == conversation && each.waiting {
			each.waiting = false
			each.woken <- err
		}
	}
}

// sparedUntil is zero for a conversation with no shell.
func (v *visits) sparedUntil(conversation int64) (until time.Time) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, each := range v.all {
		if end := each.inputAt.Add(runstate.ShellGrace); each.conversation == conversation && end.After(until) {
			until = end
		}
	}
	return until
}
