package pollloop

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// slots shares the host's containers out. When conversations wait, one that was woken ahead gives way, or else the
// longest-idle; with none idle, the next one to end a turn does.
type slots struct {
	limit int

	mu       sync.Mutex
	held     []*slot
	unserved int
	// closed has every holder give way, and lets nobody in.
	closed bool
}

// slot is the right to run one container.
type slot struct {
	// yield closes when the holder must give way. That happens only between turns.
	yield chan struct{}
	// shellUntil, if set before the first rest, says how long a shell spares the holder. Only a closing overrides that.
	shellUntil func() time.Time
	// ahead holds from a claim for a foreseen message until the first prompt.
	ahead atomic.Bool

	// idleSince is zero during a turn.
	idleSince     time.Time
	hasBackground bool
	leaving       bool
}

func (s *slot) spared() bool { return s.shellUntil != nil && time.Now().Before(s.shellUntil()) }

// worth ranks what is lost if an idle holder gives way. Background tasks die with their container.
func (s *slot) worth() int {
	switch {
	case s.hasBackground:
		return 2
	case s.ahead.Load():
		return 0
	default:
		return 1
	}
}

func newSlots(limit int) *slots { return &slots{limit: limit} }

func (s *slots) free() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return 0
	}
	return max(0, s.limit-len(s.held))
}

func (s *slots) state() (held int, closed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.held), s.closed
}

func (s *slots) setClosed(closed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = closed
	s.makeRoom()
}

func (s *slots) take() *slot {
	s.mu.Lock()
	defer s.mu.Unlock()
	taken := &slot{yield: make(chan struct{})}
	s.held, s.unserved = append(s.held, taken), max(0, s.unserved-1)
	return taken
}

func (s *slots) release(released *slot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held = slices.DeleteFunc(s.held, func(held *slot) bool { return held == released })
}

// demand records how many conversations are waiting for a slot.
func (s *slots) demand(unserved int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unserved = unserved
	s.makeRoom()
}

// work marks the start of a turn, unless the holder must give way.
func (s *slots) work(held *slot) (allowed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	held.idleSince = time.Time{}
	return !held.leaving && !s.closed
}

// rest marks the holder as between turns.
func (s *slots) rest(held *slot, hasBackground bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if held.idleSince.IsZero() {
		held.idleSince = time.Now()
	}
	held.hasBackground = hasBackground
	s.makeRoom()
}

func (s *slots) makeRoom() {
	// A slot may have come free since the waiting were counted. One that was lent is asked back.
	needed := s.unserved - (s.limit - len(s.held))
	if s.closed {
		needed = len(s.held)
	}
	var idle []*slot
	for _, held := range s.held {
		if held.leaving {
			needed--
		} else if !held.idleSince.IsZero() && (s.closed || !held.spared()) {
			idle = append(idle, held)
		}
	}
	slices.SortFunc(idle, func(a, b *slot) int {
		return cmp.Or(cmp.Compare(a.worth(), b.worth()), a.idleSince.Compare(b.idleSince))
	})
	for _, held := range idle[:max(0, min(needed, len(idle)))] {
		held.leaving = true
		close(held.yield)
	}
}
