//go:build cluster

package clustertest

import (
	"crypto/rand"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/testbed"
)

const (
	// chart is relative to any package directly under internal.
	chart = "../../deploy/chart"
	// release also names all that the chart makes.
	release = "hubkeeper"
	// volumeMount is where supervisors see Release.Volume.
	volumeMount = "/var/lib/hubkeeper"
	agentUser   = 1000
)

// These select pods.
const (
	supervisors = "app.kubernetes.io/component=supervisor"
	agents      = "hubkeeper.run"
)

// Release is one installation, with a namespace, a database, a volume and a model of its own.
type Release struct {
	// Hub calls the Service.
	*hubtest.Hub
	Namespace string
	// Volume is the folder behind the claim "shared".
	Volume string

	t testing.TB
}

func newNamespace(t testing.TB) *Release {
	r := &Release{t: t, Namespace: "test-" + strings.ToLower(rand.Text()[:8])}
	r.Volume = filepath.Join(stateDir(t), "volumes", r.Namespace)
	must(t, "cluster-inside", "namespace", r.Namespace)
	t.Cleanup(func() {
		if t.Failed() {
			r.logState()
		}
		r.Kubectl("delete", "--wait=false", "deployments,pods", "--all") // The namespace's end would begin with a pause.
		r.Kubectl("delete", "--wait=false", "namespace/"+r.Namespace, "persistentvolume/"+r.Namespace)
	})
	return r
}

// Install returns once the supervisors are ready. values replace the chart's, but for env, which adds to the test's own.
func Install(t testing.TB, script scripted.Script, values Object) *Release {
	t.Helper()
	model, err := scripted.StartAt(Here+":0", script)
	require.NoError(t, err)
	t.Cleanup(model.Close)
	r := newNamespace(t)
	env := Object{"ANTHROPIC_BASE_URL": model.URL(), "OPENAI_BASE_URL": model.OpenAIURL()}
	if more, ok := values["env"].(Object); ok {
		maps.Copy(env, more)
	}
	_, err = r.helm("install", values, Object{"env": env})
	require.NoError(t, err)
	r.awaitSupervisors()
	r.Hub = hubtest.At(t, r.Kubectl("get", "service", release, "-o", "jsonpath={.spec.clusterIP}:{.spec.ports[0].port}"), model)
	if values["replicas"] != 0 {
		hubtest.Eventually(t, "the Service to lead to a supervisor", func() bool {
			_, err := r.API.Agents(t.Context())
			return err == nil
		})
	}
	return r
}

// valueFlags give what every installation here needs, and then each layer on top.
func valueFlags(t testing.TB, layers ...Object) []string {
	flags := []string{
		"--set-string", "image.repository=hubkeeper-supervisor,image.tag=" + os.Getenv("TESTBED_SUPERVISOR_TAG"),
		"--set-string", "agents.image=" + testbed.Image(t) + ",existingSecret=keys,storage.existingClaim=shared",
	}
	for _, layer := range layers {
		file := filepath.Join(t.TempDir(), "values.json")
		require.NoError(t, os.WriteFile(file, []byte(JSON(t, layer)), 0o600))
		flags = append(flags, "--values", file)
	}
	return flags
}

func (r *Release) helm(verb string, layers ...Object) (string, error) {
	return try(r.t, "", append([]string{"helm", verb, release, chart, "--namespace", r.Namespace}, valueFlags(r.t, layers...)...)...)
}

func (r *Release) awaitSupervisors() {
	r.t.Helper()
	r.Kubectl("rollout", "status", "deployment/"+release, "--timeout", hubtest.Patience.String())
}

func (r *Release) kubectl(stdin string, args ...string) (string, error) {
	return try(r.t, stdin, append([]string{"kubectl", "--namespace", r.Namespace}, args...)...)
}

// Kubectl runs in the release's namespace, requires success and returns the output.
func (r *Release) Kubectl(args ...string) string {
	r.t.Helper()
	return must(r.t, append([]string{"kubectl", "--namespace", r.Namespace}, args...)...)
}

func (r *Release) create(manifest any) {
	r.t.Helper()
	_, err := r.kubectl(JSON(r.t, manifest), "create", "-f", "-")
	require.NoError(r.t, err)
}

// command runs hubkeeper in a supervisor's pod, as the docs say to.
func (r *Release) command(args ...string) (string, error) {
	return r.kubectl("", append([]string{"exec", "deploy/" + release, "--", "hubkeeper"}, args...)...)
}

func (r *Release) listPods(selector string) ([]manifest, error) {
	var list struct {
		Items []manifest `json:"items"`
	}
	text, err := r.kubectl("", "get", "pods", "--selector", selector, "-o", "json")
	if err == nil {
		err = json.Unmarshal([]byte(text), &list)
	}
	return list.Items, err
}

func (r *Release) pods(selector string) []manifest {
	r.t.Helper()
	pods, err := r.listPods(selector)
	require.NoError(r.t, err)
	return pods
}

// podOf returns the pod of a conversation's latest run.
func (r *Release) podOf(name string) manifest {
	r.t.Helper()
	pods := r.pods(agents + "=" + r.Show(name).Runs[0].ID)
	require.Len(r.t, pods, 1)
	return pods[0]
}

// Folder makes one on the volume that agents can write, and returns its path for the test.
func (r *Release) Folder(name string) string {
	dir := filepath.Join(r.Volume, name)
	require.NoError(r.t, os.Mkdir(dir, 0o755))
	require.NoError(r.t, os.Chown(dir, agentUser, agentUser))
	return dir
}

func (r *Release) logState() {
	for _, args := range [][]string{
		{"get", "pods", "-o", "wide"}, {"get", "events", "--field-selector", "type=Warning,reason!=MissingClusterDNS"},
		{"logs", "--selector", supervisors, "--prefix", "--tail", "40"},
	} {
		text, err := r.kubectl("", args...)
		r.t.Log(args, err, "\n"+text)
	}
}
