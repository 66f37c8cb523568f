package doctor

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"hubkeeper/internal/daemon"
	"hubkeeper/internal/layout"
	"hubkeeper/runner"
)

const (
	// podTimeout allows for a node that has yet to pull the image.
	podTimeout = 90 * time.Second
	// clusterTimeout also covers the checks before the pod, and deleting it.
	clusterTimeout = podTimeout + 4*checkTimeout
)

// clusterRunner is the Kubernetes runner, with the checks that it offers one by one.
type clusterRunner interface {
	runner.Runner
	CheckRights(ctx context.Context) error
	CheckClaim(ctx context.Context) error
	Probe(ctx context.Context, image string) error
}

// cluster gives the runner a temporary folder for the shim's copy, as sandbox does. A pod must see it, so it is on the volume.
func (e *exam) cluster(ctx context.Context) []Finding {
	settings := e.Config
	scratch, scratchErr := os.MkdirTemp(nearestExisting(layout.At(e.DataDir).Path(layout.Incoming)), "doctor-")
	if scratchErr == nil {
		defer os.RemoveAll(scratch)
		settings.DataDir = scratch
	}
	made, err := daemon.NewRunner(settings, "doctor", e.options.Shim)
	if err != nil {
		return advised(err)
	}
	defer made.Close()
	return e.clusterSteps(ctx, made.(clusterRunner), scratchErr)
}

func (e *exam) clusterSteps(ctx context.Context, cluster clusterRunner, scratchErr error) []Finding {
	within := func(timeout time.Duration, step func(context.Context) error) error {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		return step(ctx)
	}
	rights := within(checkTimeout, cluster.CheckRights)
	if causeOf(rights) == runner.EngineDown {
		return append(judged(rights, ""), allSkipped("the API server is out of reach", "rights", "claim", "shim", "pod", "policy")...)
	}
	claim := within(checkTimeout, cluster.CheckClaim)
	findings := slices.Concat(ok("the API server answers"),
		named("rights", judged(rights, "the service account has every right that it needs")),
		named("claim", judged(claim, "the claim "+e.Cluster.Claim+" exists")))
	if rights != nil || claim != nil {
		return append(findings, allSkipped("no pod can be made", "shim", "pod", "policy")...)
	}
	shim := scratchErr
	if shim == nil {
		shim = within(checkTimeout, func(ctx context.Context) error { return cluster.Check(ctx, e.Image) })
	}
	if findings = append(findings, named("shim", judged(shim, "this binary is static, and the volume can hold a program"))...); shim != nil {
		return append(findings, allSkipped("the shim is unusable", "pod", "policy")...)
	}
	probe := within(podTimeout, func(ctx context.Context) error { return cluster.Probe(ctx, e.Image) })
	if probe != nil && causeOf(probe) != runner.NetworkOpen {
		return slices.Concat(findings, named("pod", judged(probe, "")), allSkipped("the pod did not get that far", "policy"))
	}
	return slices.Concat(findings, named("pod", ok("a pod of %s starts, and reaches this supervisor", e.Image)),
		named("policy", judged(probe, "that pod cannot reach a port that the agents' NetworkPolicy denies")))
}

func causeOf(err error) runner.Cause {
	if failure, explained := errors.AsType[*runner.Error](err); explained {
		return failure.Cause
	}
	return ""
}

// judged is the finding for a step of the runner's. What that does not explain came from the volume.
func judged(err error, well string) []Finding {
	failure, explained := errors.AsType[*runner.Error](err)
	switch {
	case err == nil:
		return ok("%s", well)
	case explained:
		return fault(failure.Problem, failure.Remedy)
	default:
		return fault(err.Error(), "make the shared volume writable to the supervisor's user, and see that it has room")
	}
}

func allSkipped(why string, checks ...string) (findings []Finding) {
	for _, check := range checks {
		findings = append(findings, named(check, skipped(why))...)
	}
	return findings
}
