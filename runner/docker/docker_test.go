package docker

import (
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"hubkeeper/internal/testbed"
	"hubkeeper/runner"
	"hubkeeper/runner/runnertest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func openOn(host string) runnertest.Open {
	return func(site runnertest.Site) (runner.Runner, error) {
		return New(Options{
			Host: host, Installation: site.Installation, HostID: site.HostID, DataDir: site.DataDir, RunDir: site.RunDir, Shim: site.Shim,
		})
	}
}

func newRig(t testing.TB, changes ...func(*runnertest.Site)) (*runnertest.Rig, *client.Client) {
	rig := runnertest.NewRig(t, openOn(testbed.DockerHost()), changes...)
	return rig, rig.Runner.(*Runner).engine()
}

func containerOf(job *runnertest.Job) string { return job.Run.(*run).id }

func TestContract(t *testing.T) { runnertest.Contract(t, openOn(testbed.DockerHost())) }

func TestContainerIsLockedDown(t *testing.T) {
	rig, engine := newRig(t)
	job := rig.Job(`
		grep -E '^(CapBnd|CapEff|NoNewPrivs|Seccomp):' /proc/self/status
		echo interfaces: $(grep -o '^ *[a-z0-9]*:' /proc/net/dev)
		echo read-only: $(for file in /var/tmp/x conversations/x; do touch $file 2>&1 | grep -c Read-only; done) $(grep -c "/.hubkeeper/hubkeeper ro," /proc/self/mountinfo)
		cp /bin/echo /tmp/echo && /tmp/echo programs run from /tmp
		echo $(whoami) $(id -gn) $(getent hosts $HOSTNAME) parent $PPID
		head -c 1 /proc/1/environ 2>&1 | grep -o 'Permission denied'`)
	job.Spec.Limits = runner.Limits{MemoryBytes: 256 << 20, Pids: 64}
	assert.Equal(t, []string{
		"CapEff:\t0000000000000000", "CapBnd:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2",
		"interfaces: lo:",
		"read-only: 1 1 1",
		"programs run from /tmp",
		"agent agent 127.0.0.1 localhost hubkeeper parent 1",
		"Permission denied",
	}, strings.Split(strings.TrimSpace(job.Start().Output()), "\n"))

	found, err := engine.ContainerInspect(rig.Ctx, containerOf(job))
	require.NoError(t, err)
	assert.Equal(t, "none", found.HostConfig.LogConfig.Type)
	assert.EqualValues(t, 64, *found.HostConfig.PidsLimit)
	assert.EqualValues(t, 256<<20, found.HostConfig.Memory)
	assert.Subset(t, found.Config.Labels, map[string]string{
		labelInstallation: rig.Installation, labelHost: rig.HostID, labelRun: job.Spec.RunID, labelConversation: "ops",
	})
}

const memoryHog = `tail /dev/zero`

func TestOutOfMemoryIsNamed(t *testing.T) {
	rig, _ := newRig(t)
	job := rig.Job(`exec ` + memoryHog)
	job.Spec.Limits.MemoryBytes = 48 << 20
	_, exit := job.Start().Finish()
	assert.Equal(t, runner.OutOfMemory, exit.Reason)
}

func TestAToolOutOfMemoryDoesNotEndOrRenameTheRun(t *testing.T) {
	rig, _ := newRig(t)
	job := rig.Job(memoryHog + `; echo $?; exec cat`)
	job.Spec.Limits.MemoryBytes = 48 << 20
	assert.Equal(t, "137", job.Start().Line())
	require.NoError(t, job.Signal(rig.Ctx, runner.Kill))
	_, exit := job.Finish()
	assert.Equal(t, runner.Killed, exit.Reason)
}

func TestRunSurvivesReachingItsPidLimit(t *testing.T) {
	rig, _ := newRig(t)
	job := rig.Job(`exec perl -e '
		$| = 1; my $children = 0;
		while ($children < 100 and defined(my $pid = fork)) { $pid or sleep 600; $children++ }
		print $children < 32 ? "limited\n" : "unlimited\n";
		use IO::Socket::INET;
		my @all = map { IO::Socket::INET->new(substr $ENV{GATEWAY}, 7) } 1..50;
		print $_ "GET /missing HTTP/1.0\r\n\r\n" for @all;
		print scalar grep { readline($_) =~ /404/ } @all'`)
	job.Spec.Limits.Pids = 32
	assert.Equal(t, "limited\n50", job.Start().Output())
}

func TestDockerKillIsKilled(t *testing.T) {
	rig, engine := newRig(t)
	job := rig.Idle()
	require.NoError(t, engine.ContainerKill(rig.Ctx, containerOf(job), "KILL"))
	_, exit := job.Finish()
	assert.Equal(t, runner.Exit{Reason: runner.Killed, Code: 137}, exit)
}

func TestAnotherHostOnTheEngineRemovesAPausedRun(t *testing.T) {
	rig, engine := newRig(t)
	job := rig.Idle()
	require.NoError(t, engine.ContainerPause(rig.Ctx, containerOf(job)))
	other := rig.Sibling(func(s *runnertest.Site) { s.HostID = "host-b" })
	twin := other.Job(`true`)
	twin.Spec.RunID = job.Spec.RunID
	runnertest.RequireCause(t, twin.TryStart(rig.Ctx), runner.StartRefused, "earlier run")

	assert.Equal(t, runner.Alive, other.Runner.State(rig.Ctx, job.Spec.RunID))
	require.NoError(t, other.Runner.Remove(rig.Ctx, job.Spec.RunID))
	assert.False(t, rig.DescendantAlive())
}

func TestContainersThatNeverStartedAreReapedOnlyByExactLabel(t *testing.T) {
	rig, engine := newRig(t)
	r := rig.Runner.(*Runner)
	create := func(runID, installation string) string {
		spec := rig.Job(`true`).Spec
		spec.RunID = runID
		config := r.containerConfig(spec)
		config.Labels[labelInstallation] = installation
		created, err := engine.ContainerCreate(rig.Ctx, config, nil, nil, nil, r.containerName(runID))
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, r.removeContainer(rig.Ctx, created.ID)) })
		return created.ID
	}
	create("ours", rig.Installation)
	lookalike := create("theirs", rig.Installation+"-2")

	assert.Equal(t, []string{"ours"}, rig.List())
	assert.Equal(t, runner.Dead, r.State(rig.Ctx, "ours"))
	require.NoError(t, r.Remove(rig.Ctx, "ours"))
	require.NoError(t, r.Remove(rig.Ctx, "theirs"))
	assert.Empty(t, rig.List())
	found, err := engine.ContainerInspect(rig.Ctx, lookalike)
	require.NoError(t, err)
	assert.Equal(t, container.StateCreated, found.State.Status)
}

func requireCannotStart(t *testing.T, rig *runnertest.Rig, job *runnertest.Job, cause runner.Cause, says string) {
	t.Helper()
	runnertest.RequireCause(t, rig.Runner.Check(rig.Ctx, job.Spec.Image), cause, says)
	runnertest.RequireCause(t, job.TryStart(rig.Ctx), cause, says)
	left, err := rig.Runner.(*Runner).folders.List()
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestMissingImageSaysHowToBuildIt(t *testing.T) {
	rig, _ := newRig(t)
	job := rig.Job(`true`)
	job.Spec.Image = "hubkeeper-test-missing:none"
	requireCannotStart(t, rig, job, runner.ImageMissing, "hubkeeper image build")
}

func TestDynamicShimIsRefused(t *testing.T) {
	rig, _ := newRig(t, func(s *runnertest.Site) { s.Shim = "/bin/bash" })
	requireCannotStart(t, rig, rig.Job(`true`), runner.ShimUnusable, "dynamically linked")
}

func TestRefusedStartLeavesNothing(t *testing.T) {
	rig, _ := newRig(t)
	job := rig.Job(`true`)
	job.Spec.Mounts[0].Target = "/bin/bash" // The engine creates this container, and then cannot start it.
	runnertest.RequireCause(t, job.TryStart(rig.Ctx), runner.StartRefused, "Docker refused")
	assert.Empty(t, rig.List())
}

func TestEngineDownIsUnknownNotDead(t *testing.T) {
	dir := testbed.Dir(t)
	hangsUp, err := net.Listen("unix", filepath.Join(dir, "hangs-up.sock"))
	require.NoError(t, err)
	defer hangsUp.Close()
	go func() {
		for conn, err := hangsUp.Accept(); err == nil; conn, err = hangsUp.Accept() {
			_ = conn.Close()
		}
	}()
	for _, socket := range []string{"missing.sock", "hangs-up.sock"} {
		host := fmt.Sprintf("unix://%s/%s", dir, socket)
		rig := runnertest.NewRig(t, openOn(host))
		requireCannotStart(t, rig, rig.Job(`true`), runner.EngineDown, host)
		assert.Equal(t, runner.Unknown, rig.Runner.State(rig.Ctx, "run"))
		assert.Error(t, rig.Runner.Remove(rig.Ctx, "run"))
		runnertest.RequireCause(t, BuildImage(rig.Ctx, Build{Host: host, Tag: "none"}), runner.EngineDown, host)
	}
}

func TestMalformedDockerHostIsNamed(t *testing.T) {
	_, err := New(Options{Host: "nonsense"})
	assert.ErrorContains(t, err, "DOCKER_HOST")
}

func BenchmarkStartToFirstLine(b *testing.B) {
	rig, _ := newRig(b)
	for b.Loop() {
		job := rig.Job(`echo ready; exec cat`).Start()
		job.Line()
		b.StopTimer()
		require.NoError(b, rig.Runner.Remove(rig.Ctx, job.Spec.RunID))
		b.StartTimer()
	}
}
