package hubtest

import (
	"context"

	"github.com/stretchr/testify/require"

	"hubkeeper/internal/agent"
	"hubkeeper/internal/api"
	"hubkeeper/internal/store"
)

// Apply applies the text of an agents file, whose paths must be absolute.
func (h *Hub) Apply(yaml string) api.Applied {
	h.t.Helper()
	applied, err := h.API.ApplyAgents(h.t.Context(), agent.File{YAML: yaml})
	require.NoError(h.t, err)
	return applied
}

// AskAs is Ask, for a conversation of the given agent.
func (h *Hub) AskAs(agentName, name, text string) api.Message {
	h.t.Helper()
	ctx, cancel := context.WithTimeout(h.t.Context(), Patience)
	defer cancel()
	message, err := h.API.AskAs(ctx, name, api.NewMessage{Text: text, Agent: agentName}, "", func(string) {})
	require.NoError(h.t, err, "last seen: %+v", message)
	return message
}

// ReplyAs is Reply, for a conversation of the given agent.
func (h *Hub) ReplyAs(agentName, name, text string) string {
	h.t.Helper()
	message := h.AskAs(agentName, name, text)
	require.Equal(h.t, store.Answered, message.Status, message.Error)
	return message.Reply
}
