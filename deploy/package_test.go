package deploy_test

import (
	"debug/elf"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/testbed"
	"hubkeeper/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

// shell runs programs in a folder, with an environment built from scratch.
type shell struct {
	t   *testing.T
	dir string
	env []string
}

func newShell(t *testing.T, dir string, env ...string) shell {
	return shell{t, dir, append([]string{"PATH=" + os.Getenv("PATH") + ":/usr/sbin:/sbin", "HOME=" + t.TempDir()}, env...)}
}

func (s shell) try(program string, args ...string) (string, error) {
	cmd := exec.CommandContext(s.t.Context(), program, args...)
	cmd.Dir, cmd.Env = s.dir, s.env
	output, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(output)), err
}

func (s shell) run(program string, args ...string) string {
	s.t.Helper()
	output, err := s.try(program, args...)
	require.NoError(s.t, err, "%s %v: %s", program, args, output)
	return output
}

// freshClone commits the working tree elsewhere and clones that, so what is tested is what is about to be committed.
func freshClone(t *testing.T) shell {
	caches, err := exec.CommandContext(t.Context(), "go", "env", "GOCACHE", "GOMODCACHE").Output()
	require.NoError(t, err)
	build, modules, _ := strings.Cut(strings.TrimSpace(string(caches)), "\n")
	origin, clone := t.TempDir(), t.TempDir()
	git := newShell(t, "..", "GIT_DIR="+origin, "GIT_WORK_TREE=.")
	git.run("git", "init")
	git.run("git", "add", ".")
	git.run("git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-m", "Snapshot")
	sh := newShell(t, clone, "GOCACHE="+build, "GOMODCACHE="+modules, "GOPROXY=off")
	sh.run("git", "clone", "file://"+origin, ".")
	return sh
}

func only(t *testing.T, pattern string) string {
	matches, err := filepath.Glob(pattern)
	require.NoError(t, err)
	require.Len(t, matches, 1, pattern)
	return matches[0]
}

func assertRunsTheDemo(t *testing.T, program string) {
	dir := testbed.Dir(t)
	sh := newShell(t, dir, "HUBKEEPER_DATA_DIR="+dir, "DOCKER_HOST="+testbed.DockerHost(), "HUBKEEPER_IMAGE="+testbed.Image(t))
	assert.Regexp(t, `(?s)My shell says: user [1-9].*The last thing you asked was.*removed all that it started`, sh.run(program, "demo"))
}

func assertPrivate(t *testing.T, path string) {
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, fs.FileMode(0o600), info.Mode())
}

func TestAFreshCloneInstallsAndPacks(t *testing.T) {
	t.Parallel()
	clone, prefix := freshClone(t), testbed.Dir(t)
	clone.run("make", "install", "dist", "PREFIX="+prefix, "ARCHES="+runtime.GOARCH)
	dist := filepath.Join(clone.dir, "dist")

	t.Run("make install runs the demo", func(t *testing.T) {
		t.Parallel()
		assertRunsTheDemo(t, prefix+"/bin/hubkeeper")
	})
	t.Run("systemd accepts the unit", func(t *testing.T) {
		t.Parallel()
		// A misspelt key is only a warning, so the output counts too.
		assert.Empty(t, newShell(t, prefix).run("systemd-analyze", "verify", "--recursive-errors=no", prefix+"/lib/systemd/system/hubkeeper.service"))
	})
	t.Run("the deb runs the demo and keeps settings and data", func(t *testing.T) {
		t.Parallel()
		checkDeb(t, only(t, dist+"/*.deb"))
	})
	t.Run("the tarball installs commands that use the service's settings", func(t *testing.T) {
		t.Parallel()
		assert.Equal(t, 2, strings.Count(newShell(t, dist).run("sha256sum", "--check", "SHA256SUMS"), ": OK"))
		checkTarball(t, only(t, dist+"/*.tar.gz"))
	})
	t.Run("make uninstall leaves only the settings", func(t *testing.T) {
		t.Parallel()
		stage := t.TempDir()
		sh := newShell(t, clone.dir, "DESTDIR="+stage)
		sh.run("deploy/install")
		assert.Contains(t, hubtest.ReadFile(t, stage+"/usr/local/lib/systemd/system/hubkeeper.service"), "ExecStart=/usr/local/lib/")
		sh.run("make", "uninstall")
		assert.Equal(t, stage+"/etc/hubkeeper/hubkeeper.env", sh.run("find", stage, "-type", "f"))
	})
}

func checkDeb(t *testing.T, deb string) {
	root := testbed.Dir(t)
	sh := newShell(t, root)
	sh.run("mkdir", "-p", "var/lib/dpkg", "var/lib/hubkeeper")
	dpkg := func(args ...string) {
		sh.run("dpkg", append([]string{"--root=" + root, "--log=/dev/null", "--force-depends,not-root,script-chrootless"}, args...)...)
	}
	dpkg("--install", deb)
	assert.Regexp(t, `(?m)^docker:.*:hubkeeper$`, hubtest.ReadFile(t, root+"/etc/group"))
	binary, err := elf.Open(root + "/usr/lib/hubkeeper/hubkeeper")
	require.NoError(t, err)
	defer binary.Close()
	assert.Nil(t, binary.Section(".interp"), "it is static")
	assertRunsTheDemo(t, root+"/usr/bin/hubkeeper")

	settings, data := root+"/etc/hubkeeper/hubkeeper.env", root+"/var/lib/hubkeeper/api-token"
	assertPrivate(t, settings)
	for _, file := range []string{settings, data} {
		require.NoError(t, os.WriteFile(file, []byte("mine"), 0o600))
	}
	dpkg("--install", deb)
	assert.Equal(t, "mine", hubtest.ReadFile(t, settings))
	dpkg("--purge", "hubkeeper")
	assert.NoFileExists(t, settings)
	assert.NoFileExists(t, root+"/usr/bin/hubkeeper")
	assert.FileExists(t, data)
}

func checkTarball(t *testing.T, tarball string) {
	unpacked, prefix := t.TempDir(), testbed.Dir(t)
	sh := newShell(t, unpacked, "PREFIX="+prefix)
	sh.run("tar", "-xzf", tarball, "--strip-components=1")
	assert.Equal(t, hubtest.ReadFile(t, "alerts.yml"), hubtest.ReadFile(t, unpacked+"/deploy/chart/rules.yml"))
	sh.run("deploy/install")
	program, settings := prefix+"/bin/hubkeeper", prefix+"/etc/hubkeeper/hubkeeper.env"
	assertPrivate(t, settings)

	hub := hubtest.New(t, scripted.Echo, "HUBKEEPER_API_TOKEN=made-up-$HOME-token-for-this-test")
	address := hub.Serve().Address
	require.NoError(t, os.WriteFile(settings, fmt.Appendf(nil,
		"# Edited elsewhere\r\nHUBKEEPER_LISTEN=stale\r\nHUBKEEPER_INSTRUCTIONS=Never touch ran\r\nHUBKEEPER_MODEL=\r\n HUBKEEPER_LISTEN = %s \r\nHUBKEEPER_API_TOKEN=\"%s\"",
		address, hub.Env["HUBKEEPER_API_TOKEN"]), 0o600))
	sh.run("deploy/install")
	sh.run(program, "ls")
	assert.NoFileExists(t, unpacked+"/ran", "the file is not run as a script")

	output, err := newShell(t, unpacked, "HUBKEEPER_LISTEN=mine").try(program, "ls")
	require.Error(t, err)
	assert.Contains(t, output, `HUBKEEPER_LISTEN is "mine"`, "the caller's variables win")
	output, err = newShell(t, unpacked, "HUBKEEPER_DATA_DIR="+unpacked, "HUBKEEPER_LISTEN="+address).try(program, "ls")
	require.Error(t, err)
	assert.Contains(t, output, "no API token", "another installation gets none of the settings")
}

func TestInstallRefusesAPrefixThatTheUnitCannotName(t *testing.T) {
	t.Parallel()
	for _, prefix := range []string{"relative", "/with space", "/100%"} {
		output, err := newShell(t, ".", "PREFIX="+prefix, "DESTDIR="+t.TempDir()+"/").try("./install")
		require.Error(t, err)
		assert.Contains(t, output, "take an absolute path")
	}
}

func TestPackageVersionsAreValidAndSortAsCommitsDo(t *testing.T) {
	t.Parallel()
	previous := "0~"
	for i, described := range []string{
		"fc2fcd5", "2c2fcd5-dirty", "1234567", "unversioned", "topic/odd_tag", "v0.1.0-rc1", "v0.1.0-rc1-2-gfff0000", "v0.1.0",
		"v0.1.0-9-gfff0000", "v0.1.0-9-gfff0000-dirty", "v0.1.0-10-gaaa0000", "0.1.1",
	} {
		sh := newShell(t, ".", fmt.Sprint("SOURCE_DATE_EPOCH=", 1_800_000_000+i))
		version := sh.run("debian/version", described)
		assert.Empty(t, sh.run("dpkg", "--validate-version", version))
		sh.run("dpkg", "--compare-versions", previous, "lt", version)
		previous = version
	}
}
