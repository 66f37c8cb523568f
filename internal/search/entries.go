package search

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"time"

	"hubkeeper/internal/plaintext"
	"hubkeeper/internal/store"
	"hubkeeper/provider"
)

// batchBytes bounds what is held between writes, and what an interruption wastes.
const batchBytes = 512 << 10

// entryWriter adds the entries of one reading that the index lacks.
type entryWriter struct {
	indexing *store.Indexing
	// unmet are the index's entries that this reading has not come to, and whether each is stored whole.
	unmet map[int64]bool
	// repeats counts the entries so far that have each hash.
	repeats map[int64]int64
	// at is the latest entry's time, which an undated one shares.
	at    time.Time
	batch []store.Passage
	bytes int
}

// Spoken says who said what in an entry. It has no text for a hand-off, which only repeats, or for a tool's result.
func Spoken(e *provider.Entry) (store.Speaker, string) {
	switch e.Kind {
	case provider.UserMessage:
		return store.SpeakerUser, e.Text
	case provider.AgentMessage:
		return store.SpeakerAgent, e.Text
	case provider.Compaction:
		return store.SpeakerSummary, e.Text
	case provider.ToolCall:
		return store.SpeakerTool, e.Tool.Name + " " + e.Tool.Subject
	default:
		return "", ""
	}
}

func (w *entryWriter) write(ctx context.Context, e *provider.Entry) error {
	speaker, text := Spoken(e)
	if text == "" {
		return nil
	}
	if !e.Time.IsZero() {
		w.at = e.Time
	}
	entry := w.identify(speaker, text)
	whole := w.unmet[entry]
	delete(w.unmet, entry)
	if whole {
		return ctx.Err()
	}
	// Part 0 goes last, so that an entry that has it has every part.
	var first store.Passage
	part := 0
	for text, lexemes := range passages(plaintext.Line(text)) {
		p := store.Passage{Entry: entry, Part: part, At: w.at, Speaker: speaker, Text: text, Lexemes: lexemes}
		if part++; p.Part == 0 {
			first = p
		} else if err := w.add(ctx, p); err != nil {
			return err
		}
	}
	if part == 0 {
		return nil
	}
	return w.add(ctx, first)
}

// identify names an entry by its content, since its place moves with the branch. A repeat takes the next name.
func (w *entryWriter) identify(speaker store.Speaker, text string) int64 {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d %s", speaker, w.at.UnixMicro(), text))
	hash := int64(binary.BigEndian.Uint64(sum[:]))
	w.repeats[hash]++
	return hash + w.repeats[hash] - 1
}

func (w *entryWriter) add(ctx context.Context, p store.Passage) error {
	w.batch, w.bytes = append(w.batch, p), w.bytes+len(p.Text)+len(p.Lexemes)
	if w.bytes < batchBytes {
		return nil
	}
	return w.flush(ctx)
}

func (w *entryWriter) flush(ctx context.Context) error {
	batch := w.batch
	if len(batch) == 0 {
		return nil
	}
	w.batch, w.bytes = nil, 0
	return w.indexing.Add(ctx, batch)
}
