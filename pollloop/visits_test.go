package pollloop

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"hubkeeper/internal/runstate"
)

func TestShellSparesItsSlotUntilItsInputStops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var shells visits
		all := newSlots(1)
		held, shell := all.take(), shells.begin(7)
		held.shellUntil = func() time.Time { return shells.sparedUntil(7) }
		all.rest(held, false)
		for range 2 {
			shells.use(shell)
			time.Sleep(runstate.ShellGrace - time.Second)
			all.demand(1)
			assert.False(t, held.leaving)
		}
		time.Sleep(time.Second)
		all.demand(1)
		assert.True(t, held.leaving)
	})
}

func TestDrainSparesNoShell(t *testing.T) {
	all := newSlots(1)
	held := all.take()
	held.shellUntil = func() time.Time { return time.Now().Add(time.Hour) }
	all.rest(held, false)
	all.setClosed(true)
	assert.True(t, held.leaving)
}
