package kubernetes

import (
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	"hubkeeper/internal/shim"
	"hubkeeper/internal/shim/link"
	"hubkeeper/internal/testbed"
	"hubkeeper/runner"
	"hubkeeper/runner/runnertest"
)

// fakeCluster is an API server for the real client, and a node that runs the real shim as a plain process.
// `make test-cluster` has the real ones.
type fakeCluster struct {
	t      *testing.T
	server *httptest.Server
	lease  time.Duration

	mu      sync.Mutex
	pods    map[string]*corev1.Pod
	shims   map[string]*exec.Cmd
	changed chan struct{}
	// refusal answers every call while it is set, and status, if set, is all that becomes of a new pod.
	refusal *apierrors.StatusError
	status  *corev1.PodStatus
	denied  []string
	// conflicts is how many more pods lose the race for the quota's count.
	conflicts int
	// onWatch changes a pod as a watch of it begins.
	onWatch func(*corev1.Pod)
	// enforces sends the canaries to a closed port.
	enforces bool
}

func newFakeCluster(t *testing.T) *fakeCluster {
	t.Parallel()
	c := &fakeCluster{
		t: t, lease: time.Minute, pods: map[string]*corev1.Pod{}, shims: map[string]*exec.Cmd{}, changed: make(chan struct{}), enforces: true,
	}
	const pods = "/api/v1/namespaces/hubs/pods"
	routes := http.NewServeMux()
	routes.HandleFunc("POST "+pods, c.create)
	routes.HandleFunc("GET "+pods, c.listOrWatch)
	routes.HandleFunc("GET "+pods+"/{name}", c.withPod(func(*corev1.Pod, *http.Request) {}))
	routes.HandleFunc("DELETE "+pods+"/{name}", c.withPod(c.delete))
	routes.HandleFunc("GET /api/v1/namespaces/hubs/persistentvolumeclaims/shared", func(w http.ResponseWriter, _ *http.Request) { reply(w, struct{}{}) })
	routes.HandleFunc("POST /apis/authorization.k8s.io/v1/selfsubjectaccessreviews", func(w http.ResponseWriter, r *http.Request) {
		question, _ := io.ReadAll(r.Body)
		allowed := !slices.ContainsFunc(c.denied, func(verb string) bool { return strings.Contains(string(question), `"`+verb+`"`) })
		reply(w, map[string]any{"status": map[string]bool{"allowed": allowed}})
	})
	c.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.refusal != nil {
			refuse(w, c.refusal)
		} else {
			routes.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(func() {
		c.server.Close()
		c.change(func() {
			for _, process := range c.shims {
				_ = process.Process.Kill()
			}
		})
	})
	return c
}

func (c *fakeCluster) rig(changes ...func(*Options)) *runnertest.Rig {
	return runnertest.NewRig(c.t, func(site runnertest.Site) (runner.Runner, error) {
		cluster, err := newAPI(&rest.Config{Host: c.server.URL}, "hubs")
		require.NoError(c.t, err)
		anyPort := netip.MustParseAddrPort("127.0.0.1:0")
		links, err := link.NewServer(anyPort, anyPort)
		require.NoError(c.t, err)
		options := Options{
			Installation: site.Installation, HostID: site.HostID, DataDir: site.DataDir, Volume: filepath.Dir(site.DataDir), Claim: "shared",
			Shim: site.Shim, Pod: "supervisor", PodUID: "1", Lease: c.lease,
		}
		for _, change := range changes {
			change(&options)
		}
		return newRunner(options, cluster, links)
	})
}

func (c *fakeCluster) change(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	c.announce()
}

func (c *fakeCluster) announce() {
	close(c.changed)
	c.changed = make(chan struct{})
}

// only hands the one pod, and its shim, to change.
func (c *fakeCluster) only(change func(*corev1.Pod, *exec.Cmd)) {
	c.change(func() {
		require.Len(c.t, c.pods, 1)
		for name, pod := range c.pods {
			change(pod, c.shims[name])
		}
	})
}

func reply(w http.ResponseWriter, body any) { _ = json.NewEncoder(w).Encode(body) }

func refuse(w http.ResponseWriter, err *apierrors.StatusError) {
	status := err.ErrStatus
	status.Kind, status.APIVersion = "Status", "v1"
	w.WriteHeader(int(status.Code))
	reply(w, status)
}

func (c *fakeCluster) withPod(handle func(*corev1.Pod, *http.Request)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if pod := c.pods[r.PathValue("name")]; pod == nil {
			refuse(w, apierrors.NewNotFound(corev1.Resource("pods"), r.PathValue("name")))
		} else {
			handle(pod, r)
			reply(w, pod)
		}
	}
}

func (c *fakeCluster) create(w http.ResponseWriter, r *http.Request) {
	if c.conflicts > 0 {
		c.conflicts--
		refuse(w, apierrors.NewConflict(corev1.Resource("resourcequotas"), "agents", errors.New("it has been modified")))
		return
	}
	pod := &corev1.Pod{}
	assert.NoError(c.t, json.NewDecoder(r.Body).Decode(pod))
	pod.Namespace, pod.Spec.NodeName, c.pods[pod.Name] = "hubs", "node-a", pod
	reply(w, pod)
	if c.status != nil {
		pod.Status = *c.status
		return
	}
	spec := pod.Spec.Containers[0]
	invitation, err := link.ParseInvitation(spec.Env[0].Value)
	assert.NoError(c.t, err)
	if c.enforces {
		invitation.Canary = c.closedPort()
	}
	process := exec.Command(testbed.Binary(c.t), spec.Args...)
	process.Dir = c.t.TempDir()
	process.Env = []string{"PATH=/usr/bin:/bin", "KUBERNETES_SERVICE_HOST=made-up", link.InvitationVariable + "=" + invitation.String()}
	assert.NoError(c.t, process.Start())
	c.shims[pod.Name] = process
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: containerName, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}}
	go func() {
		_ = process.Wait()
		code := shim.CodeOf(process.ProcessState.Sys().(syscall.WaitStatus))
		c.change(func() {
			// A test sets the pod's message to what the runtime would give as the reason.
			ended := &corev1.ContainerStateTerminated{ExitCode: int32(code), Reason: pod.Status.Message}
			pod.Status.ContainerStatuses[0].State = corev1.ContainerState{Terminated: ended}
			if pod.Status.Phase == "" { // A test that sets the phase moves it on itself.
				pod.Status.Phase = corev1.PodFailed
			}
		})
	}()
}

// closedPort is bound, so that it stays the test's own, and refuses every connection.
func (c *fakeCluster) closedPort() netip.AddrPort {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	assert.NoError(c.t, err)
	c.t.Cleanup(func() { _ = unix.Close(socket) })
	assert.NoError(c.t, unix.Bind(socket, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	bound, err := unix.Getsockname(socket)
	assert.NoError(c.t, err)
	return netip.MustParseAddrPort(net.JoinHostPort("127.0.0.1", strconv.Itoa(bound.(*unix.SockaddrInet4).Port)))
}

func (c *fakeCluster) delete(pod *corev1.Pod, r *http.Request) {
	var options metav1.DeleteOptions
	assert.NoError(c.t, json.NewDecoder(r.Body).Decode(&options))
	if pod.DeletionTimestamp = new(metav1.Now()); *options.GracePeriodSeconds == 0 {
		delete(c.pods, pod.Name)
	}
	if process := c.shims[pod.Name]; process != nil {
		_ = process.Process.Signal(syscall.SIGTERM)
	}
	c.announce()
}

func (c *fakeCluster) listOrWatch(w http.ResponseWriter, r *http.Request) {
	if name, watches := strings.CutPrefix(r.FormValue("fieldSelector"), "metadata.name="); watches {
		c.watch(w, r, name)
		return
	}
	selector, err := labels.Parse(r.FormValue("labelSelector"))
	assert.NoError(c.t, err)
	list := corev1.PodList{TypeMeta: metav1.TypeMeta{Kind: "PodList", APIVersion: "v1"}}
	for _, pod := range c.pods {
		if selector.Matches(labels.Set(pod.Labels)) {
			list.Items = append(list.Items, *pod)
		}
	}
	reply(w, list)
}

// watch ends with the pod, and says nothing of that, as an expired one would.
func (c *fakeCluster) watch(w http.ResponseWriter, r *http.Request, name string) {
	if c.onWatch != nil {
		c.onWatch(c.pods[name])
	}
	for c.pods[name] != nil && r.Context().Err() == nil {
		reply(w, map[string]any{"type": "MODIFIED", "object": c.pods[name]})
		w.(http.Flusher).Flush()
		changed := c.changed
		c.mu.Unlock()
		select {
		case <-changed:
		case <-r.Context().Done():
		}
		c.mu.Lock()
	}
}
