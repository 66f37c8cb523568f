package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/api"
	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/layout"
	"hubkeeper/internal/runstate"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/testbed"
)

func dataDirOf(h *hubtest.Hub) string { return h.Env["HUBKEEPER_DATA_DIR"] }

// mountOver hides dir until the test ends, or uncover is called.
func mountOver(t *testing.T, dir, source, kind string, flags uintptr, options string) (uncover func()) {
	t.Helper()
	if os.Getuid() != 0 {
		t.Skip("taking a disk away takes root, to mount over it")
	}
	require.NoError(t, syscall.Mount(source, dir, kind, flags, options))
	uncover = sync.OnceFunc(func() { require.NoError(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	t.Cleanup(uncover)
	return uncover
}

// emptyMountPoint is what a host sees when its storage is not mounted.
func emptyMountPoint(t *testing.T, dir string) (uncover func()) {
	t.Helper()
	return mountOver(t, dir, "tmpfs", "tmpfs", 0, "mode=755")
}

// deadMount has no server, so every call to it hangs. After goStale, every call fails.
func deadMount(t *testing.T, dir string) (goStale, uncover func()) {
	t.Helper()
	device, err := os.OpenFile("/dev/fuse", os.O_RDWR, 0)
	if err != nil {
		t.Skip("a file system that hangs takes FUSE: ", err)
	}
	goStale = sync.OnceFunc(func() { require.NoError(t, device.Close()) })
	uncover = mountOver(t, dir, "dead", "fuse", 0, fmt.Sprintf("fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other", device.Fd()))
	t.Cleanup(goStale)
	return goStale, uncover
}

func namesIn(t *testing.T, dir string) (names []string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func stopServing(t *testing.T, p *hubtest.Process) {
	t.Helper()
	require.NoError(t, p.Signal(syscall.SIGTERM))
	<-p.Exited
}

// assertRefusesToServe also asks doctor, which must say the same.
func assertRefusesToServe(t *testing.T, h *hubtest.Hub, pattern string) {
	t.Helper()
	before := namesIn(t, dataDirOf(h))
	output := h.Run("", "serve")
	assert.Equal(t, 1, output.Status)
	assert.Regexp(t, `^hubkeeper: [^\n]*`+pattern+`[^\n]*\n$`, output.Stderr)
	assertFindings(t, diagnose(t, h), "fault storage: .*"+pattern)
	assert.Equal(t, before, namesIn(t, dataDirOf(h)))
}

func awaitStorage(t *testing.T, h *hubtest.Hub, up float64) {
	t.Helper()
	paged{h, t}.awaitMetric(`dependency_up{dependency="storage"}`, up)
}

func TestStorageThatIsNotTheInstallationsIsRefused(t *testing.T) {
	t.Parallel()
	h := hubtest.New(t, scripted.Echo, "HUBKEEPER_API_TOKEN=", "HUBKEEPER_RUNNER=process", "PATH="+hubtest.BuildStandIn(t)+":/usr/bin:/bin")
	other := hubtest.New(t, scripted.Echo, hubtest.EmptyDatabase(t))
	serving := h.Spawn()
	h.OK("send", "ops", "hello")
	assertFindings(t, diagnose(t, h), "ok storage: .*has this installation's mark")
	stopServing(t, serving)

	uncover := emptyMountPoint(t, dataDirOf(h))
	assertRefusesToServe(t, h, "empty mount point.*mount the installation's storage")
	uncover()

	with := func(name, value, pattern string) {
		right := h.Env[name]
		h.Env[name] = value
		assertRefusesToServe(t, h, pattern)
		h.Env[name] = right
	}
	with("DATABASE_URL", other.Env["DATABASE_URL"], "belongs to installation.*set DATABASE_URL")
	assert.Zero(t, hubValue[int](t, other.Env["DATABASE_URL"], `SELECT count(*) FROM pg_stat_user_tables`))
	with("DATABASE_URL", "", "has no private database.*set DATABASE_URL")
	other.Serve()
	with("HUBKEEPER_DATA_DIR", dataDirOf(other), "belongs to installation.*HUBKEEPER_DATA_DIR")

	h.Spawn()
	h.OK("send", "ops", "again")
	assertNothingSpent(t, h)
}

func TestStorageThatGoesAwayIsWaitedOut(t *testing.T) {
	t.Parallel()
	for name, takeAway := range map[string]func(*testing.T, string) (bringBack func()){
		"unmounted": emptyMountPoint,
		"stale": func(t *testing.T, dir string) func() {
			goStale, uncover := deadMount(t, dir)
			goStale()
			return uncover
		},
		"hung": func(t *testing.T, dir string) func() {
			goStale, uncover := deadMount(t, dir)
			return func() { uncover(); goStale() }
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := map[string]vendor{"unmounted": onClaude, "stale": eitherCLI, "hung": eitherCLI}[name]
			h := paged{p.start(t, obey(nil)), t}
			h.Reply("asleep", "the word is wombat")
			h.Sleep("asleep")
			inMidTurn := postUntilTool(t, h.Hub, "busy")
			bringBack := takeAway(t, dataDirOf(h.Hub))
			if name == "hung" {
				awaitStorage(t, h.Hub, 0) // A wake that is caught in the hang cannot tell its sender.
			}
			waiting, first := h.Post("asleep", "which word?"), h.Post("new", "hello")
			for _, id := range []string{waiting, first, inMidTurn} {
				assert.Contains(t, awaitNotice(t, h.Hub, id), "the host cannot reach its storage; the message is kept")
			}
			awaitStorage(t, h.Hub, 0)
			h.awaitWhy("asleep", string(runstate.NoStorage), "is not usable", "Mount the data directory")
			status := h.Run("", "status")
			assert.Equal(t, 2, status.Status)
			assert.Contains(t, status.Stdout, "is not usable")
			assert.NotContains(t, status.Stdout, "nearly full")
			code, body := h.get("/readyz")
			assert.Equal(t, http.StatusServiceUnavailable, code, body)
			for _, command := range [][]string{{"rotate", "asleep"}, {"export", "asleep", t.TempDir()}, {"backup", t.TempDir() + "/b"}, {"rm", "--purge", "-y", "asleep"}} {
				assert.Contains(t, h.Run("", command...).Stderr, "is not usable", command)
			}
			assert.Equal(t, 2, hubValue[int](t, h.Env["DATABASE_URL"], `SELECT count(*) FROM runs`))
			if name == "unmounted" {
				assert.Empty(t, namesIn(t, dataDirOf(h.Hub)))
			}

			bringBack()
			assert.Equal(t, carriedOn, requireAnswered(t, h.Hub, inMidTurn).Reply)
			requireAnswered(t, h.Hub, first)
			requireAnswered(t, h.Hub, waiting)
			assert.Contains(t, h.RequestFor("which word?"), "wombat")
			assertNothingSpent(t, h.Hub)
			code, body = h.get("/readyz")
			assert.Equal(t, http.StatusOK, code, body)
		})
	}
}

// The files vanish under a warm container's open folder, just before the check that follows its turn.
func TestStorageThatEmptiesUnderAWarmTurnRescuesNothing(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	h := hubtest.Start(t, obey(release))
	h.Reply("ops", "the word is wombat")
	id := postUntilModel(t, h, "ops", "hold on")
	data, away := dataDirOf(h), testbed.Dir(t)
	projects := filepath.Join(h.ConfigDir("ops"), "projects")
	require.NoError(t, os.Rename(filepath.Join(data, layout.MarkFile), away+"/mark"))
	require.NoError(t, os.Rename(projects, away+"/projects"))
	close(release)
	awaitSleep(h, "ops")
	require.NoError(t, os.RemoveAll(projects)) // The CLI may have begun another.
	require.NoError(t, os.Rename(away+"/projects", projects))
	require.NoError(t, os.Rename(away+"/mark", filepath.Join(data, layout.MarkFile)))
	requireAnswered(t, h, id)
	h.Reply("ops", "which word?")
	assert.Contains(t, h.RequestFor("which word?"), "wombat")
	assertNothingSpent(t, h)
}

func TestStorageThatOneHostLacksLeavesTheWorkToAnother(t *testing.T) {
	t.Parallel()
	blind := hubtest.NewOnStandIn(t, "HUBKEEPER_HOST_ID=blind", "HUBKEEPER_API_TOKEN=")
	blind.Spawn()
	blind.OK("send", "ops", "first")
	sighted := hubtest.New(t, nil, "HUBKEEPER_RUNNER=process", "PATH="+blind.Env["PATH"], "HUBKEEPER_HOST_ID=sighted",
		"DATABASE_URL="+blind.Env["DATABASE_URL"], "HUBKEEPER_DATA_DIR="+testbed.Dir(t))
	mountOver(t, dataDirOf(sighted), dataDirOf(blind), "", syscall.MS_BIND, "")
	require.NoError(t, syscall.Mount("", dataDirOf(sighted), "", syscall.MS_PRIVATE, ""))
	sighted.Serve()
	emptyMountPoint(t, dataDirOf(blind))
	awaitStorage(t, blind, 0)
	sighted.Until("ops", func(c api.Conversation) bool { return c.Host != "blind" })

	// The token's file is out of sight too.
	assert.Contains(t, blind.Run("", "status").Stdout, "is not usable")
	for i := range 5 {
		message := commandJSON[api.Message](t, blind.OK("send", "--json", fmt.Sprint("hub-", i), "hello"))
		assert.Empty(t, message.Notice)
	}
	blind.OK("send", "ops", "second")
	assert.Equal(t, []string{"first", "second"}, sighted.Ran("ops"))
	assert.Contains(t, blind.Run("", "recover", "--yes").Stderr, "in use on host sighted:")
	assert.Empty(t, namesIn(t, dataDirOf(blind)))
	assertNothingSpent(t, blind)
}

// releasedCommit is the last release that did not mark its data directory.
const releasedCommit = "5e93e7a"

func TestStorageOfTheReleaseBeforeMarksOpensWhole(t *testing.T) {
	t.Parallel()
	if exec.CommandContext(t.Context(), "git", "cat-file", "-e", releasedCommit).Run() != nil {
		t.Skip("this checkout lacks the history")
	}
	source := testbed.Dir(t)
	build := exec.CommandContext(t.Context(), "bash", "-c", `git -C ../.. archive $1 | tar -xC $2 && cd $2 &&
		CGO_ENABLED=0 go build -trimpath -buildvcs=false -ldflags='-s -w' ./cmd/hubkeeper`, "-", releasedCommit, source)
	output, err := build.CombinedOutput()
	require.NoError(t, err, string(output))
	released := func(h *hubtest.Hub, args ...string) *exec.Cmd {
		cmd := h.Command(t.Context(), args...)
		cmd.Path, cmd.Stderr = filepath.Join(source, "hubkeeper"), &h.Log
		return cmd
	}

	h, backup := hubtest.New(t, scripted.Echo, hubtest.EmptyDatabase(t)), filepath.Join(t.TempDir(), "backup")
	serving := released(h, "serve")
	require.NoError(t, serving.Start())
	hubtest.Eventually(t, "the release to serve", func() bool { return released(h, "ls").Run() == nil })
	for _, args := range [][]string{{"send", "ops", "hello"}, {"rotate", "ops"}, {"send", "ops", "the word is wombat"}, {"stop", "ops"}, {"backup", backup}} {
		require.NoError(t, released(h, args...).Run(), args)
	}
	require.NoError(t, serving.Process.Signal(syscall.SIGTERM))
	require.NoError(t, serving.Wait())

	const schema = `SELECT max(version_id) FROM hubkeeper_schema`
	before := hubValue[int](t, h.Env["DATABASE_URL"], schema)
	uncover := emptyMountPoint(t, dataDirOf(h))
	assertRefusesToServe(t, h, "0 of the 1 conversations")
	uncover()
	assert.Equal(t, before, hubValue[int](t, h.Env["DATABASE_URL"], schema), "the release could no longer start")

	restored := hubtest.New(t, scripted.Echo, hubtest.EmptyDatabase(t))
	restored.OK("restore", backup)
	for _, h := range []*hubtest.Hub{h, restored} {
		h.Serve()
		h.OK("resume")
		h.Reply("ops", "which word?")
		assert.Contains(t, h.RequestFor("which word?"), "wombat")
		assert.Equal(t, 2, h.Show("ops").Session.Generation)
		h.OK("archive", "verify")
		assert.Equal(t, hubValue[string](t, h.Env["DATABASE_URL"], `SELECT id::text FROM installation`),
			strings.TrimSpace(hubtest.ReadFile(t, filepath.Join(dataDirOf(h), layout.MarkFile))))
	}
}
