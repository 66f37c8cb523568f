//go:build cluster

package clustertest

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/chaos"
	"hubkeeper/internal/client"
	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/runstate"
	"hubkeeper/internal/store"
)

func TestFaultsUnderLoadBreakNoRule(t *testing.T) {
	r := Install(t, chaos.Script(), Object{"env": Object{"HUBKEEPER_LEASE": "5s", "HUBKEEPER_DRAIN_TIMEOUT": "5s", "HUBKEEPER_MAX_CONTAINERS": 6}})
	t.Cleanup(func() { r.Kubectl("uncordon", Node1, Node2) })
	guest := chaos.Guest{
		Database: "postgres://hubkeeper@" + Here + "/" + r.Namespace + "?sslmode=disable", Data: filepath.Join(r.Volume, "data"),
		Logs: filepath.Join(stateDir(t), "logs", r.Namespace), Shared: r.Volume, SharedAs: volumeMount,
		Sandboxes: func(context.Context) ([]string, error) {
			names, err := r.kubectl("", "get", "pods", "--selector", agents, "-o", "name")
			return strings.Fields(names), err
		},
	}
	for range 3 { // Each keeps connections of its own, which the Service spreads.
		guest.APIs = append(guest.APIs, client.At(r.API.Address(), hubtest.Token))
	}
	outcome := guest.Run(t, 1,
		r.fault("delete pods", r.deletePods), r.fault("drain a node", r.drainNode),
		r.fault("kill a supervisor", r.killSupervisor), r.fault("helm upgrade", r.upgrade))

	require.True(t, outcome.Judge(t.Output()))
	assert.Len(t, outcome.Faults, 4)
	ends := map[runstate.Reason]bool{}
	for _, c := range outcome.Evidence.Records {
		for _, run := range c.Runs {
			ends[runstate.Reason(run.Reason)] = true
		}
	}
	for _, reason := range []runstate.Reason{runstate.Crashed, runstate.Evicted, runstate.Orphaned, runstate.Shutdown} {
		assert.True(t, ends[reason], "each fault ends some run in its own way, and none ended as %s", reason)
	}
}

// fault waits for work to hit, and afterwards for both supervisors. It runs off the test's goroutine, so it must not require.
func (r *Release) fault(name string, hit func(busy []manifest) error) chaos.GuestFault {
	return chaos.GuestFault{Name: name, Inject: func(ctx context.Context) error {
		busy, err := r.awaitWork(ctx)
		if err == nil {
			err = hit(busy)
		}
		if err == nil {
			_, err = r.kubectl("", "rollout", "status", "deployment/"+release, "--timeout", hubtest.Patience.String())
		}
		return err
	}}
}

// awaitWork returns the running pods, once there are several and a turn is under way.
func (r *Release) awaitWork(ctx context.Context) ([]manifest, error) {
	const several = 4
	for deadline := time.Now().Add(hubtest.Patience); time.Now().Before(deadline) && ctx.Err() == nil; {
		pods, err := r.listPods(agents)
		if err != nil {
			return nil, err
		}
		pods = slices.DeleteFunc(pods, func(pod manifest) bool {
			return pod.Status.Phase != "Running" || pod.DeletionTimestamp != ""
		})
		page, _ := r.API.Conversations(ctx, "") // A supervisor that has just gone has none.
		for _, c := range page.Items {
			if c.State == store.Busy && len(pods) >= several {
				return pods, nil
			}
		}
	}
	return nil, errors.New("the load did not come back")
}

// deletePods takes half in the ordinary way, and half by force, after which the cluster knows nothing of what still runs.
func (r *Release) deletePods(busy []manifest) error {
	halves := [][]string{{"delete", "pods", "--ignore-not-found", "--wait=false"}, {"delete", "pods", "--ignore-not-found", "--force", "--grace-period=0"}}
	for i, pod := range busy {
		halves[i%2] = append(halves[i%2], pod.Name)
	}
	_, gently := r.kubectl("", halves[0]...)
	_, byForce := r.kubectl("", halves[1]...)
	return errors.Join(gently, byForce)
}

func (r *Release) drainNode(busy []manifest) error {
	node := mostCommon(busy, func(pod manifest) string { return pod.Spec.NodeName })
	_, err := r.kubectl("", "drain", node, "--delete-emptydir-data", "--pod-selector", "app.kubernetes.io/name=hubkeeper", "--timeout", hubtest.Patience.String())
	if err == nil {
		_, err = r.kubectl("", "uncordon", node)
	}
	return err
}

// killSupervisor sends SIGKILL from the node. The kubelet then starts it again in the same pod.
func (r *Release) killSupervisor(busy []manifest) error {
	name := mostCommon(busy, func(pod manifest) string { return pod.OwnerReferences[0]["name"].(string) })
	found, err := r.kubectl("", "get", "pod", name, "-o", "jsonpath={.spec.nodeName} {.status.containerStatuses[0].containerID}")
	if err != nil {
		return err
	}
	node, container, _ := strings.Cut(found, " containerd://")
	if _, err = try(r.t, "", "cluster-inside", "on", node, "ctr", "-n", "k8s.io", "tasks", "kill", "--signal", "SIGKILL", container); err != nil {
		return err
	}
	_, err = r.kubectl("", "wait", "pod/"+name, "--for", "jsonpath={.status.containerStatuses[0].restartCount}=1", "--timeout", hubtest.Patience.String())
	return err
}

func (r *Release) upgrade([]manifest) error {
	old, err := r.kubectl("", "get", "pods", "--selector", supervisors, "-o", "name")
	if err != nil {
		return err
	}
	if _, err := try(r.t, "", "helm", "upgrade", release, chart, "--namespace", r.Namespace, "--reuse-values", "--set", "podAnnotations.upgraded=yes"); err != nil {
		return err
	}
	if _, err := r.kubectl("", append([]string{"wait", "--for", "delete", "--timeout", hubtest.Patience.String()}, strings.Fields(old)...)...); err != nil {
		return fmt.Errorf("the old supervisors stay: %w", err)
	}
	return nil
}

func mostCommon(pods []manifest, key func(manifest) string) (most string) {
	counts := map[string]int{}
	for _, pod := range pods {
		if counts[key(pod)]++; counts[key(pod)] > counts[most] {
			most = key(pod)
		}
	}
	return most
}
