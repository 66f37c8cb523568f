package kubernetes

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"

	"hubkeeper/internal/shim/link"
	"hubkeeper/internal/shim/shellwire"
	"hubkeeper/runner"
	"hubkeeper/runner/runnertest"
)

func echoing(t *testing.T, rig *runnertest.Rig) *runnertest.Job {
	job := rig.Job(`exec cat`).Start()
	job.Say("ready")
	require.Equal(t, "ready", job.Line())
	return job
}

func TestTheLinkCarriesAllOfARunWhileTheAPIServerIsAway(t *testing.T) {
	cluster := newFakeCluster(t)
	rig := cluster.rig()
	job := rig.Job(`read -r _; env; curl -sS "$GATEWAY/hello"; echo diagnostics >&2; head -n 1; read -r _; exit 7`)
	job.Routes.HandleFunc("/hello", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "gateway") })
	job.Start()
	cluster.change(func() { cluster.refusal = apierrors.NewServiceUnavailable("away") })
	runnertest.RequireCause(t, rig.Runner.Check(rig.Ctx, ""), runner.EngineDown, "API server")
	assert.Equal(t, runner.Alive, rig.Runner.State(rig.Ctx, job.Spec.RunID))

	job.Say("")
	for line := job.Line(); line != "gateway"; line = job.Line() {
		assert.NotRegexp(t, "^(KUBERNETES_|HUBKEEPER_)", line)
	}
	long := strings.Repeat("é\x00\xff", 1<<20)
	go func() { _, _ = io.WriteString(job, long+"\n") }()
	assert.True(t, job.Line() == long, "the line came back changed")

	stream, err := job.Shell(rig.Ctx)
	require.NoError(t, err)
	var said bytes.Buffer
	ended, err := shellwire.New(stream, stream).Attach(
		shellwire.Start{Argv: []string{"bash", "-c", `cat; curl -sS "$GATEWAY/hello"; exit 9`}}, strings.NewReader("typed "), &said, io.Discard, nil)
	require.NoError(t, errors.Join(err, stream.Close()))
	assert.Equal(t, shellwire.Exit{Code: 9}, ended)
	assert.Equal(t, "typed gateway\n", said.String())

	job.Say("")
	_, exit := job.Finish()
	assert.Equal(t, runner.Exit{Reason: runner.Exited, Code: 7}, exit)
	assert.Equal(t, "diagnostics\n", job.Stderr())
	assert.NoError(t, rig.Runner.Remove(rig.Ctx, job.Spec.RunID), "the farewell is proof enough")
	cluster.change(func() { cluster.refusal = nil })
	assert.Equal(t, []string{job.Spec.RunID}, rig.List(), "the sweeper must find the pod")
}

func TestAPodSpecHoldsNothingOfTheRunAndItsTicketIsGoodOnce(t *testing.T) {
	cluster := newFakeCluster(t)
	rig := cluster.rig(func(o *Options) {
		o.Template = `{"labels":{"team":"a","hubkeeper.run":"forged"},"nodeSelector":{"pool":"any"},"resources":{"requests":{"cpu":4}}}`
	})
	job := rig.Job(`exec cat # instructions`)
	job.Spec.Env, job.Spec.Limits = []string{"GREETING=$(HOME)"}, runner.Limits{MemoryBytes: 256 << 20}
	job.Spec.Placement = runner.Placement{NodeSelector: map[string]string{"pool": "gpu"}, RuntimeClass: "gvisor", Tolerations: []runner.Toleration{{Key: "gpu"}}}
	job.Start()
	var pod *corev1.Pod
	cluster.only(func(found *corev1.Pod, _ *exec.Cmd) { pod = found.DeepCopy() })
	text, err := json.Marshal(pod)
	require.NoError(t, err)
	assert.NotRegexp(t, "instructions|GREETING", string(text))
	assert.Subset(t, pod.Labels, map[string]string{"team": "a", labelRun: job.Spec.RunID, labelInstallation: rig.Installation})
	assert.Equal(t, "gpu gvisor gpu", fmt.Sprint(pod.Spec.NodeSelector["pool"], " ", *pod.Spec.RuntimeClassName, " ", pod.Spec.Tolerations[0].Key))
	resources, err := json.Marshal(pod.Spec.Containers[0].Resources)
	require.NoError(t, err)
	assert.JSONEq(t, `{"limits":{"cpu":"4","memory":"256Mi"},"requests":{"cpu":"4","memory":"256Mi"}}`, string(resources))
	for _, mount := range pod.Spec.Containers[0].VolumeMounts {
		assert.Equal(t, mount.Name == sharedVolume, mount.SubPath != "", mount.MountPath)
	}

	invitation, err := link.ParseInvitation(pod.Spec.Containers[0].Env[0].Value)
	require.NoError(t, err)
	_, err = invitation.Accept()
	assert.ErrorContains(t, err, "does not expect this run")
	invitation.Fingerprint = "another"
	_, err = invitation.Accept()
	assert.ErrorContains(t, err, "not the supervisor that started this run")
	job.Say("undisturbed")
	assert.Equal(t, "undisturbed", job.Line())
}

func TestNoAgentStartsOnAnOpenNetwork(t *testing.T) {
	cluster := newFakeCluster(t)
	rig := cluster.rig()
	opened := rig.Runner.(*Runner)
	require.NoError(t, opened.Probe(rig.Ctx, "image"))

	cluster.change(func() { cluster.enforces = false })
	opened.sealPatience = 200 * time.Millisecond
	runnertest.RequireCause(t, rig.Job(`touch `+rig.Path("started")).TryStart(rig.Ctx), runner.NetworkOpen, "NetworkPolicy")
	runnertest.RequireCause(t, opened.Probe(rig.Ctx, "image"), runner.NetworkOpen, "NetworkPolicy")
	assert.NoFileExists(t, rig.Path("started"))
	assert.Empty(t, rig.List())
}

func TestFailedStartsAreNamedAndLeaveNothing(t *testing.T) {
	cluster := newFakeCluster(t)
	rig := cluster.rig()
	waiting := func(reason string) *corev1.PodStatus {
		state := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: "two\nlines"}}
		return &corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{Name: containerName, State: state}}}
	}
	unmountable := waiting("CreateContainerConfigError")
	unmountable.ContainerStatuses[0].State.Waiting.Message = `failed to prepare subPath for volumeMount "shared" of container "agent"`
	forbidden := func(why string) *apierrors.StatusError {
		return apierrors.NewForbidden(corev1.Resource("pods"), "hub", errors.New(why))
	}
	for _, c := range []struct {
		refusal *apierrors.StatusError
		status  *corev1.PodStatus
		cause   runner.Cause
		says    string
	}{
		{refusal: forbidden("exceeded quota: agents"), cause: runner.OverQuota, says: "exceeded quota: agents"},
		{refusal: forbidden(`pod rejected: RuntimeClass "gvisor" not found`), cause: runner.StartRefused, says: "runtime_class"},
		{refusal: forbidden("cannot create resource"), cause: runner.StartRefused, says: "Role"},
		{refusal: apierrors.NewServiceUnavailable("away"), cause: runner.EngineDown, says: "API server"},
		{refusal: apierrors.NewConflict(corev1.Resource("resourcequotas"), "agents", errors.New("modified")), cause: runner.StartRefused, says: "quotas"},
		{status: unmountable, cause: runner.StartRefused, says: "no_root_squash"},
		{status: waiting("ErrImagePull"), cause: runner.ImageMissing, says: "not pulled (two lines)"},
		{status: waiting("CreateContainerConfigError"), cause: runner.StartRefused, says: "two lines"},
		{status: &corev1.PodStatus{Phase: corev1.PodFailed, Message: "no memory"}, cause: runner.Unschedulable, says: "node-a turned the pod away (no memory)"},
	} {
		cluster.change(func() { cluster.refusal, cluster.status = c.refusal, c.status })
		runnertest.RequireCause(t, rig.Job(`true`).TryStart(rig.Ctx), c.cause, c.says)
		cluster.change(func() { cluster.refusal = nil })
		assert.Empty(t, rig.List())
	}
}

func TestAnUnschedulablePodWaitsAndSaysWhy(t *testing.T) {
	cluster := newFakeCluster(t)
	cluster.status = &corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: "0/2 nodes"}}}
	rig := cluster.rig()
	ctx, cancel := context.WithCancel(rig.Ctx)
	job := rig.Job(`true`)
	job.Spec.Pending = func(why string) {
		assert.Equal(t, "no node can take the pod (0/2 nodes)", why)
		cancel()
	}
	err := job.TryStart(ctx)
	runnertest.RequireCause(t, err, runner.Unschedulable, "0/2 nodes")
	assert.ErrorIs(t, err, context.Canceled)
	assert.Empty(t, rig.List())
}

func TestEndsAreInOurWords(t *testing.T) {
	cluster := newFakeCluster(t)
	rig := cluster.rig()
	for want, end := range map[runner.Exit]func(*corev1.Pod) syscall.Signal{
		{Reason: runner.Evicted, Code: 143, Detail: "drained"}: func(pod *corev1.Pod) syscall.Signal {
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Message: "drained"}}
			return syscall.SIGTERM
		},
		{Reason: runner.Killed, Code: 143, Detail: "its pod was deleted"}: func(pod *corev1.Pod) syscall.Signal {
			pod.DeletionTimestamp = new(metav1.Now())
			return syscall.SIGTERM
		},
		{Reason: runner.OutOfMemory, Code: 137}: func(pod *corev1.Pod) syscall.Signal {
			pod.Status.Message = "OOMKilled"
			return syscall.SIGKILL
		},
	} {
		job := echoing(t, rig)
		cluster.only(func(pod *corev1.Pod, shim *exec.Cmd) { require.NoError(t, shim.Process.Signal(end(pod))) })
		_, exit := job.Finish()
		assert.Equal(t, want, exit)
		require.NoError(t, rig.Runner.Remove(rig.Ctx, job.Spec.RunID))
		assert.Empty(t, rig.List())
		cluster.change(func() { clear(cluster.pods) })
	}
}

func TestASilentPodIsUnknownUntilItsLeaseHasRunOutEvenIfItIsGone(t *testing.T) {
	cluster := newFakeCluster(t)
	cluster.lease = 3 * time.Second
	rig := cluster.rig()
	job := echoing(t, rig)
	cluster.only(func(_ *corev1.Pod, shim *exec.Cmd) {
		require.NoError(t, shim.Process.Signal(syscall.SIGSTOP))
		clear(cluster.pods)
	})
	_, err := job.Read(make([]byte, 1))
	require.Equal(t, io.EOF, err)
	_, err = job.Wait(rig.Ctx)
	require.ErrorIs(t, err, errOutOfTouch)
	lost := job.Run.(*run).Outcome().At
	assert.Equal(t, runner.Unknown, rig.Runner.State(rig.Ctx, job.Spec.RunID))
	require.ErrorIs(t, rig.Runner.Remove(rig.Ctx, job.Spec.RunID), errMayLive)

	restarted := cluster.rig(func(o *Options) { o.Installation, o.Started = rig.Installation, time.Now() })
	require.ErrorIs(t, restarted.Runner.Remove(rig.Ctx, job.Spec.RunID), errMayLive)

	require.Eventually(t, func() bool { return rig.Runner.Remove(rig.Ctx, job.Spec.RunID) == nil }, time.Minute, 50*time.Millisecond)
	assert.Greater(t, time.Since(lost), cluster.lease)
}

func TestOnlyThisInstallationsOwnPodsAreListedAndRemoved(t *testing.T) {
	cluster := newFakeCluster(t)
	rig := cluster.rig()
	job := echoing(t, rig)
	var debugged *corev1.Pod
	cluster.only(func(pod *corev1.Pod, _ *exec.Cmd) {
		debugged = pod.DeepCopy()
		debugged.Name = "copy"
	})
	cluster.change(func() { cluster.pods["copy"] = debugged })
	for _, installation := range []string{rig.Installation[:8], rig.Installation + "-2"} {
		other := rig.Sibling(func(s *runnertest.Site) { s.Installation = installation })
		assert.Empty(t, other.List())
		assert.NoError(t, other.Runner.Remove(rig.Ctx, job.Spec.RunID))
	}
	later := rig.Sibling()
	assert.Equal(t, []string{job.Spec.RunID}, later.List())
	require.NoError(t, later.Runner.Remove(rig.Ctx, job.Spec.RunID))
	_, exit := job.Finish()
	assert.Equal(t, runner.Killed, exit.Reason)
	assert.Empty(t, later.List())
	cluster.change(func() { assert.Nil(t, cluster.pods["copy"].DeletionTimestamp) })
}

func TestWhatIsMissingIsNamed(t *testing.T) {
	cluster := newFakeCluster(t)
	cluster.denied = []string{"watch", "delete"}
	rig := cluster.rig(func(o *Options) { o.Claim = "absent" })
	runnertest.RequireCause(t, rig.Runner.Check(rig.Ctx, ""), runner.StartRefused, "may not watch pods, delete pods in hubs")
	cluster.change(func() { cluster.denied = nil })
	runnertest.RequireCause(t, rig.Runner.Check(rig.Ctx, ""), runner.StartRefused, "no PersistentVolumeClaim absent in hubs")

	job := rig.Job(`true`)
	job.Spec.Mounts = []runner.Mount{{HostPath: "/usr/share", Target: "/srv"}}
	runnertest.RequireCause(t, job.TryStart(rig.Ctx), runner.StartRefused, "/usr/share is not on the shared volume")
	_, err := parseTemplate(`{"hostNetwork":true}`)
	assert.ErrorContains(t, err, "hostNetwork")
}

func TestShimsOfLongGoneSupervisorsAreDeleted(t *testing.T) {
	rig := newFakeCluster(t).rig()
	for name, age := range map[string]time.Duration{"gone": copyLife + time.Hour, "recent": copyLife - time.Hour} {
		dir := rig.Path(filepath.Join(copiesDir, name))
		require.NoError(t, errors.Join(os.MkdirAll(dir, 0o700), os.Chtimes(dir, time.Now(), time.Now().Add(-age))))
	}
	require.NoError(t, rig.Runner.Check(rig.Ctx, ""))
	assert.NoDirExists(t, rig.Path(copiesDir+"/gone"))
	assert.DirExists(t, rig.Path(copiesDir+"/recent"))
}

func TestAnyNameGivesAValidDistinctPod(t *testing.T) {
	r := &Runner{options: Options{Installation: "one"}}
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.OneOf(rapid.String(), rapid.StringMatching(`[-._A-Za-z0-9]{0,128}`)).Draw(t, "name")
		assert.Empty(t, validation.IsDNS1123Label(r.podName(name, "a")))
		assert.NotEqual(t, r.podName(name, "a"), r.podName(name, "A"))
		assert.Empty(t, validation.IsValidLabelValue(labelValue(name)))
	})
}
