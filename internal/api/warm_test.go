package api

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func init() {
	addOperations(map[string]operation{
		"PUT" + one + "/warm":    {"keepWarm", "Keep the container running, in a slot that nothing else wants", "", nil, Conversation{}},
		"DELETE" + one + "/warm": {"stopKeepingWarm", "Let the container go at the idle ceiling again", "", nil, Conversation{}},
		"POST" + one + "/wake":   {"wakeAhead", "Say that a message is coming, so that the container starts if a slot is free", "", nil, Conversation{}},
	}, nil)
}

func TestKeepingWarmNeedsAConversationAndTheFullToken(t *testing.T) {
	r := newRig(t)
	r.ReadToken = "look"
	for _, route := range []string{"PUT " + ops + "/warm", "DELETE " + ops + "/warm", "POST " + ops + "/wake"} {
		expect[Problem](r, 404, route, "")
		expect[Problem](r, 403, route, "", "Authorization", "Bearer look")
	}
	require.NoError(t, r.Store.Create(t.Context(), "ops"))
	assert.False(t, expect[Conversation](r, 200, "POST "+ops+"/wake", "").KeepWarm)
	assert.True(t, expect[Conversation](r, 200, "PUT "+ops+"/warm", "").KeepWarm)
	assert.False(t, expect[Conversation](r, 200, "DELETE "+ops+"/warm", "").KeepWarm)
}
