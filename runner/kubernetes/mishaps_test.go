package kubernetes

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hubkeeper/runner"
	"hubkeeper/runner/internal/rundir"
)

// awaitExit returns once the one pod's shim is gone.
func (c *fakeCluster) awaitExit() {
	require.Eventually(c.t, func() (ended bool) {
		c.only(func(pod *corev1.Pod, _ *exec.Cmd) { ended = hasEnded(pod) })
		return ended
	}, time.Minute, 10*time.Millisecond)
}

func TestAReaderThatComesLateGetsAllOfStdout(t *testing.T) {
	cluster := newFakeCluster(t)
	// dd fills every buffer on the way, and then says how much it wrote.
	job := cluster.rig().Job(`timeout --foreground -s INT 1 dd if=/dev/zero bs=4096`).Start()
	cluster.awaitExit()
	output, _ := job.Finish()
	assert.Contains(t, job.Stderr(), "\n"+strconv.Itoa(len(output))+" bytes")
}

func TestAnEndThatTheKubeletOnlyAssumesIsNoProof(t *testing.T) {
	cluster := newFakeCluster(t)
	rig := cluster.rig()
	job := echoing(t, rig)
	cluster.only(func(pod *corev1.Pod, _ *exec.Cmd) {
		pod.Status.ContainerStatuses[0].State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 137, Reason: "ContainerStatusUnknown"}}
		clear(cluster.shims) // The node can no longer signal it.
	})
	restarted := cluster.rig(func(o *Options) { o.Installation, o.Started = rig.Installation, time.Now() })
	assert.Equal(t, runner.Unknown, restarted.Runner.State(rig.Ctx, job.Spec.RunID))
	require.ErrorIs(t, restarted.Runner.Remove(rig.Ctx, job.Spec.RunID), errMayLive)
	job.Say("still here")
	assert.Equal(t, "still here", job.Line())
}

func TestAnEvictionIsNamedThoughTheKubeletReportsTheEndFirst(t *testing.T) {
	cluster := newFakeCluster(t)
	rig := cluster.rig()
	job := echoing(t, rig)
	cluster.only(func(pod *corev1.Pod, shim *exec.Cmd) {
		pod.Status.Phase = corev1.PodRunning
		require.NoError(t, shim.Process.Signal(syscall.SIGTERM))
	})
	cluster.awaitExit()
	cluster.change(func() {
		cluster.onWatch = func(pod *corev1.Pod) {
			pod.Status.Phase, pod.Status.Reason, pod.Status.Message = corev1.PodFailed, "Evicted", "low on memory"
		}
	})
	_, exit := job.Finish()
	assert.Equal(t, runner.Exit{Reason: runner.Evicted, Code: 143, Detail: "low on memory"}, exit)
}

func TestAStartOutlastsARaceForTheQuota(t *testing.T) {
	cluster := newFakeCluster(t)
	cluster.conflicts = 2
	assert.Equal(t, "ran\n", cluster.rig().Job(`echo ran`).Start().Output())
}

func TestARunIsKilledWhileAStartHangsOnTheVolume(t *testing.T) {
	rig := newFakeCluster(t).rig()
	job, opened := echoing(t, rig), rig.Runner.(*Runner)
	// A write of more than a pipe holds hangs until it is read.
	content := strings.Repeat("x", 2<<20)
	file := filepath.Join(opened.shim.Dir, rundir.Digest(content))
	require.NoError(t, syscall.Mkfifo(file, 0o600))
	go func() { _, _ = opened.keep(content) }()
	volume, err := os.Open(file)
	require.NoError(t, err)
	defer volume.Close()
	defer context.AfterFunc(rig.Ctx, func() { _ = volume.Close() })()

	require.NoError(t, rig.Runner.Remove(rig.Ctx, job.Spec.RunID))
	_, err = io.Copy(io.Discard, volume)
	assert.NoError(t, err, "the removal waited for the volume")
}
