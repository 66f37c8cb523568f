package pollloop

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func yields(held *slot) bool {
	select {
	case <-held.yield:
		return true
	default:
		return false
	}
}

func TestAContainerThatWasWokenAheadGivesWayFirst(t *testing.T) {
	s := newSlots(2)
	used, ahead := s.take(), s.take()
	ahead.ahead.Store(true)
	s.rest(used, false)
	s.rest(ahead, false)
	s.demand(1)
	assert.True(t, yields(ahead))
	assert.False(t, yields(used))
}

func TestTheLongestIdleGivesWayAndBackgroundTasksLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSlots(4)
		busy, background, older, newer := s.take(), s.take(), s.take(), s.take()
		for _, held := range []*slot{background, older, newer, older} { // Resting again does not make a slot younger.
			s.rest(held, held == background)
			time.Sleep(time.Second)
		}
		for before, next := range []*slot{older, newer, background} {
			s.demand(before)
			assert.False(t, yields(next))
			s.demand(before + 1)
			assert.True(t, yields(next))
			assert.False(t, s.work(next))
		}
		s.demand(4)
		assert.False(t, yields(busy))
		s.rest(busy, false)
		assert.True(t, yields(busy))
	})
}

func TestNobodyGivesWayForASlotThatCameFreeMeanwhile(t *testing.T) {
	s := newSlots(2)
	gone, idle := s.take(), s.take()
	s.rest(idle, false)
	s.release(gone)
	s.demand(1)
	s.take()
	s.rest(idle, false)
	assert.False(t, yields(idle))
}

func TestSlotsAreAskedBackOnlyBetweenTurnsAndOnlyAsNeeded(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := newSlots(rapid.IntRange(1, 4).Draw(t, "limit"))
		resting, asked, waiting := map[*slot]bool{}, map[*slot]bool{}, 0
		pick := func(t *rapid.T) *slot {
			if len(s.held) == 0 {
				t.Skip()
			}
			return s.held[rapid.IntRange(0, len(s.held)-1).Draw(t, "slot")]
		}
		t.Repeat(map[string]func(*rapid.T){
			"arrive": func(*rapid.T) { waiting++; s.demand(waiting) },
			"claim": func(*rapid.T) {
				if waiting > 0 && s.free() > 0 {
					waiting--
					s.take()
				}
			},
			"rest":    func(t *rapid.T) { held := pick(t); resting[held] = true; s.rest(held, false) },
			"work":    func(t *rapid.T) { held := pick(t); resting[held] = !s.work(held) },
			"release": func(t *rapid.T) { s.release(pick(t)) },
			"": func(t *rapid.T) {
				leaving, staying, askedBefore := 0, 0, len(asked)
				for _, held := range s.held {
					if yields(held) {
						require.True(t, resting[held], "a slot was asked back in mid-turn")
						asked[held] = true
						leaving++
					} else if resting[held] {
						staying++
					}
				}
				require.True(t, len(asked) == askedBefore || leaving+s.free() <= waiting, "a slot was asked back for nobody")
				require.True(t, staying == 0 || leaving+s.free() >= waiting, "a conversation waits beside an idle container")
			},
		})
	})
}
