package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"hubkeeper/runner"
)

const (
	// apiPatience bounds a call that nothing depends on.
	apiPatience = 2 * time.Second
	// farewellPatience is how long a shim gets to kill its run and say so.
	farewellPatience = time.Second
	// kubeletPatience is how long a kubelet gets to kill a deleted pod and say so.
	kubeletPatience = 8 * time.Second
	// lostRunMemory is how long after its lease a run that nobody removed is still remembered.
	lostRunMemory = time.Minute
)

var errMayLive = errors.New("its node has not said that it ended, and its lease may not have run out")

// Remove implements runner.Runner, for a run of any of the installation's hosts. A pod that is gone proves nothing:
// it may have been deleted by force, while its node was out of touch.
func (r *Runner) Remove(ctx context.Context, runID string) error {
	own := r.own(runID)
	if own != nil && own.kill(ctx) {
		r.discard(ctx, own.podName)
		r.forget(runID)
		return nil
	}
	dead, err := r.deleteAndAwait(ctx, runID, own != nil)
	if own != nil && own.surelyDead() {
		dead, err = true, nil
	}
	if err == nil && !dead {
		err = errMayLive
	}
	if err != nil {
		return fmt.Errorf("remove run %s: %w", runID, err)
	}
	r.forget(runID)
	return nil
}

// kill ends the run through its link, which it closes if that fails.
func (r *run) kill(ctx context.Context) (surelyDead bool) {
	if isClosed(r.Up()) {
		_ = r.Signal(ctx, runner.Kill) // It never fails.
		select {
		case <-r.Over():
		case <-ctx.Done():
		case <-time.After(farewellPatience):
		}
	}
	if r.Outcome() == nil {
		_ = r.Close()
	}
	return r.surelyDead()
}

// discard deletes the pod of a run that is surely dead, and frees its quota at once. If that fails, List still shows it.
func (r *Runner) discard(ctx context.Context, podName string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), apiPatience)
	defer cancel()
	_ = r.api.delete(ctx, podName, 0)
}

// deleteAndAwait leaves the killing to the kubelet. startedHere means that this supervisor, and no earlier one, held the run's link.
func (r *Runner) deleteAndAwait(ctx context.Context, runID string, startedHere bool) (dead bool, _ error) {
	ctx, cancel := context.WithTimeout(ctx, kubeletPatience)
	defer cancel()
	pod, err := r.find(ctx, runID)
	if err != nil {
		return false, err
	}
	if pod != nil {
		if err := r.api.delete(ctx, pod.Name, 1); err != nil {
			return false, err
		}
		if isDead(pod) || isDead(r.api.follow(ctx, pod, hasEnded).Pod) {
			return true, nil
		}
	}
	anotherHosts := pod != nil && pod.Labels[labelHost] != labelValue(r.options.HostID)
	return !startedHere && !anotherHosts && r.predecessorsAreDead(), nil
}

// predecessorsAreDead says whether every run that an earlier supervisor of this host started has lost its lease.
func (r *Runner) predecessorsAreDead() bool { return time.Since(r.options.Started) > r.options.Lease }

func (r *Runner) forget(runID string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.runs, runID)
}

// forgetLost drops the runs that their callers waited out instead of removing.
func (r *Runner) forgetLost() {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.runs, func(_ string, own *run) bool {
		outcome := own.Outcome()
		return outcome != nil && time.Since(outcome.At) > r.options.Lease+lostRunMemory
	})
}
