package rotate

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"hubkeeper/archive"
	"hubkeeper/internal/sample"
	"hubkeeper/provider"
	"hubkeeper/provider/claude"
)

var handOffTestFacts = handOffFacts{Generation: 1, Reason: "it grew too large", ArchiveDir: "/workspace/conversations", Markdown: "1.md"}

func handOffOf(pending string, facts handOffFacts, entries ...provider.Entry) string {
	h := newHandOff(pending)
	for _, entry := range entries {
		h.add(&entry)
	}
	return h.render(facts)
}

func TestHandOffIsBoundedAndSurvivesARoundTrip(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"a", "😀", "\n", "\r", "\x00", "\xff", "> ", "<", "system-reminder>", "\n\n" + openingHeading + "\n", "\n\n" + userHeading + "\n"})
	text := rapid.Custom(func(t *rapid.T) string {
		unit := strings.Join(rapid.SliceOfN(pieces, 0, 6).Draw(t, "pieces"), "")
		return "x" + strings.Repeat(unit, rapid.SampledFrom([]int{1, 40, 3000}).Draw(t, "repeats")) + "x"
	})
	entry := rapid.Custom(func(t *rapid.T) provider.Entry {
		s := text.Draw(t, "text")
		kind := provider.EntryKind(rapid.IntRange(0, int(provider.Compaction)).Draw(t, "kind"))
		return provider.Entry{Kind: kind, Text: s, Tool: provider.Tool{File: s, Todos: []provider.Todo{{Text: s}}}}
	})
	rapid.Check(t, func(t *rapid.T) {
		facts := handOffTestFacts
		facts.Reason, facts.EndedTasks = text.Draw(t, "reason"), rapid.SliceOfN(text, 0, 12).Draw(t, "tasks")
		first := handOffOf("", facts, rapid.SliceOfN(entry, 0, 20).Draw(t, "entries")...)
		require.LessOrEqual(t, len(first), HandOffBudget)
		require.True(t, utf8.ValidString(first))
		require.NotContains(t, first, "<system-reminder")
		require.LessOrEqual(t, strings.Count(first, "\n"+openingHeading), 1)
		require.Equal(t, first, handOffOf("", facts, provider.Entry{Kind: provider.HandOff, Text: first}))
	})
}

func TestHandOffCarriesTheWorkThroughFiftyGenerations(t *testing.T) {
	text := handOffOf("", handOffTestFacts,
		provider.Entry{Text: "Run the releases."},
		provider.Entry{Kind: provider.Compaction, Text: "We shipped 1.0."},
		provider.Entry{Kind: provider.ToolCall, Tool: provider.Tool{File: "/plan.md", Writes: true, Todos: []provider.Todo{{Text: "ship 1.1"}, {Text: "finished", Done: true}}}},
	)
	for generation := range 50 {
		request := fmt.Sprint("request ", generation)
		entries := []provider.Entry{{Kind: provider.HandOff, Text: text}, {Text: request}}
		for range 20 {
			entries = append(entries, provider.Entry{Kind: provider.AgentMessage, Text: "START" + strings.Repeat("語", 9000) + "END"})
		}
		text = handOffOf("", handOffTestFacts, entries...)
		require.LessOrEqual(t, len(text), HandOffBudget)
		for _, kept := range []string{"> Run the releases.", "> We shipped 1.0.", "- ship 1.1", "- changed: /plan.md", request, "> START", "END\n", "/workspace/conversations/1.md"} {
			require.Contains(t, text, kept)
		}
	}
	assert.NotContains(t, text, "finished")
}

func TestHandOffLeavesOutThePendingPromptButNotItsWork(t *testing.T) {
	facts := handOffTestFacts
	facts.Opening = "Deploy it"
	pending := provider.Entry{ID: "p", Text: "Deploy it"}
	text := handOffOf("p", facts, pending, provider.Entry{Text: "Continue."},
		provider.Entry{Kind: provider.ToolCall, Tool: provider.Tool{Name: "Bash", Subject: "./migrate"}})
	for _, text := range []string{text, handOffOf("p", facts, provider.Entry{Kind: provider.HandOff, Text: text}, pending)} {
		assert.Contains(t, text, "- Bash ./migrate")
		assert.NotContains(t, text, "Deploy it")
		assert.NotContains(t, text, "Continue.")
	}
	assert.Contains(t, handOffOf("", facts), "> Deploy it", "with no entries, the stored message opens")
}

// BenchmarkHandOffWithNamesAndMarkdown is all the reading that a rotation does.
func BenchmarkHandOffWithNamesAndMarkdown(b *testing.B) {
	var file bytes.Buffer
	facts, err := sample.Session(&file, sample.Spec{Bytes: 28 << 20, Started: time.Now(), ImageShare: 0.55, Title: "T"})
	require.NoError(b, err)
	for b.Loop() {
		transcript, h := claude.Provider{}.Read(bytes.NewReader(file.Bytes()), facts.Bytes), newHandOff("")
		_, _, err := transcript.Names(0)
		require.NoError(b, err)
		require.NoError(b, archive.WriteMarkdown(io.Discard, archive.Head{}, transcript, h.add))
		require.Contains(b, h.render(handOffTestFacts), facts.LastAnswer)
	}
}

func TestTheOpeningRequestIsNotACommandThatTheAgentNeverSaw(t *testing.T) {
	user := func(text string) provider.Entry { return provider.Entry{Kind: provider.UserMessage, Text: text} }
	agent := provider.Entry{Kind: provider.AgentMessage, Text: "ok"}
	assert.Contains(t, handOffOf("", handOffTestFacts, user("/model"), user("! ls"), user("ship it"), user("now"), agent), openingHeading+"\n> ship it\n")
	assert.Contains(t, handOffOf("", handOffTestFacts, user("/review"), agent, user("ship it")), openingHeading+"\n> /review\n")
}
