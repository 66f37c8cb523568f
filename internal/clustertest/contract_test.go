//go:build cluster

package clustertest

import (
	"path"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hubkeeper/internal/testbed"
)

// The suite runs in a supervisor's place, so it has the chart's rights and policies and no more.
func TestTheRunnerKeepsItsContract(t *testing.T) {
	t.Parallel()
	r := Install(t, nil, Object{"replicas": 0})
	must(t, "env", "CGO_ENABLED=0", "go", "test", "-c", "-trimpath", "-tags", "cluster", "-o", r.Folder("contract")+"/suite", "hubkeeper/runner/kubernetes")

	var pod corev1.Pod
	require.NoError(t, json.Unmarshal([]byte(r.Kubectl("get", "deployment", release, "-o", "jsonpath={.spec.template}")), &pod))
	pod.APIVersion, pod.Kind, pod.Name, pod.Spec.RestartPolicy = "v1", "Pod", "contract", corev1.RestartPolicyNever
	suite := &pod.Spec.Containers[0]
	// With no named port, the Service leaves it out.
	suite.Ports, suite.StartupProbe, suite.LivenessProbe, suite.ReadinessProbe, suite.Lifecycle = nil, nil, nil, nil, nil
	suite.Command = []string{path.Join(volumeMount, "contract/suite"), "-test.run=^TestContract$", "-test.v", "-test.timeout=270s"}
	suite.Env = append(suite.Env, corev1.EnvVar{Name: "TMPDIR", Value: path.Join(volumeMount, "contract")},
		corev1.EnvVar{Name: "TESTBED_BINARY", Value: "/usr/local/bin/hubkeeper"}, corev1.EnvVar{Name: "TESTBED_IMAGE", Value: testbed.Image(t)})
	r.create(pod)

	r.Kubectl("wait", "pod/contract", "--for", "jsonpath={.status.containerStatuses[0].state.terminated}", "--timeout", "290s")
	output := r.Kubectl("logs", "contract")
	t.Log(output)
	assert.Equal(t, "0", r.Kubectl("get", "pod/contract", "-o", "jsonpath={.status.containerStatuses[0].state.terminated.exitCode}"))
	assert.Contains(t, output, "--- PASS: TestContract ")
}
