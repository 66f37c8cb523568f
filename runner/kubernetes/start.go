package kubernetes

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"hubkeeper/internal/shim/link"
	"hubkeeper/runner"
	"hubkeeper/runner/internal/rundir"
)

const (
	// slowStart is when a start begins to say what it waits for, and how often it then looks at the pod's events.
	slowStart = 2 * time.Second
	// createTimeout is how long the API server gets for a new pod, admission webhooks included.
	createTimeout = 15 * time.Second
)

// Start implements runner.Runner. It returns once the shim has linked, which is sooner than the pod's status says so.
func (r *Runner) Start(ctx context.Context, spec runner.Spec) (runner.Run, error) {
	if err := errors.Join(ctx.Err(), rundir.CheckSpec(spec)); err != nil {
		return nil, err
	}
	mounts, err := r.mountsFor(spec)
	if err != nil {
		return nil, err
	}
	started, err := r.expect(spec)
	if err != nil {
		return nil, err
	}
	spec.Gateway(started.Gateway())
	pod := r.podFor(spec, mounts, started.Invitation)
	if started.pod, err = r.create(ctx, pod); err == nil {
		err = started.awaitLink(ctx, spec)
	}
	if err == nil {
		return started, nil
	}
	// With its link closed, a pod that stays in spite of this can run nothing, and shows in List.
	_ = started.Close()
	if !apierrors.IsAlreadyExists(err) {
		r.discard(ctx, pod.Name)
	}
	if !started.Outcome().WasUp {
		r.forget(spec.RunID)
	}
	return nil, err
}

func (r *Runner) expect(spec runner.Spec) (*run, error) {
	if err := r.links.Listen(); err != nil {
		return nil, rundir.Refused(err, "run one supervisor in each pod, and check HUBKEEPER_KUBE_POD_IP")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.runs[spec.RunID] != nil {
		return nil, rundir.Refused(errors.New("run "+spec.RunID+" exists"), "remove the earlier run of that id first")
	}
	command := link.Command{Argv: spec.Argv, Env: slices.Concat(spec.Env, []string{"HOME=" + spec.Home.Target})}
	r.runs[spec.RunID] = &run{
		Link: r.links.Expect(command, spec.Stderr, r.options.Lease), runner: r, podName: r.podName(spec.Conversation, spec.RunID),
	}
	return r.runs[spec.RunID], nil
}

// create stays a little after ctx has ended, because the server finishes a call whose caller has left,
// and a pod could then appear after the clearing up.
func (r *Runner) create(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error) {
	patient, giveUp := context.WithTimeout(context.WithoutCancel(ctx), createTimeout)
	defer giveUp()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(apiPatience, giveUp) })()
	created, err := r.api.create(patient, pod)
	if err == nil {
		return created, ctx.Err()
	}
	return nil, r.api.explain(err)
}

func (r *run) awaitLink(ctx context.Context, spec runner.Spec) error {
	watching, stopWatching := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer stopWatching()
	sightings := make(chan sighting)
	show := func(seen sighting) bool {
		select {
		case sightings <- seen:
			return false
		case <-watching.Done():
			return true
		}
	}
	watcher.Go(func() {
		show(r.runner.api.follow(watching, r.pod, func(pod *corev1.Pod) bool { return show(sighting{Pod: pod}) }))
	})

	slow := time.NewTicker(slowStart)
	defer slow.Stop()
	held, _ := holdUp(sighting{Pod: r.pod}, spec.ImageRemedy)
	for isSlow, warning := false, ""; ; {
		final := false
		select {
		case <-r.Up():
		case <-r.Over():
		case <-ctx.Done():
		case seen := <-sightings:
			held, final = holdUp(seen, spec.ImageRemedy)
		case <-slow.C:
			asking, cancel := context.WithTimeout(ctx, apiPatience)
			isSlow, warning = true, r.runner.api.lastWarning(asking, r.pod)
			cancel()
		}
		told := *held
		if warning != "" && !final {
			told = *failure(held.Cause, held.Remedy, "%s (%s)", held.Problem, warning)
		}
		switch outcome := r.Outcome(); {
		case isClosed(r.Up()): // Even if a short run has ended already.
			return nil
		case ctx.Err() != nil && isSlow:
			told.Err = ctx.Err()
			return &told
		case ctx.Err() != nil:
			return ctx.Err()
		case outcome != nil && outcome.Open:
			return networkOpen()
		case outcome != nil:
			return failure(runner.StartRefused, describe(r.pod), "the pod's link to its supervisor broke as it started")
		case final:
			return &told
		case isSlow && spec.Pending != nil:
			spec.Pending(told.Problem)
		}
	}
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
