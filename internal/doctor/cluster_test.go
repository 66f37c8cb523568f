package doctor

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/config"
	"hubkeeper/runner"
	"hubkeeper/runner/kubernetes"
)

var _ clusterRunner = (*kubernetes.Runner)(nil)

type scriptedCluster struct {
	runner.Runner
	rights, claim, shim, probe error
}

func (c scriptedCluster) CheckRights(context.Context) error   { return c.rights }
func (c scriptedCluster) CheckClaim(context.Context) error    { return c.claim }
func (c scriptedCluster) Check(context.Context, string) error { return c.shim }
func (c scriptedCluster) Probe(context.Context, string) error { return c.probe }

func TestAClustersFaultIsNamedOnceAndWhatDependsOnItIsSkipped(t *testing.T) {
	failing := func(cause runner.Cause) error {
		return &runner.Error{Cause: cause, Problem: "the problem", Remedy: "the remedy"}
	}
	// The verdicts are of the API server, rights, claim, shim, pod and policy.
	for want, cluster := range map[string]scriptedCluster{
		"ok ok ok ok ok ok":                             {},
		"fault skipped skipped skipped skipped skipped": {rights: failing(runner.EngineDown)},
		"ok fault ok skipped skipped skipped":           {rights: failing(runner.StartRefused)},
		"ok ok fault skipped skipped skipped":           {claim: failing(runner.StartRefused)},
		"ok ok ok fault skipped skipped":                {shim: failing(runner.ShimUnusable)},
		"ok ok ok ok fault skipped":                     {probe: failing(runner.ImageMissing)},
		"ok ok ok ok ok fault":                          {probe: failing(runner.NetworkOpen)},
	} {
		var verdicts []string
		for _, found := range (&exam{}).clusterSteps(t.Context(), cluster, nil) {
			if verdicts = append(verdicts, string(found.Verdict)); found.Verdict == Fault {
				assert.Equal(t, []string{"the problem", "the remedy"}, []string{found.Detail, found.Fix})
			}
		}
		assert.Equal(t, want, strings.Join(verdicts, " "))
	}
}

func TestAnImageIsNotTriedOnACluster(t *testing.T) {
	_, err := TryImage(t.Context(), Options{Env: config.Environment{"HUBKEEPER_RUNNER": "kubernetes"}}, "candidate")
	require.ErrorContains(t, err, "on a machine that has both")
}
