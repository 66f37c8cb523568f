package process

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"hubkeeper/internal/shim/proc"
	"hubkeeper/runner"
	"hubkeeper/runner/runnertest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func open(site runnertest.Site) (runner.Runner, error) {
	return New(Options{Installation: site.Installation, HostID: site.HostID, DataDir: site.DataDir, RunDir: site.RunDir, Shim: site.Shim})
}

func TestContract(t *testing.T) { runnertest.Contract(t, open) }

func shimOf(job *runnertest.Job) *os.Process { return job.Run.(*run).shim.Process }

func TestAStoppedShimIsStillRemoved(t *testing.T) {
	rig := runnertest.NewRig(t, open)
	job := rig.Idle()
	require.NoError(t, shimOf(job).Signal(syscall.SIGSTOP))
	require.NoError(t, rig.Runner.Remove(rig.Ctx, job.Spec.RunID))
	assert.False(t, rig.DescendantAlive())
}

func TestWhatAKilledShimLeavesIsKilledToo(t *testing.T) {
	rig := runnertest.NewRig(t, open)
	job := rig.Idle()
	require.NoError(t, shimOf(job).Kill())
	_, exit := job.Finish()
	assert.Equal(t, runner.Killed, exit.Reason)
	assert.False(t, rig.DescendantAlive())
}

func TestARecycledPidIsNotSignalled(t *testing.T) {
	rig := runnertest.NewRig(t, open)
	r := rig.Runner.(*Runner)
	bystander := &exec.Cmd{Path: "/bin/sleep", Args: []string{"sleep", "600"}, Env: []string{}}
	require.NoError(t, bystander.Start())
	pid := bystander.Process.Pid
	stat, err := proc.StatOf(pid)
	require.NoError(t, err)

	beforeReboot := &Runner{bootID: "another"}
	for _, record := range []string{r.identity(pid, proc.Stat{Started: "1"}), beforeReboot.identity(pid, stat), ""} {
		require.NoError(t, os.MkdirAll(filepath.Dir(r.recordPath("old")), 0o700))
		require.NoError(t, os.WriteFile(r.recordPath("old"), []byte(record), 0o600))
		assert.Equal(t, runner.Dead, r.State(rig.Ctx, "old"))
		require.NoError(t, r.Remove(rig.Ctx, "old"))
	}
	require.NoError(t, bystander.Process.Signal(syscall.SIGTERM))
	assert.EqualError(t, bystander.Wait(), "signal: terminated")
}

func TestAWorkspaceThatTheAgentCannotEnterIsExplained(t *testing.T) {
	rig := runnertest.NewRig(t, open)
	job := rig.Job(`true`)
	job.Spec.Mounts = nil
	require.NoError(t, os.Chmod(rig.Path("workspace"), 0o600))
	runnertest.RequireCause(t, job.TryStart(rig.Ctx), runner.StartRefused, "can enter "+rig.Path("workspace"))
	assert.Empty(t, rig.List())
}
