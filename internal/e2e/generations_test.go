package e2e

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/api"
	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/runstate"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/store"
	"hubkeeper/rotate"
)

const smallCap = "CLAUDE_TRANSCRIPT_ROTATE_BYTES=400KB"

// pastSmallCap is a message that takes a session past smallCap in one turn, as the CLI stores it several times.
func pastSmallCap(label string) string { return label + strings.Repeat(" and so on", 20_000) }

func TestSoakAHubThatNeverSleepsKeepsItsOpeningRequestThroughEveryGeneration(t *testing.T) {
	t.Parallel()
	generations := soakLength(8, 20)
	h := hubtest.Start(t, func(context.Context, *scripted.Request) scripted.Reply { return scripted.Say("Noted.") }, smallCap)
	h.Reply("ops", openingRequest)
	for i := range generations {
		h.Reply("ops", pastSmallCap(fmt.Sprintf("report %02d", i)))
	}
	h.Reply("ops", "what was it?")

	shown := h.Show("ops")
	require.Equal(t, slices.Repeat([]store.Reason{store.ReasonSize}, generations), reasonsOf(shown))
	assert.Subset(t, []runstate.Reason{runstate.Rotation, ""}, stopReasons(shown))
	request := h.RequestFor("what was it?")
	holds(t, "the request", request, openingRequest, fmt.Sprintf("report %02d", generations-1))
	assert.Equal(t, 1, strings.Count(request, "Hand-off from your previous session"))
	sizes := hubValue[[]int](t, h.Env["DATABASE_URL"], `SELECT array_agg(octet_length(hand_off) ORDER BY generation) FROM rotations`)
	assert.LessOrEqual(t, slices.Max(sizes), rotate.HandOffBudget)
	assert.InDelta(t, sizes[4], sizes[generations-1], float64(17*(generations-5)), "the hand-off grows: %v", sizes)
}

func TestBackgroundTasksPutARotationOffByOneCeiling(t *testing.T) {
	t.Parallel()
	const ceiling = 4 * time.Second
	h := hubtest.Start(t, func(_ context.Context, r *scripted.Request) scripted.Reply {
		if r.Prompt == "watch" && !r.AfterTool {
			return scripted.Reply{Tool: "Bash", Input: map[string]any{"command": "sleep 600", "description": "Watch the deploy", "run_in_background": true, "timeout": 600_000}}
		}
		return scripted.Say("Noted.")
	}, smallCap, "HUBKEEPER_IDLE_CEILING="+ceiling.String())
	for _, name := range []string{"quiet", "busy"} {
		h.Reply(name, "watch")
		h.Reply(name, pastSmallCap(name))
		h.Reply(name, "still warm")
		assert.Len(t, h.Show(name).Runs, 1, name)
	}
	hubtest.Eventually(t, "the busy hub to rotate", func() bool {
		h.Reply("busy", "more")
		return h.Show("busy").Session.Generation == 2
	})
	for _, name := range []string{"quiet", "busy"} {
		h.Until(name, func(c api.Conversation) bool { return c.Session.Generation == 2 })
		h.Reply(name, "after "+name)
		holds(t, name, h.RequestFor("after "+name), "Background tasks that the rotation ended", "Watch the deploy")
	}
}

func TestTheCLIsCompactionRefreshesTheGenerationsOneSummary(t *testing.T) {
	t.Parallel()
	var summaries atomic.Int32
	h := hubtest.Start(t, func(ctx context.Context, r *scripted.Request) scripted.Reply {
		switch {
		case r.Prompt == "fill the context":
			return scripted.Reply{Text: "Full.", Usage: scripted.Usage{InputTokens: 990_000, OutputTokens: 1}}
		case strings.Contains(r.Prompt, "<summary>"):
			return scripted.Say(fmt.Sprintf("<summary>Digest number %d.</summary>", summaries.Add(1)))
		}
		return scripted.Echo(ctx, r)
	})
	h.Reply("ops", openingRequest)
	for _, round := range []string{"first", "second"} {
		h.Reply("ops", "fill the context")
		h.Reply("ops", "after the "+round)
		h.Reply("ops", "the refresh comes before this turn")

		files, err := filepath.Glob(filepath.Join(filepath.Dir(h.Show("ops").Workspace), "*", "*.md"))
		require.NoError(t, err)
		require.Len(t, files, 1)
		holds(t, "the summary", hubtest.ReadFile(t, files[0]), openingRequest, "after the "+round, fmt.Sprintf("Digest number %d.", summaries.Load()))
	}
	assert.Empty(t, h.Show("ops").Archives)
}
