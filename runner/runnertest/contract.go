package runnertest

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/agentfs"
	"hubkeeper/runner"
)

// Contract runs every behaviour that the supervisor relies on, each on a rig of its own.
func Contract(t *testing.T, open Open) {
	for name, behaviour := range map[string]func(*testing.T, *Rig){
		"stdio carries long lines and keeps stderr apart": stdioCarriesLongLines,
		"the environment starts from scratch":             environmentStartsFromScratch,
		"the gateway is reached through the shim":         gatewayIsReached,
		"mounts belong to an unprivileged agent":          mountsBelongToTheAgent,
		"what stands in a mount's place is kept":          whatStandsInAMountsPlaceIsKept,
		"a symlink in a mount's place is not followed":    symlinkInAMountsPlaceIsNotFollowed,
		"host folders and files are shared, then dropped": hostPathsAreSharedThenDropped,
		"a missing host path is explained":                missingHostPathIsExplained,
		"a shell has the CLI's place and gateway":         shellStandsBesideTheCLI,
		"a closed shell leaves no process":                closedShellLeavesNoProcess,
		"a shell ends with its run":                       shellEndsWithItsRun,
		"a missing CLI gets one line":                     missingCLIGetsOneLine,
		"a bad spec is refused":                           badSpecIsRefused,
		"an unusable shim is explained":                   unusableShimIsExplained,
		"an upgrade on disk does not break starts":        upgradeDoesNotBreakStarts,
		"a long run folder still takes a socket":          longRunFolderTakesASocket,
		"no descendant outlives its run":                  noDescendantOutlivesItsRun,
		"orphans are reaped":                              orphansAreReaped,
		"the CLI does not start without a lease":          noStartWithoutALease,
		"the agent cannot disturb the lease":              agentCannotDisturbTheLease,
		"an ended run takes no input":                     endedRunTakesNoInput,
		"closing unblocks the streams":                    closingUnblocksTheStreams,
		"a cancelled start leaves nothing":                cancelledStartLeavesNothing,
		"a run is listed until it is removed":             runIsListedUntilRemoved,
		"a run cannot start twice":                        runCannotStartTwice,
		"another installation is untouched":               anotherInstallationIsUntouched,
		"a later supervisor reaps its predecessor's run":  laterSupervisorReaps,
	} {
		t.Run(name, func(t *testing.T) { behaviour(t, NewRig(t, open)) })
	}
}

func stdioCarriesLongLines(t *testing.T, rig *Rig) {
	job := rig.Job(`echo diagnostics >&2; head -n 1; printf unfinished; echo last words >&2; exit 7`).Start()
	line := strings.Repeat("é\x00\xff😀", 1<<20)
	written := make(chan error, 1)
	go func() {
		_, err := io.WriteString(job, line+"\n")
		written <- err
	}()
	assert.True(t, job.Line() == line, "the line came back changed")
	require.NoError(t, <-written)
	rest, exit := job.Finish()
	assert.Equal(t, "unfinished", rest)
	assert.Equal(t, runner.Exit{Reason: runner.Exited, Code: 7}, exit)
	assert.Equal(t, "diagnostics\nlast words\n", job.Stderr())
}

func environmentStartsFromScratch(t *testing.T, rig *Rig) {
	t.Setenv("SUPERVISOR_SECRET", "made-up")
	job := rig.Job(`env; echo descriptors: $(ls /proc/self/fd)`)
	job.Spec.Env = []string{"GREETING=it's $HOME; a=b"}
	output := job.Start().Output()
	assert.Contains(t, output, "GREETING=it's $HOME; a=b\n")
	assert.Contains(t, output, "HOME="+rig.Runner.Locate(job.Spec.Home)+"\n")
	assert.NotContains(t, output, "SUPERVISOR_SECRET")
	assert.Contains(t, output, "descriptors: 0 1 2 3\n", "stdio, and the folder that ls is reading")
}

func gatewayIsReached(t *testing.T, rig *Rig) {
	job := rig.Job(`echo "$GATEWAY"; echo "$0"; head -c 3000000 /dev/zero | curl -sS --data-binary @- "$GATEWAY/count"`)
	job.Spec.Argv = append(job.Spec.Argv, "--url="+runner.GatewayURL+"/v1")
	job.Routes.HandleFunc("/count", func(w http.ResponseWriter, r *http.Request) {
		count, _ := io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, count)
	})
	url := job.Start().Line()
	assert.Regexp(t, `^http://127\.0\.0\.1:\d+$`, url)
	assert.Equal(t, "--url="+url+"/v1\n3000000", job.Output())
}

func mountsBelongToTheAgent(t *testing.T, rig *Rig) {
	rig.Put("archive/1.md", "history\n")
	job := rig.Job(`set -e; id -u; pwd -P; cat conversations/1.md "$0/1.md"; touch made ~/made`)
	job.Spec.Argv = append(job.Spec.Argv, rig.Runner.Locate(job.Spec.Mounts[0]))
	uid, gid := agentfs.Owner()
	require.NotZero(t, uid)
	assert.Equal(t, fmt.Sprintf("%d\n%s\nhistory\nhistory\n", uid, rig.Runner.Locate(job.Spec.Workspace)), job.Start().Output())
	for _, name := range []string{"workspace/made", "home/made", "workspace/conversations"} {
		info, err := os.Lstat(rig.Path(name))
		require.NoError(t, err)
		owner := info.Sys().(*syscall.Stat_t)
		assert.Equal(t, []int{uid, gid}, []int{int(owner.Uid), int(owner.Gid)}, name)
	}
}

func whatStandsInAMountsPlaceIsKept(t *testing.T, rig *Rig) {
	rig.Put("archive/1.md", "history\n")
	rig.Put("workspace/conversations", "the agent's notes\n")
	assert.Equal(t, "history\nthe agent's notes\n", rig.Job(`cat conversations/1.md conversations.moved-*`).Start().Output())
}

func symlinkInAMountsPlaceIsNotFollowed(t *testing.T, rig *Rig) {
	elsewhere := t.TempDir()
	rig.Put("archive/1.md", "history\n")
	require.NoError(t, os.Symlink(elsewhere, rig.Path("workspace/conversations")))
	assert.Equal(t, "history\n", rig.Job(`cat conversations/1.md`).Start().Output())

	require.NoError(t, os.Symlink(elsewhere, rig.Path("workspace/parent")))
	job := rig.Job(`true`)
	job.Spec.Mounts[0].Target = "/workspace/parent/conversations"
	RequireCause(t, job.TryStart(rig.Ctx), runner.StartRefused, "workspace/parent")
	entries, err := os.ReadDir(elsewhere)
	require.NoError(t, err)
	assert.Empty(t, entries)
}

func missingCLIGetsOneLine(t *testing.T, rig *Rig) {
	job := rig.Job("")
	job.Spec.Argv = []string{"no-such-cli", "--version"}
	_, exit := job.Start().Finish()
	assert.Equal(t, runner.Exit{Reason: runner.Exited, Code: 127}, exit)
	assert.Regexp(t, `^hubkeeper shim: cannot run "no-such-cli" .*install it.*\n$`, job.Stderr())
}

func badSpecIsRefused(t *testing.T, rig *Rig) {
	for says, spoil := range map[string]func(*runner.Spec){
		`run id "../x"`:  func(s *runner.Spec) { s.RunID = "../x" },
		"no command":     func(s *runner.Spec) { s.Argv = nil },
		`"../outside"`:   func(s *runner.Spec) { s.Home.Source = "../outside" },
		"no such file":   func(s *runner.Spec) { s.Workspace.Source = "missing" },
		`at "relative":`: func(s *runner.Spec) { s.Mounts[0].Target = "relative" },
	} {
		job := rig.Job(`true`)
		spoil(&job.Spec)
		assert.ErrorContains(t, job.TryStart(rig.Ctx), says)
	}
	assert.Empty(t, rig.List())
	assert.Error(t, rig.Runner.Remove(rig.Ctx, ".."))
}

func unusableShimIsExplained(t *testing.T, rig *Rig) {
	rig.Put("script", "#!/bin/sh\n")
	foreign, err := os.ReadFile(rig.Shim)
	require.NoError(t, err)
	copy(foreign[18:], []byte{22, 0}) // The ELF header's machine, as s390.
	rig.Put("foreign", string(foreign))
	for name, says := range map[string]string{"script": "not a Linux executable", "foreign": "EM_S390", "missing": "no such file"} {
		broken := rig.Sibling(func(s *Site) { s.Shim = rig.Path(name) })
		job := broken.Job(`true`)
		RequireCause(t, broken.Runner.Check(rig.Ctx, job.Spec.Image), runner.ShimUnusable, says)
		RequireCause(t, job.TryStart(rig.Ctx), runner.ShimUnusable, "make build")
	}
}

func upgradeDoesNotBreakStarts(t *testing.T, rig *Rig) {
	binary, err := os.ReadFile(rig.Shim)
	require.NoError(t, err)
	rig.Put("installed", string(binary))
	upgraded := rig.Sibling(func(s *Site) { s.Shim = rig.Path("installed") })
	rig.Put("download", "half of a new version")
	require.NoError(t, os.Rename(rig.Path("download"), rig.Path("installed")))
	assert.Equal(t, "ran\n", upgraded.Job(`echo ran`).Start().Output())

	require.NoError(t, os.RemoveAll(rig.RunDir), "as a cleaner of temporary files would")
	require.NoError(t, os.RemoveAll(rig.Path("shim")))
	assert.Equal(t, "ran\n", upgraded.Job(`echo ran`).Start().Output())
}

func longRunFolderTakesASocket(t *testing.T, rig *Rig) {
	long := filepath.Join(rig.RunDir, strings.Repeat("long", 40))
	require.NoError(t, os.Mkdir(long, 0o700))
	assert.Equal(t, "ran\n", rig.Sibling(func(s *Site) { s.RunDir = long }).Job(`echo ran`).Start().Output())
}
