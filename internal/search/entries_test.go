package search

import (
	"testing"

	"github.com/stretchr/testify/require"

	"hubkeeper/internal/store"
)

// Stored indexes hold these names, so a change would have every entry written again.
func TestRepeatsOfAnEntryAreNamedInSequence(t *testing.T) {
	w := entryWriter{repeats: map[int64]int64{}}
	first := w.identify(store.SpeakerUser, "ok")
	for repeat := range int64(1000) {
		require.NotEqual(t, first, w.identify(store.SpeakerAgent, "ok"))
		require.Equal(t, first+repeat+1, w.identify(store.SpeakerUser, "ok"))
	}
}
