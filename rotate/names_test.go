package rotate

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"hubkeeper/internal/store"
	"hubkeeper/provider"
)

// namesWorld plays every writer of one name. want is the simple model: the last choice of a person stands,
// except that an operator's stands until it is written.
type namesWorld struct {
	field provider.NameField
	names store.Names
	// unscanned are the records past the cursor, and inFile is the newest value of the file.
	unscanned []provider.NameRecord
	inFile    string
	// cliMayHold is nil while no CLI runs.
	cliMayHold []string

	want, wantGenerated string
	operatorWaits       bool
}

func (w *namesWorld) name() *store.Name {
	if w.field == provider.Tag {
		return &w.names.Tag
	}
	return &w.names.Title
}

func (w *namesWorld) write(value string) {
	w.unscanned, w.inFile = append(w.unscanned, provider.NameRecord{Field: w.field, Value: value}), value
}

func (w *namesWorld) scan(t *rapid.T, writers Writers) {
	w.names, w.unscanned = absorb(w.names, w.unscanned, writers), nil
	require.Equal(t, store.Name{Value: w.want, Unwritten: w.operatorWaits, InFile: w.inFile}, *w.name())
	require.Equal(t, w.wantGenerated, w.names.Generated)
}

func TestNamesFollowTheLastPersonWhoChoseThem(t *testing.T) {
	values := rapid.SampledFrom([]string{"", "a", "b", "c", "d", "e"})
	rapid.Check(t, func(t *rapid.T) {
		w := &namesWorld{field: rapid.SampledFrom([]provider.NameField{provider.Title, provider.Tag}).Draw(t, "field")}
		t.Repeat(map[string]func(*rapid.T){
			"an operator renames": func(t *rapid.T) {
				w.want, w.operatorWaits = values.Draw(t, "value"), true
				w.name().Value, w.name().Unwritten = w.want, true
			},
			"an outsider renames": func(t *rapid.T) {
				value := values.Draw(t, "value")
				// Nothing tells a return to a name that the CLI may hold from the CLI's own repeat.
				isRepeat := value != "" && slices.Contains(w.cliMayHold, value)
				if !isRepeat && !w.operatorWaits {
					w.want = value
				}
				if w.write(value); w.cliMayHold != nil {
					w.cliMayHold = append(w.cliMayHold, value)
				}
			},
			"a model makes up a title": func(t *rapid.T) {
				w.wantGenerated = values.Draw(t, "value")
				w.unscanned = append(w.unscanned, provider.NameRecord{Field: provider.GeneratedTitle, Value: w.wantGenerated})
			},
			"the CLI starts, or repeats a name": func(t *rapid.T) {
				if w.cliMayHold == nil {
					w.scan(t, Outsiders)
					w.cliMayHold = []string{w.inFile}
				} else if value := rapid.SampledFrom(w.cliMayHold).Draw(t, "held"); value != "" {
					w.write(value)
				}
			},
			"the CLI stops, and the names are written": func(t *rapid.T) {
				writers := Outsiders
				if w.cliMayHold != nil {
					writers = OutsidersAndCLI
				}
				w.scan(t, writers)
				w.cliMayHold, w.inFile, w.operatorWaits = nil, w.want, false
				*w.name() = store.Name{Value: w.want, InFile: w.want}
			},
		})
	})
}
