package agent

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/store"
	"hubkeeper/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func (h host) open(t *testing.T, db *store.Store, text string) *Registry {
	r, err := OpenRegistry(t.Context(), db, h.settings)
	require.NoError(t, err)
	_, err = r.Apply(t.Context(), h.file(text))
	require.NoError(t, err)
	return r
}

// get returns the agent of a conversation that is named after it.
func get(t *testing.T, r *Registry, name string) (*Agent, error) {
	require.NoError(t, r.store.CreateFor(t.Context(), name, name))
	c, err := r.store.Conversation(t.Context(), name)
	require.NoError(t, err)
	return r.Get(t.Context(), c.Agent)
}

func TestAnotherHostsChangeIsTakenUpAndAnnounced(t *testing.T) {
	h, db := newHost(t), testdb.Store(t)
	r := h.open(t, db, everyField)
	twin, err := get(t, r, "twin")
	require.NoError(t, err)
	var announced []*Agent
	r.OnChange(func() { announced = r.All() })
	h.open(t, db, "agents: {dev: {model: newer}}")
	dev, err := get(t, r, "dev")
	require.NoError(t, err)
	assert.Equal(t, "newer", dev.Model)
	require.Len(t, announced, 3)
	assert.Same(t, dev, announced[1])
	assert.Same(t, twin, announced[2])
}

func TestAnExportAppliesBackWithNoDifference(t *testing.T) {
	h := newHost(t)
	r := h.open(t, testdb.Store(t), everyField+"  default: {instructions: '', env: {}}")
	text, err := r.Export(t.Context())
	require.NoError(t, err)
	assert.NotContains(t, text, "hunter2")
	changes, err := r.Apply(t.Context(), File{YAML: text, Prune: true})
	require.NoError(t, err)
	assert.Equal(t, []Change{{Default, Unchanged, nil}, {"dev", Unchanged, nil}, {"twin", Unchanged, nil}}, changes)
	assert.Empty(t, r.All()[0].Instructions)
}

func TestARefusedFileChangesNothing(t *testing.T) {
	h := newHost(t)
	r := h.open(t, testdb.Store(t), "agents: {used: {}, reader: {mounts: [{source: keys, target: /keys}]}}")
	_, err := get(t, r, "used")
	require.NoError(t, err)
	before := r.All()
	for _, dryRun := range []bool{true, false} {
		_, err = r.Apply(t.Context(), File{YAML: "agents: {new: {}}", Prune: true, DryRun: dryRun})
		require.ErrorIs(t, err, store.ErrAgentInUse)
	}
	_, err = r.Apply(t.Context(), h.file("agents: {new: {key: {file: keys/dev}}}"))
	require.ErrorContains(t, err, "agents.reader.mounts[0].source: would show the agent a secret's file")
	require.NoError(t, r.Refresh(t.Context()))
	assert.Equal(t, before, r.All())
}

func TestAnAgentWhoseFilesHaveChangedFailsAlone(t *testing.T) {
	h, db := newHost(t), testdb.Store(t)
	h.open(t, db, "agents: {keyed: {key: {env: GIT}}, reader: {mounts: [{source: docs, target: /docs}]}}")
	require.NoError(t, os.RemoveAll(h.dir+"/docs"))
	delete(h.settings.Env, "GIT")
	r := h.open(t, db, "agents: {other: {}}")

	keyed, err := get(t, r, "keyed")
	require.NoError(t, err)
	_, err = keyed.Key.Read()
	require.ErrorContains(t, err, "GIT is not set")
	_, err = get(t, r, "reader")
	require.ErrorContains(t, err, "agents.reader.mounts[0].source: the supervisor cannot open")
	require.NoError(t, os.Symlink("data", h.dir+"/docs"))
	_, err = get(t, r, "reader")
	require.ErrorContains(t, err, "the data directory")
	_, err = get(t, r, "other")
	require.NoError(t, err)
}
