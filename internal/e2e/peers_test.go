package e2e

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/oncall"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/store"
)

func TestThreeAgentsInARingAreStoppedVisibly(t *testing.T) {
	t.Parallel()
	next := map[string]string{"a": "b", "b": "c", "c": "a"}
	hub := eitherCLI.start(t, func(_ context.Context, r *scripted.Request) scripted.Reply {
		_, to, passes := strings.Cut(r.Prompt, "Pass it to ")
		switch {
		case !passes:
			return scripted.Say("NO_REPLY")
		case r.AfterTool:
			return scripted.Say(r.ToolResult)
		default:
			return scripted.Call("message_agent", `{"to":"`+to[:1]+`","text":"Pass it to `+next[to[:1]]+`."}`)
		}
	})
	hub.Apply("agents: {default: {peers: [a, b, c]}}")
	hub.Reply("b", "Hello.")
	hub.Reply("c", "Hello.")
	require.Contains(t, hub.Reply("a", "Pass it to b."), "Sent to b")

	hubtest.Eventually(t, "the refusal to come back", func() bool { return hasHeard(hub, "went past 6 hops") })
	hubtest.Eventually(t, "the ring to fall silent", func() bool {
		for name := range next {
			why, err := hub.API.Why(t.Context(), name)
			require.NoError(t, err)
			if why.Unanswered > 0 || slices.ContainsFunc(why.Also, func(f oncall.Finding) bool { return f.Cause == "awaiting" }) {
				return false
			}
		}
		return true
	})
	stops, err := hub.API.Events(t.Context(), url.Values{"kind": {string(store.EventChainStopped)}})
	require.NoError(t, err)
	require.Len(t, stops.Items, 1)
	assert.Equal(t, []string{"a", "hops"}, []string{stops.Items[0].Conversation, stops.Items[0].Reason})
	why, err := hub.API.Why(t.Context(), "a")
	require.NoError(t, err)
	assert.Contains(t, why.Also, oncall.ChainStopped(stops.Items[0]))
}
