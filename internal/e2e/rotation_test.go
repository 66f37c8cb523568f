package e2e

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/api"
	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/sample"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/store"
)

const oneDay = 24 * time.Hour

// runsCommands is a model that runs a prompt which starts with "$ " and repeats its output, and echoes any other.
func runsCommands(ctx context.Context, r *scripted.Request) scripted.Reply {
	command, isCommand := strings.CutPrefix(r.Prompt, "$ ")
	switch {
	case !isCommand:
		return scripted.Echo(ctx, r)
	case r.AfterTool:
		return scripted.Say(r.ToolResult)
	default:
		return scripted.Bash(command)
	}
}

func reasonsOf(c api.Conversation) []store.Reason {
	var reasons []store.Reason
	for _, archive := range c.Archives {
		reasons = append(reasons, archive.Reason)
	}
	return reasons
}

// holds is assert.Contains for texts too long to print.
func holds(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		assert.True(t, strings.Contains(text, part), "%s lacks %q", what, part)
	}
}

func TestEachCapRotatesBeforeAResumeOnlyPastItsLine(t *testing.T) {
	t.Parallel()
	const sizeCap = 1 << 20
	h := hubtest.Start(t, scripted.Echo, "CLAUDE_TRANSCRIPT_ROTATE_BYTES=1MB", "CLAUDE_TRANSCRIPT_ROTATE_AGE_DAYS=1.5")
	for name, c := range map[string]struct {
		bytes   int
		age     time.Duration
		rotated store.Reason
	}{
		"at-size": {sizeCap, time.Hour, ""}, "past-size": {sizeCap + 1, time.Hour, store.ReasonSize},
		"young": {sizeCap / 4, 35 * time.Hour, ""}, "old": {sizeCap / 4, 37 * time.Hour, store.ReasonAge},
	} {
		transcript, facts := hubtest.Sample(t, sample.Spec{Bytes: 50 << 10, Started: time.Now().Add(-c.age), Span: time.Minute})
		// The padding is an undated first line, as titles and bookkeeping are.
		const frame = `{"type":"padding","text":"%s"}` + "\n"
		padding := fmt.Sprintf(frame, strings.Repeat("x", c.bytes-len(transcript)-len(frame)+len("%s")))
		h.Import(name, append([]byte(padding), transcript...))
		require.EqualValues(t, c.bytes, h.Show(name).Session.Bytes)

		h.Reply(name, name)
		holds(t, name, h.RequestFor(name), facts.LastAnswer)
		assert.Equal(t, c.rotated != "", strings.Contains(h.RequestFor(name), "Hand-off from your previous session"), name)
		if c.rotated != "" {
			assert.Equal(t, []store.Reason{c.rotated}, reasonsOf(h.Show(name)), name)
		}
	}
	// That turn took it past the cap, and no further message is needed for it to rotate.
	h.Until("at-size", func(c api.Conversation) bool { return c.Session.Generation == 2 })
}

func TestADamagedTranscriptStillRotates(t *testing.T) {
	t.Parallel()
	h := hubtest.New(t, scripted.Echo)
	h.Spawn() // The race detector would make so much data slow.
	clean, facts := hubtest.Sample(t, sample.Spec{Bytes: 200 << 10, Started: time.Now().Add(-oneDay), Span: time.Hour, Title: "Kept", Tag: "kept"})
	lines := bytes.SplitAfter(clean, []byte("\n"))
	middle := len(lines) / 2
	damaged := bytes.Join([][]byte{
		[]byte("\uFEFF" + `{"type":"session-owner"}` + "\n"),
		bytes.Join(lines[:middle], nil),
		[]byte(`{"type":"user","message":{"role":"user","cont` + "\n" + `{"type":"from-the-future","blob":"` + strings.Repeat("A", 50<<20) + `"}` + "\n"),
		bytes.Join(lines[middle:], nil),
		[]byte(`{"type":"assistant","mess`),
	}, nil)
	h.Import("ops", bytes.ReplaceAll(damaged, []byte("\n"), []byte("\r\n")))

	h.Reply("ops", "still there?")
	holds(t, "the request", h.RequestFor("still there?"), facts.FirstQuestion, facts.LastAnswer)
	shown := h.Show("ops")
	require.Equal(t, []store.Reason{store.ReasonSize}, reasonsOf(shown))
	assert.Equal(t, []string{"Kept", "kept"}, []string{shown.Title, shown.Tag})
	holds(t, "the summary", hubtest.ReadFile(t, shown.Archives[0].Markdown), facts.FirstQuestion, facts.LastAnswer)
}
