package kubernetes

import (
	"context"
	"errors"
	"sync/atomic"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"

	"hubkeeper/internal/shim"
	"hubkeeper/internal/shim/link"
	"hubkeeper/runner"
)

// statusPatience is how long a kubelet gets to say how a container ended. It looks once a second.
const statusPatience = 4 * time.Second

var errOutOfTouch = errors.New("the pod fell silent, and its node has not said that it ended")

type run struct {
	*link.Link
	runner  *Runner
	podName string
	// pod is as it was created. It is set by the time that Start returns.
	pod    *corev1.Pod
	killed atomic.Bool
	exit   atomic.Pointer[runner.Exit]
}

func (r *run) Signal(_ context.Context, signal runner.Signal) error {
	if signal != runner.Kill {
		r.Link.Signal(syscall.SIGTERM)
	} else if r.Outcome() == nil {
		r.killed.Store(true)
		r.Link.Signal(shim.KillSignal)
	}
	return nil
}

// surelyDead needs no word from the cluster: the shim ran nothing, or killed all that it ran, or has had no beat for a lease.
func (r *run) surelyDead() bool {
	outcome := r.Outcome()
	return outcome != nil && (!outcome.WasUp || outcome.Farewell != nil || time.Since(outcome.At) > r.runner.options.Lease)
}

func (r *run) Wait(ctx context.Context) (runner.Exit, error) {
	select {
	case <-r.Over():
	case <-ctx.Done():
	}
	outcome := r.Outcome()
	if outcome == nil {
		return runner.Exit{}, ctx.Err()
	}
	if r.exit.Load() == nil {
		exit, err := exitOf(outcome.Farewell, r.lastSighting(ctx, outcome.Farewell))
		if err != nil {
			return exit, err
		}
		r.exit.CompareAndSwap(nil, &exit)
	}
	return *r.exit.Load(), nil
}

// lastSighting asks the cluster only about an end that the shim's farewell does not explain.
func (r *run) lastSighting(ctx context.Context, farewell *link.Farewell) sighting {
	if farewell != nil && !farewell.Unbidden && (r.killed.Load() || !wasKilled(farewell)) {
		return sighting{Pod: r.pod}
	}
	ctx, cancel := context.WithTimeout(ctx, statusPatience)
	defer cancel()
	return r.runner.api.follow(ctx, r.pod, func(pod *corev1.Pod) bool { return isExplained(pod) || farewell != nil && pod.DeletionTimestamp != nil })
}

func wasKilled(farewell *link.Farewell) bool {
	return shim.ExitOf(farewell.Code).Reason == runner.Killed
}

// exitOf says how a run ended. It fails if neither its shim nor its kubelet has said that it did.
func exitOf(farewell *link.Farewell, seen sighting) (exit runner.Exit, _ error) {
	ended := termination(seen.Pod)
	switch {
	case farewell != nil:
		exit = shim.ExitOf(farewell.Code)
	case ended != nil:
		exit = shim.ExitOf(int(ended.ExitCode))
	default:
		return exit, errOutOfTouch
	}
	switch {
	case eviction(seen.Pod) != "":
		exit.Reason, exit.Detail = runner.Evicted, eviction(seen.Pod)
	case seen.gone, seen.DeletionTimestamp != nil:
		exit.Reason, exit.Detail = runner.Killed, "its pod was deleted"
	case exit.Reason == runner.Killed && ranOutOfMemory(seen.Pod):
		exit.Reason = runner.OutOfMemory
	}
	return exit, nil
}
