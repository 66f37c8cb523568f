package hubtest

import (
	"testing"

	"hubkeeper/internal/client"
	"hubkeeper/internal/scripted"
)

// At is a hub that serves elsewhere, such as on a cluster. It has no Env, so only what goes through its API works.
func At(t testing.TB, address string, model *scripted.Model) *Hub {
	h := &Hub{t: t, API: client.At(address, Token), Model: model}
	t.Cleanup(h.API.Close)
	return h
}
