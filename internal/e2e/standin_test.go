package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"hubkeeper/internal/hubtest"
)

func TestTheStandInResumesCarriesOnAndRotates(t *testing.T) {
	t.Parallel()
	h := hubtest.NewOnStandIn(t, hubtest.EmptyDatabase(t))
	supervisor := h.Spawn()
	assert.Equal(t, "You said: one", h.Reply("ops", "one"))
	session := h.Show("ops").Session
	h.Sleep("ops")

	const slow = "two takes 2s"
	interrupted := h.Post("ops", slow)
	hubtest.Eventually(t, "the second prompt to run", func() bool { return len(h.Ran("ops")) == 2 })
	supervisor.Crash(t)
	h.Spawn()
	assert.Equal(t, "You said: "+slow, h.Ending(interrupted).Reply)
	assert.Equal(t, session.ID, h.Show("ops").Session.ID)
	assert.Contains(t, hubtest.ReadFile(t, session.Transcript), `"Continue."`)

	h.OK("rotate", "ops")
	assert.Equal(t, "You said: three", h.Reply("ops", "three"))
	assert.Contains(t, hubtest.ReadFile(t, h.Show("ops").Archives[0].Markdown), "You said: "+slow)
	assert.Equal(t, []string{"one", slow, "three"}, h.Ran("ops"))
}
