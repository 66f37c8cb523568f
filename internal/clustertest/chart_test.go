//go:build cluster

package clustertest

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/scripted"
)

func TestTheChartPassesHelmsLint(t *testing.T) {
	t.Parallel()
	for _, values := range []Object{{}, {"serviceMonitor": Object{"enabled": true}}} {
		must(t, append([]string{"helm", "lint", "--strict", chart}, valueFlags(t, values)...)...)
	}
}

func TestAMissingSecretOrClaimGetsOneLineThatNamesIt(t *testing.T) {
	t.Parallel()
	r := newNamespace(t)
	for setting, named := range map[string]string{"existingSecret": "the Secret absent", "storage.existingClaim": "the claim absent"} {
		_, err := try(t, "", append(append([]string{"helm", "install", release, chart, "--namespace", r.Namespace}, valueFlags(t)...), "--set-string", setting+"=absent")...)
		require.Error(t, err)
		_, refusal, _ := strings.Cut(err.Error(), "Error: ") // Helm's own remarks come first.
		assert.Contains(t, refusal, named)
		assert.NotContains(t, refusal, "\n")
	}
	assert.Empty(t, r.Kubectl("get", "deployments", "-o", "name"))
}

func TestAMissingRightGetsOneLineThatNamesIt(t *testing.T) {
	t.Parallel()
	r := Install(t, scripted.Echo, Object{"replicas": 1})
	report, err := r.command("doctor")
	require.NoError(t, err, "as installed:\n%s", report)
	setVerbs := func(verbs ...string) {
		r.Kubectl("patch", "role", release, "--type", "json", "-p", JSON(t, []Object{{"op": "replace", "path": "/rules/0/verbs", "value": verbs}}))
	}

	setVerbs("get", "list", "watch", "delete")
	report, err = r.command("doctor")
	require.Error(t, err)
	assert.Equal(t, 1, strings.Count(report, "may not create pods in "+r.Namespace), report)
	id := r.Post("ops", "hello")
	assert.Regexp(t, `^[^\n]*create[^\n]*pods[^\n]*$`, r.awaitNotice(id))

	setVerbs("create", "get", "list", "watch", "delete")
	assert.Equal(t, "You said: hello", r.Ending(id).Reply)
}
