//go:build cluster

package kubernetes

import (
	"net/netip"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"hubkeeper/internal/shim/link"
	"hubkeeper/runner"
	"hubkeeper/runner/runnertest"
)

// sharesPorts leaves the link server to the test: the policy opens one port, and the contract has several runners at once.
type sharesPorts struct{ *Runner }

func (r sharesPorts) Close() error { return r.shim.Close() }

// TestContract runs in a pod like a supervisor's, with TMPDIR on the shared volume.
func TestContract(t *testing.T) {
	t.Setenv("TESTBED_SCRATCH", os.TempDir())
	cluster, err := inCluster()
	require.NoError(t, err)
	address := netip.MustParseAddr(os.Getenv("HUBKEEPER_KUBE_POD_IP"))
	links, err := link.NewServer(netip.AddrPortFrom(address, gatePort), netip.AddrPortFrom(address, canaryPort))
	require.NoError(t, err)
	t.Cleanup(links.Close)
	runnertest.Contract(t, func(site runnertest.Site) (runner.Runner, error) {
		opened, err := newRunner(Options{
			Installation: site.Installation, HostID: site.HostID, DataDir: site.DataDir, Shim: site.Shim, Lease: 15 * time.Second,
			Volume: os.Getenv("HUBKEEPER_KUBE_VOLUME"), Claim: os.Getenv("HUBKEEPER_KUBE_CLAIM"), Template: os.Getenv("HUBKEEPER_KUBE_TEMPLATE"),
			Pod: os.Getenv("HUBKEEPER_KUBE_POD"), PodUID: os.Getenv("HUBKEEPER_KUBE_POD_UID"),
		}, cluster, links)
		return sharesPorts{opened}, err
	})
}
