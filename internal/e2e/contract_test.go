package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/scripted"
	"hubkeeper/provider"
)

// The tests named TestContract are what every provider must pass, on its real CLI.

// vendor is a provider under test, with what only its own tools can say or do.
type vendor struct {
	name provider.Name
	// titleOf returns the title that the vendor's tools show for a conversation's session.
	titleOf func(h *hubtest.Hub, name string) string
	// retitle names "ops" as an outside writer.
	retitle func(t *testing.T, h *hubtest.Hub, title string)
	// refusal is how its API refuses a history for good.
	refusal scripted.Reply
}

var (
	onClaude = vendor{
		name:    provider.Claude,
		titleOf: func(h *hubtest.Hub, name string) string { return h.SeenBySDK(name).Title },
		retitle: func(t *testing.T, h *hubtest.Hub, title string) { nameWithSDK(t, h, title, h.Show("ops").Tag) },
		refusal: badRequest("messages.1: `tool_use` ids must be unique"),
	}
	onCodex = vendor{
		name: provider.Codex,
		titleOf: func(h *hubtest.Hub, name string) string {
			outsider := h.CodexOn(name)
			defer outsider.Stop()
			return outsider.Call("thread/read", map[string]any{"threadId": h.Show(name).Session.ID}).Name
		},
		retitle: func(_ *testing.T, h *hubtest.Hub, title string) {
			outsider := h.CodexOn("ops")
			defer outsider.Stop()
			outsider.Call("thread/name/set", map[string]any{"threadId": h.Show("ops").Session.ID, "name": title})
		},
		refusal: badRequest("No tool output found for function call call_1."),
	}
	// eitherCLI is for a test whose subject is the supervisor. Codex starts in a fraction of Claude Code's time.
	eitherCLI = onCodex
)

func eachProvider(t *testing.T, test func(*testing.T, vendor)) {
	for _, p := range []vendor{onClaude, onCodex} {
		t.Run(string(p.name), func(t *testing.T) {
			t.Parallel()
			test(t, p)
		})
	}
}

// prepare is hubtest.New, for a hub whose default agent has this provider.
func (p vendor) prepare(t *testing.T, script scripted.Script, settings ...string) *hubtest.Hub {
	t.Helper()
	return hubtest.New(t, script, append(settings, "HUBKEEPER_PROVIDER="+string(p.name))...)
}

func (p vendor) start(t *testing.T, script scripted.Script, settings ...string) *hubtest.Hub {
	t.Helper()
	h := p.prepare(t, script, settings...)
	h.Serve()
	return h
}

// assertTitled asks both hubkeeper and the vendor's tools.
func (p vendor) assertTitled(t *testing.T, h *hubtest.Hub, name, title string) {
	t.Helper()
	assert.Equal(t, title, h.Show(name).Title, "hubkeeper")
	assert.Equal(t, title, p.titleOf(h, name), "the vendor's tools")
}

const handOffHeading = "Hand-off from your previous session"
