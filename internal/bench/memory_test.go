package bench

import (
	"fmt"
	"os"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/scripted"
)

func BenchmarkMemory(b *testing.B) {
	const conversations, turns = 8, 5
	hub := hubtest.New(b, scripted.Echo, fmt.Sprint("HUBKEEPER_MAX_CONTAINERS=", conversations))
	supervisor := hub.Spawn()
	empty := resident(b, supervisor.Pid)
	var largestShim int64
	for i := range conversations {
		name := fmt.Sprint("hub", i)
		for range turns {
			require.Equal(b, answer, hub.Reply(name, question))
		}
		shim, err := strconv.Atoi(dockerOutput(b, "inspect", "--format={{.State.Pid}}", containerOf(b, hub, name)))
		require.NoError(b, err)
		largestShim = max(largestShim, resident(b, shim))
	}
	growth := (resident(b, supervisor.Pid) - empty) / conversations
	report(b,
		row{work: "Resident, helpers per conversation (the shim)", ours: megabytes(largestShim), limit: megabytes(20e6)},
		row{work: "Resident, supervisor's growth per conversation", ours: megabytes(growth)},
		row{work: "Resident, supervisor with no conversation", ours: megabytes(empty)},
	)
}

// resident counts shared pages in full, as ps does.
func resident(b *testing.B, pid int) int64 {
	statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	require.NoError(b, err)
	var mapped, pages int64
	_, err = fmt.Sscan(string(statm), &mapped, &pages)
	require.NoError(b, err)
	return pages * int64(os.Getpagesize())
}

func containerOf(b *testing.B, hub *hubtest.Hub, name string) string {
	id := dockerOutput(b, "ps", "--quiet", "--filter=label=hubkeeper.run="+hub.Show(name).Runs[0].ID)
	require.NotEmpty(b, id, "%s has no live container", name)
	return id
}
