// Package testbed hands tests the real parts that the `with` script beside it has prepared.
package testbed

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// DockerHost is the engine's address, or empty for the default one.
func DockerHost() string { return os.Getenv("DOCKER_HOST") }

// DockerSocket is the path of the engine's socket.
func DockerSocket() string {
	return strings.TrimPrefix(cmp.Or(DockerHost(), "/var/run/docker.sock"), "unix://")
}

// Image is the agent image.
func Image(t testing.TB) string { return part(t, "TESTBED_IMAGE") }

// BrowserImage is the agent image with Debian's Chromium.
func BrowserImage(t testing.TB) string { return part(t, "TESTBED_BROWSER_IMAGE") }

// Binary is a static build of hubkeeper.
func Binary(t testing.TB) string { return part(t, "TESTBED_BINARY") }

// CLIDir is the folder that holds the vendors' CLIs, as fetched for the tests.
func CLIDir(t testing.TB) string { return part(t, "TESTBED_CLI_DIR") }

// CacheDir is kept between runs.
func CacheDir(t testing.TB) string { return part(t, "TESTBED_DIR") }

// JudgesDir is the folder whose node_modules holds the outside programs that tests compare against.
func JudgesDir(t testing.TB) string { return filepath.Join(CacheDir(t), "judges") }

func part(t testing.TB, variable string) string {
	t.Helper()
	value := os.Getenv(variable)
	require.NotEmpty(t, value, "this test needs the real parts: run `make test`, or `internal/testbed/with --judges go test ...`")
	return value
}

// Scratch is the folder in which scratch folders are made.
func Scratch() string { return cmp.Or(os.Getenv("TESTBED_SCRATCH"), "/tmp") }

// Dir is a scratch folder whose path is short enough for a socket, and which an agent's user can pass through.
func Dir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp(Scratch(), "hk") //nolint:usetesting // TempDir's parent is closed to other users.
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	require.NoError(t, os.Chmod(dir, 0o711))
	return dir
}

// BuildStatic returns a folder that holds a command, built so that a container can mount it.
func BuildStatic(t testing.TB, command string) string {
	t.Helper()
	dir := Dir(t)
	build := exec.CommandContext(t.Context(), "go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", dir, command)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	output, err := build.CombinedOutput()
	require.NoError(t, err, string(output))
	return dir
}

// SmallDisk mounts a file system of the given size, such as "1m", on dir, and returns a way to resize it.
func SmallDisk(t testing.TB, dir, size string) (resize func(size string)) {
	t.Helper()
	if os.Getuid() != 0 {
		t.Skip("filling a disk of the test's own takes root, to mount it")
	}
	require.NoError(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "mode=755,size="+size))
	t.Cleanup(func() { require.NoError(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	return func(size string) {
		require.NoError(t, syscall.Mount("tmpfs", dir, "tmpfs", syscall.MS_REMOUNT, "size="+size))
	}
}
