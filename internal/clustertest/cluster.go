//go:build cluster

// Package clustertest installs the chart on the test bed's throwaway cluster, and tests it there as an operator would:
// with helm, kubectl and the API. It runs under `internal/testbed/cluster run`.
package clustertest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"
)

// The cluster's nodes. The test reaches Services through the first, so only the second may be cut off.
const (
	Node1 = "node-1"
	Node2 = "node-2"
)

// Here is the address at which pods reach the test.
const Here = "10.200.0.1"

// Object is a manifest, or a part of one.
type Object = map[string]any

// stateDir also keeps a test from using any other cluster: only the script sets both variables.
func stateDir(t testing.TB) string {
	dir := os.Getenv("TESTBED_CLUSTER")
	require.True(t, dir != "" && os.Getenv("KUBECONFIG") == dir+"/kubeconfig", "this test needs the throwaway cluster: run `make test-cluster`")
	return dir
}

// try returns a program's stdout. The error has its stderr.
func try(t testing.TB, stdin string, argv ...string) (string, error) {
	const patience = 5 * time.Minute
	stateDir(t)
	// Clean-ups call this after the test's context has ended.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), patience)
	defer cancel()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", argv[0], err, strings.TrimSpace(stderr.String()))
	}
	return string(stdout), err
}

func must(t testing.TB, argv ...string) string {
	t.Helper()
	stdout, err := try(t, "", argv...)
	require.NoError(t, err, "%s\n%s", argv, stdout)
	return stdout
}

// JSON encodes a value for a command line or a manifest.
func JSON(t testing.TB, value any) string {
	text, err := json.Marshal(value)
	require.NoError(t, err)
	return string(text)
}
