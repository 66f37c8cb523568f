//go:build cluster

package clustertest

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/api"
	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/standin"
	"hubkeeper/internal/testbed"
)

// disrupt does something to the whole cluster, so its test must not be parallel. It is undone by the test's end at the latest.
func disrupt(t *testing.T, do, undo string) (restore func()) {
	inside := func(command string) { must(t, append([]string{"cluster-inside"}, strings.Fields(command)...)...) }
	inside(do)
	restore = sync.OnceFunc(func() { inside(undo) })
	t.Cleanup(restore)
	return restore
}

func (r *Release) cordon(node string) (uncordon func()) {
	r.Kubectl("cordon", node)
	uncordon = sync.OnceFunc(func() { r.Kubectl("uncordon", node) })
	r.t.Cleanup(uncordon)
	return uncordon
}

func TestAnOutageOfTheAPIServerStopsNoRunningTurn(t *testing.T) {
	const lease = 4 * time.Second
	model := newHolding()
	r := Install(t, func(ctx context.Context, request *scripted.Request) scripted.Reply {
		switch {
		case request.Prompt != "work":
			return scripted.Echo(ctx, request)
		case request.AfterTool:
			return scripted.Say(request.ToolResult)
		}
		model.answer(ctx, request)
		return scripted.Bash("sleep 9; echo two leases later")
	}, Object{"replicas": 1, "env": Object{"HUBKEEPER_LEASE": lease.String()}})
	running := r.Post("ops", "work")
	model.awaitRequest(t)

	restore := disrupt(t, "api-server stop", "api-server start")
	close(model.released)
	waiting := r.Post("new", "hello")
	assert.Equal(t, "two leases later", r.Ending(running).Reply)
	assert.Equal(t, "You said: and another", r.Reply("ops", "and another"))
	assert.Contains(t, r.awaitNotice(waiting), "API server does not answer")

	restore()
	assert.Equal(t, "You said: hello", r.Ending(waiting).Reply)
	runs := r.Show("ops").Runs
	require.Len(t, runs, 1)
	assert.Nil(t, runs[0].EndedAt)
}

// Both conversations' pods are on the node that is cut off. So is the supervisor of one of them.
func TestConversationsOnACutOffNodeMoveOnOnlyAfterTheirLeases(t *testing.T) {
	const lease = 8 * time.Second
	names := []string{"one", "two"}
	model := newHolding()
	r := Install(t, model.answer, Object{
		"env": Object{"HUBKEEPER_LEASE": lease.String(), "HUBKEEPER_MAX_CONTAINERS": 1},
		"affinity": Object{"podAntiAffinity": Object{"requiredDuringSchedulingIgnoredDuringExecution": []Object{
			{"topologyKey": "kubernetes.io/hostname", "labelSelector": Object{"matchLabels": Object{"app.kubernetes.io/component": "supervisor"}}},
		}}},
	})
	for _, pod := range r.pods(supervisors) {
		if pod.Spec.NodeName == Node1 { // The Service leads to the other one too, until the cluster notices.
			r.Hub = hubtest.At(t, pod.Status.PodIP+":8420", r.Model)
		}
	}
	ledgers := r.witness(names)
	uncordon := r.cordon(Node1)
	ids, hosts := map[string]string{}, map[string]bool{}
	for _, name := range names {
		ids[name] = r.postAs(name, "hello")
		model.awaitRequest(t)
		require.Equal(t, Node2, r.podOf(name).Spec.NodeName)
		hosts[r.Show(name).Host] = true
	}
	require.Len(t, hosts, 2)
	// With a node free and the other closed, nothing but the lease holds the next pod back.
	uncordon()
	r.cordon(Node2)

	cutAt := time.Now()
	mend := disrupt(t, "cut "+Node2, "mend "+Node2)
	close(model.released)
	for _, name := range names {
		assert.Equal(t, "at last", r.Ending(ids[name]).Reply)
	}
	for _, name := range names {
		// A CLI that starts while another lives enters a sighting of that one too.
		sightings, _, err := standin.Lives(filepath.Join(ledgers, name))
		require.NoError(t, err)
		require.Len(t, sightings, 2, name)
		// The last beat that got through was a fraction of a lease before the cut.
		assert.Greater(t, sightings[1].At.Sub(cutAt), lease*2/3, name)
		t.Logf("%s moved on after %s", name, sightings[1].At.Sub(cutAt))
	}

	mend()
	r.Kubectl("wait", "--for", "condition=Ready", "node/"+Node2, "--timeout", hubtest.Patience.String())
	hubtest.Eventually(t, "the pods on the node to be cleared", func() bool {
		return r.Kubectl("get", "pods", "--selector", agents, "--field-selector", "spec.nodeName="+Node2, "-o", "name") == ""
	})
}

// witness gives each conversation an agent of its name, whose lives are in a ledger of that name in the folder returned.
func (r *Release) witness(names []string) (ledgers string) {
	built := testbed.BuildStatic(r.t, "hubkeeper/internal/standin/witness")
	require.NoError(r.t, os.WriteFile(filepath.Join(r.Folder("witness"), "claude"), []byte(hubtest.ReadFile(r.t, built+"/witness")), 0o755))
	ledgers = r.Folder("lives")
	all := Object{}
	for _, name := range names {
		all[name] = Object{
			"env": Object{"WITNESS_CLI": "/usr/local/bin/claude", "WITNESS_LEDGER": "/mnt/lives/" + name},
			"mounts": []Object{
				{"source": volumeMount + "/witness", "target": "/usr/local/sbin"}, {"source": volumeMount + "/lives", "target": "/mnt/lives", "writable": true},
			},
		}
	}
	r.Apply(JSON(r.t, Object{"agents": all}))
	return ledgers
}

func (r *Release) postAs(name, text string) string {
	message, err := r.API.PostAs(r.t.Context(), name, api.NewMessage{Text: text, Agent: name}, "", 0)
	require.NoError(r.t, err)
	return message.ID
}
