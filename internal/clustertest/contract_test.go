//go:build cluster

package clustertest

import (
	"path"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/testbed"
)

// The suite runs in a supervisor's place, so it has the chart's rights and policies and no more.
func TestTheRunnerKeepsItsContract(t *testing.T) {
	t.Parallel()
	r := Install(t, nil, Object{"replicas": 0})
	must(t, "env", "CGO_ENABLED=0", "go", "test", "-c", "-trimpath", "-tags", "cluster", "-o", r.Folder("contract")+"/suite", "hubkeeper/runner/kubernetes")

	var pod manifest
	require.NoError(t, json.Unmarshal([]byte(r.Kubectl("get", "deployment", release, "-o", "jsonpath={.spec.template}")), &pod))
	pod.APIVersion, pod.Kind, pod.Name, pod.Spec.RestartPolicy = "v1", "Pod", "contract", "Never"
	suite := pod.Spec.Containers[0]
	// With no named port, the Service leaves it out.
	for _, field := range []string{"ports", "startupProbe", "livenessProbe", "readinessProbe", "lifecycle"} {
		delete(suite, field)
	}
	suite["command"] = []string{path.Join(volumeMount, "contract/suite"), "-test.run=^TestContract$", "-test.v", "-test.timeout=270s"}
	suite["env"] = append(suite["env"].([]any), Object{"name": "TMPDIR", "value": path.Join(volumeMount, "contract")},
		Object{"name": "TESTBED_BINARY", "value": "/usr/local/bin/hubkeeper"}, Object{"name": "TESTBED_IMAGE", "value": testbed.Image(t)})
	r.create(pod)

	r.Kubectl("wait", "pod/contract", "--for", "jsonpath={.status.containerStatuses[0].state.terminated}", "--timeout", "290s")
	output := r.Kubectl("logs", "contract")
	t.Log(output)
	assert.Equal(t, "0", r.Kubectl("get", "pod/contract", "-o", "jsonpath={.status.containerStatuses[0].state.terminated.exitCode}"))
	assert.Contains(t, output, "--- PASS: TestContract ")
}
