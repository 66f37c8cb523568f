package pollloop

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/store"
	"hubkeeper/provider"
)

func TestATaskKeepsItsTurnBesideANamesake(t *testing.T) {
	first, second := uuid.New(), uuid.New()
	var list tasks
	assert.Empty(t, list.update([]string{"build"}, first))
	assert.Empty(t, list.update([]string{"build", "test", "build"}, second))
	assert.Equal(t, []store.Task{{Description: "test", Turn: second}, {Description: "build", Turn: second}}, list.update([]string{"build"}, second))
	assert.Equal(t, []store.Task{{Description: "build", Turn: first}}, list.owed())
}

func TestATurnWithoutTasksNeedsNoStoreForThem(t *testing.T) {
	d, r := &driver{Loop: New(Options{})}, &run{activity: newActivity("run", "ops")}
	r.turnID.Store(uuid.New())
	for _, event := range []provider.Event{provider.BackgroundTasks{}, provider.Output{}, provider.Result{PromptIDs: []string{"p"}, Reply: "hello"}} {
		require.NoError(t, d.observe(t.Context(), r, event))
	}
}
