package agent

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"hubkeeper/internal/config"
)

// FuzzAgentsFile stops short of the checks that look at the host's files.
func FuzzAgentsFile(f *testing.F) {
	for _, text := range []string{everyField, "agents: {}", "agents:\n  a: &a {model: x}\n  b: {<<: [*a], pids: 1}\n---\n", "agents: &a {a: {<<: *a}}"} {
		f.Add(text)
	}
	settings, err := config.Load(config.Environment{"HUBKEEPER_DATA_DIR": f.TempDir()})
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, saved string) {
		text, err := ReadText("agents.yaml", strings.NewReader(saved))
		if err != nil {
			return
		}
		found := &findings{}
		doc, err := decode(found, text)
		if err != nil {
			return
		}
		for name, s := range doc.Agents {
			resolve(found.in(name), name, s, settings)
		}
		if found.err() != nil {
			return
		}
		exported, err := encode(doc)
		require.NoError(t, err)
		back, err := decode(found, exported)
		require.NoError(t, err)
		require.NoError(t, found.err())
		again, err := encode(back)
		require.NoError(t, err)
		require.Equal(t, exported, again)
	})
}
