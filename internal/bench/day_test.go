package bench

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/api"
	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/shim/proc"
	"hubkeeper/internal/shim/shellwire"
	"hubkeeper/internal/store"
)

// holdings are what a supervisor in this process has while every conversation sleeps.
type holdings struct {
	heap                                int64
	goroutines, descriptors, containers int
}

// BenchmarkDay packs a busy day into minutes, with the pauses left out. It fails if the supervisor
// holds more at the end than after the first hours.
func BenchmarkDay(b *testing.B) {
	const hours, warmUp = 24, 3
	hub := hubtest.Start(b, scripted.Echo, "HUBKEEPER_IDLE_CEILING=2s", "HUBKEEPER_MAX_CONTAINERS=4")
	agents := filepath.Join(b.TempDir(), "agents.yaml")
	require.NoError(b, os.WriteFile(agents, fmt.Appendf(nil, "agents:\n  light: {mounts: [{source: %q, target: /usr/local/sbin}]}\n", hubtest.BuildStandIn(b)), 0o600))
	hub.OK("agents", "apply", agents)
	hub.OK("send", "--agent", "light", "busy", question)
	hub.OK("schedule", "add", "report", "busy", "0 0 29 2 *", question)
	var names []string
	var early holdings
	for hour := range warmUp + hours {
		if hour == warmUp {
			early = holdingsAtRest(b, hub, names)
		}
		names = append(names, fmt.Sprint("hub", hour))
		passAnHour(b, hub, names[hour])
	}
	late := holdingsAtRest(b, hub, names)
	// Connection pools fill as they are used, up to their bounds.
	const heapSlack, poolSlack = 2 << 20, 8
	assert.LessOrEqual(b, late.heap, early.heap+heapSlack, "heap")
	assert.LessOrEqual(b, late.goroutines, early.goroutines+poolSlack, "goroutines")
	assert.LessOrEqual(b, late.descriptors, early.descriptors+poolSlack, "descriptors")
	assert.Zero(b, late.containers, "containers")
	count := func(n int) figure { return figure{float64(n), "open"} }
	report(b,
		row{work: "After a day's load, live heap", ours: megabytes(late.heap), baseline: megabytes(early.heap)},
		row{work: "After a day's load, goroutines", ours: count(late.goroutines), baseline: count(early.goroutines)},
		row{work: "After a day's load, descriptors", ours: count(late.descriptors), baseline: count(early.descriptors)},
		row{work: "After a day's load, containers", ours: count(late.containers), baseline: count(early.containers)},
	)
}

// passAnHour has 100 watched turns, a schedule's run, a shell, a crash, a rotation, a search and a status,
// a new conversation that falls asleep, and a turn of the real CLI through the gateway.
func passAnHour(b *testing.B, hub *hubtest.Hub, newcomer string) {
	ctx, cancel := context.WithTimeout(b.Context(), hubtest.Patience)
	defer cancel()
	viaGateway := hub.Post("real", question)
	hub.OK("send", "--agent", "light", newcomer, question)
	stream, err := hub.API.OpenStream(ctx, "busy", "")
	require.NoError(b, err)
	defer stream.Close()
	go func() { _, _ = io.Copy(io.Discard, stream) }()
	for range 100 {
		hub.Reply("busy", note)
	}
	hub.OK("schedule", "run", "report")
	shell, err := hub.API.Shell(ctx, "busy")
	require.NoError(b, err)
	_, _ = shellwire.New(shell, shell).Attach(shellwire.Start{Argv: []string{"pkill", "-9", "claude"}}, strings.NewReader(""), io.Discard, io.Discard, nil) // Its own run ends.
	require.NoError(b, shell.Close())
	require.Equal(b, answer, hub.Reply("busy", question))
	for _, command := range []string{"rotate busy", "search billing", "status"} {
		require.NotEmpty(b, hub.Run("", strings.Fields(command)...).Stdout, command)
	}
	require.Equal(b, answer, hub.Ending(viaGateway).Reply)
}

func holdingsAtRest(b *testing.B, hub *hubtest.Hub, names []string) holdings {
	containers := 0
	for _, name := range slices.Concat(names, []string{"busy", "real"}) {
		hub.Until(name, func(c api.Conversation) bool { return c.State == store.Asleep && c.Host == "" })
		containers += len(strings.Fields(dockerOutput(b, "ps", "--all", "--quiet", "--filter=volume="+hub.Show(name).Workspace)))
	}
	index(b, hub)
	hub.API.Close()
	hub.Model.Forget()
	time.Sleep(time.Second) // The other ends of closed connections notice.
	runtime.GC()
	runtime.GC() // The second empties the pools.
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	descriptors, err := proc.Descriptors()
	require.NoError(b, err)
	return holdings{int64(memory.HeapAlloc), runtime.NumGoroutine(), len(descriptors), containers}
}
