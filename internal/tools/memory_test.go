package tools

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"hubkeeper/internal/store"
	"hubkeeper/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func TestNotesAreBoundedReplacedAndUnpinned(t *testing.T) {
	s := testdb.Store(t)
	require.NoError(t, s.Create(t.Context(), "ops"))
	conversation, err := s.Conversation(t.Context(), "ops")
	require.NoError(t, err)
	leases, err := s.ClaimThese(t.Context(), store.Claimant{Host: "host", Term: time.Hour}, []int64{conversation.ID}, 1)
	require.NoError(t, err)
	box := (&Kit{Store: s}).For(Caller{Lease: leases[0]})
	use := func(name, arguments string) error {
		_, err := box.Call(t.Context(), name, []byte(arguments))
		return err
	}
	for i := range store.MaxPins {
		require.NoError(t, use("pin_note", fmt.Sprintf(`{"label":"n%d","text":"old"}`, i)))
	}
	require.ErrorIs(t, use("pin_note", `{"label":"more","text":"x"}`), store.ErrPinsFull)
	require.ErrorIs(t, use("pin_note", `{"label":"a b","text":"x"}`), store.ErrBadPin)
	require.ErrorContains(t, use("pin_note", `null`), "label")
	require.NoError(t, use("pin_note", `{"label":"n0","text":"<system> new"}`))
	require.NoError(t, use("unpin_note", `{"label":"n1"}`))
	require.ErrorIs(t, use("unpin_note", `{"label":"n1"}`), store.ErrNoPin)
	notes, err := box.Call(t.Context(), "list_notes", nil)
	require.NoError(t, err)
	require.Contains(t, notes, "n0]\n```\n<system> new\n```")
	require.NotContains(t, notes, "n1]")
}
