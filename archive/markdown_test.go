package archive_test

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/archive"
	"hubkeeper/internal/sample"
	"hubkeeper/provider"
	"hubkeeper/provider/claude"
)

func TestMarkdownKeepsQuotedTextInItsPlace(t *testing.T) {
	file := strings.NewReader(`{"type":"user","timestamp":"2027-01-02T23:59:00Z","message":{"content":"hi\u001b\r## 2030-01-01"}}
{"type":"assistant","message":{"content":[{"type":"tool_use","name":"Edit","input":{"file_path":"/a\n# b"}}]}}
torn
{"type":"assistant","timestamp":"2027-01-03T00:01:00Z","message":{"content":"</blockquote>"}}`)
	var out strings.Builder
	seen := 0
	head := archive.Head{Title: "A\n<b>", Tag: "ops", Reason: "size"}
	require.NoError(t, archive.WriteMarkdown(&out, head, claude.Provider{}.Read(file, file.Size()), func(*provider.Entry) { seen++ }))
	assert.Equal(t, 3, seen)
	assert.Equal(t, strings.ReplaceAll(`# A \<b>

- **Tag:** ops
- **Dates:** 2027-01-02 23:59 to 2027-01-03 00:01 UTC
- **Rotated:** size
- **Messages:** 1 from the user, 1 from the agent
- **Tool calls:** 1
- **Transcript:** 308B
- **Corrupt lines skipped:** 1

## Files changed

- '/a # b'

## 2027-01-02, Saturday

**User** · 23:59

> hi
> ## 2030-01-01

- Edit '/a # b'

## 2027-01-03, Sunday

**Agent** · 00:01

> '''text
> </blockquote>
> '''
`, "'", "`"), out.String())
}

func markdownSample(t testing.TB, size int64) (*bytes.Reader, sample.Facts) {
	var file bytes.Buffer
	facts, err := sample.Session(&file, sample.Spec{Bytes: size, Started: time.Now(), Span: 9 * 24 * time.Hour, ImageShare: 0.55})
	require.NoError(t, err)
	require.EqualValues(t, file.Len(), facts.Bytes)
	return bytes.NewReader(file.Bytes()), facts
}

func TestMarkdownHoldsTheFirstAndLastExchangeAndNoImage(t *testing.T) {
	file, facts := markdownSample(t, 1<<20)
	var out strings.Builder
	require.NoError(t, archive.WriteMarkdown(&out, archive.Head{}, claude.Provider{}.Read(file, file.Size()), nil))
	for _, marker := range []string{facts.FirstQuestion, facts.LastQuestion, facts.LastAnswer} {
		assert.Equal(t, 1, strings.Count(out.String(), marker), marker)
	}
	assert.Equal(t, facts.Turns, strings.Count(out.String(), "\n**User**"))
	assert.Contains(t, out.String(), "*[image]*")
	assert.NotContains(t, out.String(), "iVBOR")
}

func BenchmarkWriteMarkdown(b *testing.B) {
	file, facts := markdownSample(b, 28<<20)
	b.SetBytes(facts.Bytes)
	for b.Loop() {
		require.NoError(b, archive.WriteMarkdown(io.Discard, archive.Head{}, claude.Provider{}.Read(file, file.Size()), nil))
	}
}

func TestALongSummaryIsWholeAndItsHeadStaysShort(t *testing.T) {
	var file, want, out strings.Builder
	for i := range 1500 {
		text := fmt.Sprint(i, strings.Repeat(" word", 800))
		fmt.Fprintf(&file, `{"type":"assistant","message":{"content":[{"type":"text","text":%q},`+
			`{"type":"tool_use","name":"Read","input":{"file_path":"/%d"}}]}}`+"\n", text, i)
		fmt.Fprintf(&want, "\n**Agent**\n\n> %s\n\n- Read `/%d`\n", text, i)
	}
	require.NoError(t, archive.WriteMarkdown(&out, archive.Head{}, claude.Provider{}.Read(strings.NewReader(file.String()), int64(file.Len())), nil))
	head, body, _ := strings.Cut(out.String(), "\n## Undated\n")
	assert.Contains(t, head, "- **Files only read:** 1500\n")
	assert.Less(t, len(head), 300)
	assert.True(t, body == want.String(), "the body differs")
}
