package store_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/runstate"
	"hubkeeper/internal/store"
	"hubkeeper/internal/testdb"
)

func TestNewsOfATaskIsAnsweredWhereItsTurnWas(t *testing.T) {
	s := testdb.Store(t)
	const chat = store.Destination("telegram:7")
	_, err := s.Send(t.Context(), store.Mail{Conversation: "ops", Text: "build", Source: store.FromChat, Destination: chat})
	require.NoError(t, err)
	lease := claimOne(t, s, "a")
	turn := nextTurn(t, s, lease)
	require.NoError(t, s.BeginRun(t.Context(), lease, "run", "a"))
	require.NoError(t, s.SetOwedTasks(t.Context(), lease, "run", []store.Task{{Description: "make\x00", Turn: turn.ID}}))
	endTurn(t, s, lease, turn, "started")

	owed, err := s.OwedTasks(t.Context(), "run")
	require.NoError(t, err)
	assert.Equal(t, []store.OwedTasks{{Turn: turn.ID, Descriptions: []string{"make\uFFFD"}, Source: store.FromChat}}, owed)
	require.NoError(t, s.EndRun(t.Context(), lease, "run", runstate.Stop{}, store.TaskNews{Turn: turn.ID, Text: "cut off", Prompt: "check"}))
	require.NoError(t, s.Release(t.Context(), lease))

	lease = claimOne(t, s, "b")
	turn = nextTurn(t, s, lease)
	assert.Equal(t, []any{"check", store.FromTask}, []any{turn.Text, turn.Source})
	over, err := s.FreshRunIsOver(t.Context(), lease)
	require.NoError(t, err)
	assert.False(t, over, "the report needs the session that started the task")
	endTurn(t, s, lease, turn, "built")
	posts, err := s.Posts(t.Context(), lease.ID, 1<<62, 1)
	require.NoError(t, err)
	assert.Equal(t, []any{"built", chat}, []any{posts[0].Text, posts[0].Destination})
}
