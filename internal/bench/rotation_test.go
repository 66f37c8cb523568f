package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/scripted"
)

// BenchmarkRotation compares a wake that rotates with the next wake of the same conversation, which resumes
// the successor that it made.
func BenchmarkRotation(b *testing.B) {
	const rounds = 9
	hub := hubtest.New(b, scripted.Echo)
	hub.Spawn()
	wake := func(name string) time.Duration {
		// The work that follows a rotation or a stop must not be charged to the next wake.
		time.Sleep(time.Second)
		defer hub.Sleep(name)
		return timed(func() { require.Equal(b, answer, hub.Reply(name, question)) })
	}
	var rotating, plain, added timings
	for round := range rounds {
		name := fmt.Sprint("hub", round)
		transcript, _ := hubtest.Sample(b, hubSession(uint64(round), 28<<20))
		hub.Import(name, transcript)
		rotating, plain = append(rotating, wake(name)), append(plain, wake(name))
		added = append(added, rotating[round]-plain[round])
		require.EqualValues(b, 2, hub.Show(name).Session.Generation)
	}
	report(b,
		row{work: "Wake that rotates 28 MB, against a plain one", ours: rotating.percentile(50), baseline: plain.percentile(50)},
		row{work: "Added to a wake by rotating 28 MB, median", ours: added.percentile(50), limit: millis(100 * time.Millisecond)},
	)
}
