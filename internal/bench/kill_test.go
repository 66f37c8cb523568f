package bench

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/scripted"
)

func BenchmarkKillInMidTurn(b *testing.B) {
	const kills = 10
	var hang atomic.Bool
	hub := hubtest.New(b, func(ctx context.Context, _ *scripted.Request) scripted.Reply {
		if hang.Swap(false) {
			<-ctx.Done()
		}
		return scripted.Say(answer)
	})
	hub.Spawn()
	require.Equal(b, answer, hub.Reply("ops", question))
	var took timings
	for range kills {
		hang.Store(true)
		id := hub.Post("ops", question)
		hubtest.Eventually(b, "the model request", func() bool { return !hang.Load() })
		container := containerOf(b, hub, "ops")
		took = append(took, timed(func() {
			dockerOutput(b, "kill", container)
			require.Equal(b, answer, hub.Ending(id).Reply)
		}))
	}
	report(b,
		row{work: "docker kill in mid-turn to answer, median", ours: took.percentile(50)},
		row{work: "docker kill in mid-turn to answer, slowest", ours: took.percentile(100), limit: millis(3 * time.Second)},
	)
}
