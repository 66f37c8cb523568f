//go:build cluster

package bench

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"hubkeeper/internal/clustertest"
	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/testbed"
)

// podFloor is the bare CLI in a bare `kubectl run -i`, with its folders on the same volume, no policy and no limits.
func podFloor(b *testing.B, r *clustertest.Release) contender {
	type object = clustertest.Object
	var env []object
	for _, variable := range slices.Concat(bareClaudeEnv, []string{"HOME=/home/agent", "ANTHROPIC_BASE_URL=" + r.Model.URL()}) {
		name, value, _ := strings.Cut(variable, "=")
		env = append(env, object{"name": name, "value": value})
	}
	r.Folder("home")
	r.Folder("workspace")
	mounts := []object{{"name": "shared", "subPath": "home", "mountPath": "/home/agent"}, {"name": "shared", "subPath": "workspace", "mountPath": "/workspace"}}
	return bareClaude(func(command []string) *hubtest.Bare {
		pod := clustertest.BarePod("bare", object{
			"image": testbed.Image(b), "command": command, "env": env, "workingDir": "/workspace", "volumeMounts": mounts, "stdin": true, "stdinOnce": true,
		})
		return hubtest.Attach(b, exec.Command("kubectl", "--namespace", r.Namespace, "run", "bare", "-i", "--rm", "--quiet",
			"--restart=Never", "--image", testbed.Image(b), "--overrides", clustertest.JSON(b, pod)))
	})
}

func raceOnCluster(b *testing.B, state string, rounds int, maxRatio float64, afterEach func(contender)) {
	r := clustertest.Install(b, scripted.Echo, nil)
	ours := contender{func() string { return r.Reply("ops", question) }, func() { r.Sleep("ops") }}
	var sides []func() time.Duration
	for _, c := range []contender{ours, podFloor(b, r)} {
		require.Equal(b, answer, c.reply())
		afterEach(c)
		sides = append(sides, timeReply(b, c, afterEach))
	}
	took := interleave(rounds, sides...)
	report(b, compare("Reply on a cluster, "+state, took[0], took[1], maxRatio)...)
}

func BenchmarkClusterReplyWarm(b *testing.B) { raceOnCluster(b, "warm", warmRounds, 1.5, stayWarm) }

func BenchmarkClusterReplyAsleep(b *testing.B) {
	raceOnCluster(b, "asleep", asleepRounds, 1.25, func(c contender) {
		c.stop()
		// A node takes a pod apart after the API server has forgotten it, which must not be charged to the other side.
		time.Sleep(2 * time.Second)
	})
}
