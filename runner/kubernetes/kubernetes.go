// Package kubernetes runs each CLI in a locked-down pod, beside a supervisor that is itself in a pod.
// The API server only makes, watches and deletes pods. All else travels on the shim's link, and so outlasts an outage.
package kubernetes

import (
	"context"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"hubkeeper/internal/shim/link"
	"hubkeeper/runner"
	"hubkeeper/runner/internal/rundir"
)

// The supervisor's ports, as the chart's policies know them.
const (
	gatePort   = 8421
	canaryPort = 8422
)

// sealPatience is how long a pod waits for the network policy to take hold.
const sealPatience = 15 * time.Second

// Options configure a Runner.
type Options struct {
	Installation, HostID string
	// DataDir lies below Volume, which is where the supervisor mounts Claim.
	DataDir, Volume, Claim string
	// Shim is the path of a static hubkeeper binary. Runs use a copy, in the data directory's shim folder.
	Shim string
	// Pod, PodUID and PodIP are the supervisor's own.
	Pod, PodUID, PodIP string
	// Template is JSON with what every run's pod gets.
	Template string
	// Lease is the longest that a shim lives without a beat.
	Lease time.Duration
	// Started is when any earlier supervisor of this host had surely stopped beating.
	Started time.Time
}

// Runner is a runner.Runner in one namespace.
type Runner struct {
	options      Options
	template     template
	api          *api
	links        *link.Server
	shim         *rundir.Shim
	sealPatience time.Duration
	// keeping is apart from mu, so that a volume that hangs keeps no run from being killed.
	keeping sync.Mutex

	mu   sync.Mutex
	runs map[string]*run
	// rightsHeld is when every right was last confirmed.
	rightsHeld time.Time
}

var _ runner.Runner = (*Runner)(nil)

// New returns a Runner on the pod's own service account, without contacting the API server.
func New(options Options) (*Runner, error) {
	cluster, err := inCluster()
	if err != nil {
		return nil, err
	}
	address, err := netip.ParseAddr(options.PodIP)
	if err != nil {
		return nil, fmt.Errorf("HUBKEEPER_KUBE_POD_IP is %q, but takes this pod's address: install with the Helm chart, which sets it", options.PodIP)
	}
	links, err := link.NewServer(netip.AddrPortFrom(address, gatePort), netip.AddrPortFrom(address, canaryPort))
	if err != nil {
		return nil, err
	}
	return newRunner(options, cluster, links)
}

func newRunner(options Options, cluster *api, links *link.Server) (*Runner, error) {
	for _, required := range [][2]string{
		{"CLAIM", options.Claim}, {"VOLUME", options.Volume}, {"POD", options.Pod}, {"POD_UID", options.PodUID},
	} {
		if required[1] == "" {
			return nil, fmt.Errorf("HUBKEEPER_KUBE_%s is not set: install with the Helm chart, which sets it", required[0])
		}
	}
	if _, within := below(options.Volume, options.DataDir); !within {
		return nil, fmt.Errorf("the data directory %s is not on the shared volume: set HUBKEEPER_DATA_DIR to a folder below %s", options.DataDir, options.Volume)
	}
	template, err := parseTemplate(options.Template)
	if err != nil {
		return nil, err
	}
	copyDir := filepath.Join(options.DataDir, copiesDir, rundir.Digest(options.Installation, options.HostID))
	return &Runner{
		options: options, template: template, api: cluster, links: links, shim: rundir.OpenShim(options.Shim, copyDir, true),
		sealPatience: sealPatience, runs: map[string]*run{},
	}, nil
}

// Locate implements runner.Runner.
func (r *Runner) Locate(mount runner.Mount) string { return mount.Target }

// State implements runner.Runner, for a run of any of the installation's hosts.
func (r *Runner) State(ctx context.Context, runID string) runner.State {
	own := r.own(runID)
	if own != nil && own.Outcome() == nil {
		return runner.Alive
	}
	if own != nil && own.surelyDead() {
		return runner.Dead
	}
	pod, err := r.find(ctx, runID)
	switch {
	case err != nil:
		return runner.Unknown
	case pod != nil && isDead(pod), pod == nil && own == nil && r.predecessorsAreDead():
		return runner.Dead
	case pod == nil, own != nil, pod.DeletionTimestamp != nil, hasEnded(pod), isOutOfTouch(pod):
		return runner.Unknown
	default:
		return runner.Alive
	}
}

func (r *Runner) own(runID string) *run {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.runs[runID]
}

// find returns a run's pod, or nil.
func (r *Runner) find(ctx context.Context, runID string) (*corev1.Pod, error) {
	if err := rundir.CheckID(runID); err != nil {
		return nil, err
	}
	pods, err := r.ours(ctx, labelRun, runID)
	if err != nil || len(pods) == 0 {
		return nil, err
	}
	return &pods[0], nil
}

// ours lists this installation's pods of one host or run. A copy of one, as `kubectl debug` makes, has the labels but not the name.
func (r *Runner) ours(ctx context.Context, label, value string) ([]corev1.Pod, error) {
	pods, err := r.api.list(ctx, labels.Set{labelInstallation: labelValue(r.options.Installation), label: labelValue(value)})
	return slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
		return pod.Name != r.podName(pod.Annotations[annotationConversation], pod.Annotations[annotationRun])
	}), r.api.explain(err)
}

// List implements runner.Runner. A pod that is being deleted is the cluster's to clear, however long its node stays away.
func (r *Runner) List(ctx context.Context) ([]string, error) {
	r.forgetLost()
	pods, err := r.ours(ctx, labelHost, r.options.HostID)
	var ids []string
	for _, pod := range pods {
		if pod.DeletionTimestamp == nil {
			ids = append(ids, pod.Annotations[annotationRun])
		}
	}
	slices.Sort(ids)
	return ids, err
}

// Close implements runner.Runner.
func (r *Runner) Close() error {
	r.links.Close()
	r.api.http.CloseIdleConnections()
	return r.shim.Close()
}
