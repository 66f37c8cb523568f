package rotate_test

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"hubkeeper/internal/layout"
	"hubkeeper/internal/store"
	"hubkeeper/provider"
	"hubkeeper/rotate"
)

var doorPin = store.Pin{Label: "door", Text: "the code is 4711"}

// another is a second conversation of the same installation, with no session.
func (r *rig) another(name string, pins ...store.Pin) *rig {
	require.NoError(r.t, r.Store.Create(r.t.Context(), name))
	_, err := r.Store.Ask(r.t.Context(), name, store.RequestNames, "")
	require.NoError(r.t, err)
	leases, err := r.Store.ClaimUpkeep(r.t.Context(), store.Claimant{Host: name, Term: time.Hour}, 1)
	require.NoError(r.t, err)
	require.Equal(r.t, name, leases[0].Name)
	require.NoError(r.t, r.Data.Prepare(leases[0].Dir))
	home, err := r.Data.Open(layout.Home(leases[0].Dir))
	require.NoError(r.t, err)
	r.t.Cleanup(func() { require.NoError(r.t, home.Close()) })
	require.NoError(r.t, r.Store.AddPins(r.t.Context(), leases[0].ID, pins))
	return &rig{Rotator: r.Rotator, t: r.t, subject: rotate.Subject{Lease: leases[0], Site: provider.Site{Home: home}}}
}

func (r *rig) pins() []store.Pin {
	pins, err := r.Store.Pins(r.t.Context(), r.subject.Lease.ID)
	require.NoError(r.t, err)
	return pins
}

// prompt takes a turn, and returns what the session would be sent.
func (r *rig) prompt(text string) string {
	ctx, lease := r.t.Context(), r.subject.Lease
	_, err := r.Store.Enqueue(ctx, lease.Name, text, "")
	require.NoError(r.t, err)
	turn, err := r.Store.NextTurn(ctx, lease)
	require.NoError(r.t, err)
	prompt, err := r.WithPins(ctx, lease, turn)
	require.NoError(r.t, err)
	_, err = r.Store.EndTurn(ctx, lease, turn.ID, store.Ending{Reply: "ok"})
	require.NoError(r.t, err)
	return prompt
}

func (r *rig) exported() []byte {
	stream, err := r.Export(r.t.Context(), r.conversation())
	require.NoError(r.t, err)
	defer stream.Close()
	bundle, err := io.ReadAll(stream)
	require.NoError(r.t, err)
	return bundle
}

func (r *rig) takeIn(bundle []byte) error {
	return r.Import(r.t.Context(), r.subject, bytes.NewReader(bundle), int64(len(bundle)))
}

func TestACopyKeepsEveryPinAndTheAgentsTitleOrIsRefused(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	r.moveIn()
	require.NoError(t, r.Store.Rename(ctx, hubName, new(""), nil))
	_, err := r.Store.SetAgentTitle(ctx, r.subject.Lease, "Doors")
	require.NoError(t, err)
	require.NoError(t, r.Store.SetPin(ctx, r.subject.Lease.ID, store.ByAgent(r.subject.Lease), doorPin))
	bundle := r.exported()
	var full []store.Pin
	for i := range store.MaxPins {
		full = append(full, store.Pin{Label: fmt.Sprint(i), Text: "x"})
	}

	for how, copyTo := range map[string]func(*rig) error{
		"fork":   func(to *rig) error { return to.Fork(ctx, to.subject, hubName, 1, "") },
		"import": func(to *rig) error { return to.takeIn(bundle) },
	} {
		for cause, own := range map[string][]store.Pin{"limit": full, "label": {{Label: "door", Text: "another"}}} {
			to := r.another(how+"-"+cause, own...)
			require.ErrorContains(t, copyTo(to), cause)
			require.ElementsMatch(t, own, to.pins())
			require.Empty(t, to.files(layout.Home))
		}

		own := store.Pin{Label: "own", Text: "mine"}
		to := r.another(how, own)
		require.NoError(t, copyTo(to))
		require.Equal(t, []store.Pin{doorPin, own}, to.pins())
		require.Contains(t, to.prompt("what is the code?"), doorPin.Text)

		copied, err := r.Store.Conversation(ctx, how)
		require.NoError(t, err)
		file, err := os.OpenFile(r.transcriptOf(copied), os.O_APPEND|os.O_WRONLY, 0)
		require.NoError(t, err)
		_, err = fmt.Fprintf(file, `{"type":"ai-title","aiTitle":"Generated","sessionId":%q}`+"\n", copied.Session.ID)
		require.NoError(t, err)
		require.NoError(t, file.Close())
		absorbed, err := to.AbsorbNames(ctx, to.subject)
		require.NoError(t, err)
		require.Greater(t, absorbed.Names.Cursor, copied.Names.Cursor)
		require.Equal(t, "Doors", strings.TrimSuffix(absorbed.Names.ShownTitle(), " (fork)"), how)
	}
}

func (r *rig) transcriptOf(c store.Conversation) string {
	return filepath.Join(r.Data.Path(layout.Home(c.Dir)), ".claude/projects/-workspace", c.Session.ID+".jsonl")
}

func TestAnExportFromBeforePinsIsImported(t *testing.T) {
	r := newRig(t)
	r.moveIn()
	bundle := r.exported()
	require.False(t, bytes.Contains(bundle, []byte(`"pins"`)) || bytes.Contains(bundle, []byte(`"agent_titled"`)))
	to := r.another("copy")
	require.NoError(t, to.takeIn(bundle))
	require.Equal(t, "hello", to.prompt("hello"))
}

func TestARescueWithNoTranscriptOpensWithThePresentPinsAlone(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	r.moveIn()
	id := r.subject.Lease.ID
	require.NoError(t, r.Store.SetPin(ctx, id, store.ByOperator, store.Pin{Label: "door", Text: "the code is 1234"}))
	require.NoError(t, r.rotate())
	require.NoError(t, r.Store.SetPin(ctx, id, store.ByOperator, doorPin))
	require.NoError(t, os.Remove(r.transcriptOf(r.conversation())))

	require.NoError(t, r.Rotate(ctx, r.subject, rotate.Occasion{Reason: store.ReasonMissing}))
	handOff, _, err := r.Store.LastHandOff(ctx, id)
	require.NoError(t, err)
	require.True(t, strings.HasPrefix(handOff, rotate.PinnedNotes([]store.Pin{doorPin})+"# Hand-off"), handOff)
	require.Contains(t, handOff, "transcript was lost")
	require.NotContains(t, handOff, "the code is 1234")
	require.Equal(t, "hello", r.prompt("hello"))
}

func TestARestoredSessionIsToldThePinsOnce(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	r.moveIn()
	require.NoError(t, r.Store.SetPin(ctx, r.subject.Lease.ID, store.ByOperator, doorPin))
	require.NoError(t, r.rotate())
	require.NoError(t, r.Restore(ctx, r.subject, 1))
	require.Contains(t, r.prompt("hello"), doorPin.Text)
	require.Equal(t, "hello", r.prompt("hello"))
}
