package search

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"hubkeeper/internal/layout"
	"hubkeeper/internal/store"
	"hubkeeper/provider"
)

// The bounds of the wait after a failed reading.
const (
	firstRetry = 5 * time.Second
	lastRetry  = 10 * time.Minute
)

// updateAll reports whether it dealt with any generation. One that fails is put off, and holds up no other.
func (x *Index) updateAll(ctx context.Context, stale []store.StaleGeneration) (advanced bool, err error) {
	for _, g := range stale {
		if g.Failing {
			continue
		}
		err := x.store.WithIndexing(ctx, g.GenerationKey, func(indexing *store.Indexing) error {
			err := x.update(ctx, g.Conversation, indexing)
			if layout.IsUnavailable(err) {
				return nil // It stays due, for a host that has the storage.
			}
			advanced = true
			if err == nil || ctx.Err() != nil {
				return err
			}
			x.log.Warn().Err(err).Str("conversation", g.Conversation).Int("generation", g.Generation).Msg("not indexed for search; will try again")
			return indexing.Postpone(ctx, firstRetry, lastRetry)
		})
		if err != nil {
			return advanced, err
		}
	}
	return advanced, nil
}

func (x *Index) update(ctx context.Context, name string, indexing *store.Indexing) error {
	conversation, err := x.store.Conversation(ctx, name)
	if err != nil {
		return err
	}
	transcript, err := x.transcripts.Open(ctx, conversation, indexing.Generation)
	if errors.Is(err, provider.ErrNoTranscript) {
		return indexing.Finish(ctx, indexing.Read)
	} else if err != nil {
		return err
	}
	defer transcript.Close()
	source := store.IndexedFile{SessionID: indexing.SessionID, Bytes: transcript.Size()}
	if source != indexing.Read {
		if err := follow(ctx, indexing, transcript, conversation.CreatedAt); err != nil {
			return err
		}
	}
	return indexing.Finish(ctx, source)
}

// follow makes the generation's passages those of the transcript's live branch. It is safe to interrupt and repeat.
func follow(ctx context.Context, indexing *store.Indexing, transcript provider.Transcript, undated time.Time) error {
	known, err := indexing.Entries(ctx)
	if err != nil {
		return err
	}
	w := entryWriter{indexing: indexing, unmet: known, repeats: map[int64]int64{}, at: undated}
	if _, err := transcript.Entries(func(e *provider.Entry) error { return w.write(ctx, e) }); err != nil {
		return err
	}
	if len(w.unmet) > 0 {
		// Only a transcript that grew can have changed its branch. Any other has lost what it lacks.
		read := indexing.Read
		if read.SessionID != indexing.SessionID || transcript.Size() < read.Bytes {
			err = indexing.Orphan(ctx)
		} else {
			err = indexing.Remove(ctx, slices.Collect(maps.Keys(w.unmet)))
		}
		if err != nil {
			return err
		}
	}
	return w.flush(ctx)
}
