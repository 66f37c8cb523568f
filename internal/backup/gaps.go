package backup

import (
	"maps"
	"path"
	"slices"

	"hubkeeper/internal/layout"
	"hubkeeper/internal/store"
	"hubkeeper/rotate"
)

// gap is a piece of a generation that the snapshot names and the data directory lacks.
type gap struct {
	generation int
	what       string
}

// gapsIn is given the links that have been made in the generation's conversation.
func gapsIn(g store.Generation, session sessionFiles, links map[string]string) (gaps []gap) {
	live, onlyInHome := g.State == "", g.State == store.Switched && g.Bytes > 0
	if live && session.lost || onlyInHome && session.gone {
		gaps = append(gaps, gap{g.Generation, "the transcript"})
	}
	for _, name := range slices.Sorted(maps.Keys(rotate.RecordedFiles(g.Rotation))) {
		if links[path.Join(layout.Archive(""), name)] == "" {
			gaps = append(gaps, gap{g.Generation, name})
		}
	}
	return gaps
}

// matters is false for a live session in which nothing has been said, which need have no file.
func (g gap) matters(live store.Session) bool {
	return g.generation != live.Generation || rotate.Snapshot{Session: live}.HasHistory()
}
