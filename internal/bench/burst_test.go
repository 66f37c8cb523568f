package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/scripted"
	"hubkeeper/provider"
)

// BenchmarkBurst wakes 50 conversations that each have a session, eight containers at a time. On both sides
// a container must be gone before the next takes its place, and the clock stops at the last reply.
func BenchmarkBurst(b *testing.B) {
	const conversations, atOnce = 50, 8
	hub := hubtest.New(b, scripted.Echo, fmt.Sprint("HUBKEEPER_MAX_CONTAINERS=", atOnce))
	hub.Spawn()
	var names []string
	var floors []contender
	for i := range conversations {
		names, floors = append(names, fmt.Sprint("hub", i)), append(floors, newFloor(b, provider.Claude, hub.Model))
	}
	ours := func() time.Duration {
		took := timed(func() {
			var ids []string
			for _, name := range names {
				ids = append(ids, hub.Post(name, question))
			}
			for _, id := range ids {
				require.Equal(b, answer, hub.Ending(id).Reply)
			}
		})
		for _, name := range names {
			_, err := hub.API.Stop(b.Context(), name)
			require.NoError(b, err)
		}
		return took
	}
	bare := func() time.Duration {
		var containers errgroup.Group
		containers.SetLimit(atOnce)
		began, replied := time.Now(), make(timings, conversations)
		for i, floor := range floors {
			containers.Go(func() error {
				assert.Equal(b, answer, floor.reply())
				replied[i] = time.Since(began)
				floor.stop()
				return nil
			})
		}
		require.NoError(b, containers.Wait())
		return slices.Max(replied)
	}
	interleave(1, ours, bare) // These make the sessions.
	took := interleave(1, ours, bare)
	report(b, row{work: "Burst of 50 sleeping conversations, to the last reply", ours: millis(took[0][0]), baseline: millis(took[1][0]), maxRatio: 1.1})
}
