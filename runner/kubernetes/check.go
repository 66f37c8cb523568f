package kubernetes

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"strings"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"hubkeeper/runner"
	"hubkeeper/runner/internal/rundir"
)

// rightsLife is how long confirmed rights are taken on trust. A start that lacks one says so itself.
const rightsLife = time.Minute

// Check implements runner.Runner. Only a node can tell whether an image can be pulled, so that is left to Start and Probe.
func (r *Runner) Check(ctx context.Context, _ string) error {
	if err := r.shim.Stage(); err != nil {
		return err
	}
	_ = r.links.Listen() // So that a supervisor holds its ports from the first. Start reports a failure.
	r.mu.Lock()
	fresh := time.Since(r.rightsHeld) < rightsLife
	r.mu.Unlock()
	if !fresh {
		if err := r.CheckRights(ctx); err != nil {
			return err
		}
		r.pruneCopies()
		r.mu.Lock()
		r.rightsHeld = time.Now()
		r.mu.Unlock()
	}
	return r.CheckClaim(ctx)
}

// right is the resourceAttributes of a SelfSubjectAccessReview.
type right struct {
	Namespace string `json:"namespace"`
	Verb      string `json:"verb"`
	Resource  string `json:"resource"`
	Name      string `json:"name,omitzero"`
}

// CheckRights names, in a *runner.Error, every right that the supervisor lacks.
func (r *Runner) CheckRights(ctx context.Context) error {
	var missing []string
	for _, needed := range []right{
		{Verb: "create", Resource: "pods"}, {Verb: "get", Resource: "pods"}, {Verb: "list", Resource: "pods"},
		{Verb: "watch", Resource: "pods"}, {Verb: "delete", Resource: "pods"}, {Verb: "list", Resource: "events"},
		{Verb: "get", Resource: "persistentvolumeclaims", Name: r.options.Claim},
	} {
		allowed, err := r.api.allows(ctx, needed)
		if err != nil {
			return r.api.explain(err)
		}
		if !allowed {
			missing = append(missing, needed.Verb+" "+needed.Resource)
		}
	}
	if len(missing) > 0 {
		return failure(runner.StartRefused, "add that to its Role", "the supervisor's service account may not %s in %s", strings.Join(missing, ", "), r.api.namespace)
	}
	return nil
}

func (a *api) allows(ctx context.Context, needed right) (bool, error) {
	needed.Namespace = a.namespace
	question, err := json.Marshal(map[string]any{
		"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview", "spec": map[string]right{"resourceAttributes": needed},
	})
	if err != nil {
		return false, err
	}
	answer, err := a.rest.Post().AbsPath("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews").
		SetHeader("Content-Type", "application/json").Body(question).DoRaw(ctx)
	var review struct {
		Status struct {
			Allowed bool `json:"allowed"`
		} `json:"status"`
	}
	if err == nil {
		err = json.Unmarshal(answer, &review)
	}
	return review.Status.Allowed, err
}

// CheckClaim reports, as a *runner.Error, a claim that pods cannot mount.
func (r *Runner) CheckClaim(ctx context.Context) error {
	err := r.api.request(http.MethodGet, "persistentvolumeclaims").Name(r.options.Claim).Do(ctx).Error()
	if apierrors.IsNotFound(err) {
		return failure(runner.StartRefused, "create it, or correct HUBKEEPER_KUBE_CLAIM", "there is no PersistentVolumeClaim %s in %s", r.options.Claim, r.api.namespace)
	}
	return r.api.explain(err)
}

// Probe starts a pod of image that runs no agent and only checks its network, and reports as a *runner.Error what Start would.
// It works beside a supervisor in the same pod, on that one's ports.
func (r *Runner) Probe(ctx context.Context, image string) error {
	if err := r.links.Listen(); err != nil && !errors.Is(err, syscall.EADDRINUSE) {
		return rundir.Refused(err, "check HUBKEEPER_KUBE_POD_IP")
	}
	if err := r.shim.Stage(); err != nil {
		return err
	}
	mounts, err := r.onVolume(r.shimMount())
	if err != nil {
		return err
	}
	const memoryBytes = 128 << 20
	spec := runner.Spec{RunID: rand.Text(), Conversation: "probe", Image: image, Limits: runner.Limits{MemoryBytes: memoryBytes}}
	pod := r.podFor(spec, mounts, r.links.Invitation())
	defer r.discard(ctx, pod.Name)
	if pod, err = r.create(ctx, pod); err != nil {
		return err
	}
	seen := r.api.follow(ctx, pod, func(pod *corev1.Pod) bool {
		_, final := holdUp(sighting{Pod: pod}, "")
		return final
	})
	if ended := termination(seen.Pod); ended != nil && ended.ExitCode == 0 {
		return nil
	}
	held, _ := holdUp(seen, "")
	held.Err = ctx.Err()
	return held
}
