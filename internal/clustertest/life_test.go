//go:build cluster

package clustertest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/api"
	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/runstate"
	"hubkeeper/internal/sample"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/store"
)

func TestAHubRotatesSleepsAndWakesOnTheOtherNodeWithItsHistory(t *testing.T) {
	t.Parallel()
	const nineDays = 9 * 24 * time.Hour
	r := Install(t, scripted.Echo, nil)
	r.Apply(`agents: {default: {idle_ceiling: 5s, node_selector: {kubernetes.io/hostname: node-1}}}`)
	transcript, facts := hubtest.Sample(t, sample.Spec{
		Seed: 7, Bytes: 28 << 20, Started: time.Now().Add(-nineDays), Span: nineDays, ImageShare: 0.55, Title: "Release checklist", Tag: "release",
	})
	r.Import("ops", transcript)

	assert.Equal(t, "You said: where were we?", r.Reply("ops", "where were we?"))
	assert.Equal(t, Node1, r.podOf("ops").Spec.NodeName)
	assert.Less(t, len(r.RequestFor("where were we?")), 300_000)
	asleep := r.Until("ops", func(c api.Conversation) bool {
		return c.State == store.Asleep && len(c.Archives) == 1 && c.Archives[0].Original != ""
	})
	assert.Equal(t, runstate.IdleCeiling, asleep.Runs[0].StopReason)
	assert.Equal(t, store.ReasonSize, asleep.Archives[0].Reason)
	assert.Empty(t, r.pods(agents))
	original, err := r.command("archive", "cat", "ops", "1")
	require.NoError(t, err)
	assert.True(t, original == string(transcript), "the archive has the original's bytes")

	r.Apply(`agents: {default: {node_selector: {kubernetes.io/hostname: node-2}}}`)
	assert.Equal(t, "You said: and now?", r.Reply("ops", "and now?"))
	assert.Equal(t, Node2, r.podOf("ops").Spec.NodeName)
	for _, earlier := range []string{facts.LastQuestion, facts.LastAnswer, "You said: where were we?"} {
		assert.Contains(t, r.RequestFor("and now?"), earlier)
	}
	awake := r.Show("ops")
	assert.Equal(t, []any{asleep.Session.ID, 2, "Release checklist", "release"}, []any{awake.Session.ID, awake.Session.Generation, awake.Title, awake.Tag})
}

func TestNeitherCLIsWordsReachTheNodesLogsOrTheCluster(t *testing.T) {
	t.Parallel()
	const words = "periwinkle-ledger"
	r := Install(t, scripted.Echo, Object{"replicas": 1})
	r.Apply(`agents: {claude: {provider: claude, instructions: ` + words + `}, codex: {provider: codex, instructions: ` + words + `}}`)
	for _, cli := range []string{"claude", "codex"} {
		assert.Equal(t, "You said: "+words, r.ReplyAs(cli, cli, words))
	}

	logs, err := filepath.Glob(filepath.Join(stateDir(t), "logs", "node-?", "pods", r.Namespace+"_*", "*", "*.log"))
	require.NoError(t, err)
	require.Len(t, logs, 3, "one for the supervisor, and one for each agent")
	daemons, err := filepath.Glob(filepath.Join(stateDir(t), "logs", "node-*.log"))
	require.NoError(t, err)
	for _, log := range append(logs, daemons...) {
		assert.False(t, strings.Contains(hubtest.ReadFile(t, log), words), log)
	}
	assert.NotContains(t, r.Kubectl("get", "pods,events,configmaps", "-o", "json"), words)
}

func TestTheSweeperTakesAnOrphanAndLeavesItsLookAlikes(t *testing.T) {
	t.Parallel()
	const label = "hubkeeper.installation"
	r := Install(t, scripted.Echo, Object{"replicas": 1})
	// A pod of a run that is over, made again, is all that an orphan is.
	pastPod := func() manifest {
		r.Reply("ops", "hello")
		pod := r.podOf("ops")
		r.Sleep("ops")
		r.Kubectl("wait", "--for", "delete", "pod/"+pod.Name)
		pod.Spec.Containers[0]["command"], pod.Spec.Containers[0]["args"] = []string{"sleep", "infinity"}, nil
		return pod
	}
	longer, shorter, orphan := pastPod(), pastPod(), pastPod()
	longer.Labels[label] += "0"
	shorter.Labels[label] = shorter.Labels[label][:len(shorter.Labels[label])-1]
	copied := orphan
	copied.Name += "-debug"
	for _, pod := range []manifest{longer, shorter, copied, orphan} {
		r.create(pod)
	}

	r.Kubectl("wait", "--for", "delete", "pod/"+orphan.Name, "--timeout", hubtest.Patience.String())
	var left []string
	for _, pod := range r.pods(agents) {
		assert.Empty(t, pod.DeletionTimestamp, pod.Name)
		left = append(left, pod.Name)
	}
	assert.ElementsMatch(t, []string{longer.Name, shorter.Name, copied.Name}, left)
}

// interpose returns the fields of an agent whose pod runs a bash script in the place of Claude Code, and then that CLI.
func (r *Release) interpose(script string) Object {
	text := "#!/bin/bash\n" + script + "\nexec /usr/local/bin/claude \"$@\"\n"
	require.NoError(r.t, os.WriteFile(filepath.Join(r.Folder("interposed"), "claude"), []byte(text), 0o755))
	return Object{"mounts": []Object{{"source": volumeMount + "/interposed", "target": "/usr/local/sbin"}}} // It is first on PATH.
}
