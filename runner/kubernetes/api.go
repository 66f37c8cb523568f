package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"

	"hubkeeper/runner"
	"hubkeeper/runner/internal/rundir"
)

const (
	namespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"
	// rewatchPause spares an API server that is coming back.
	rewatchPause = 250 * time.Millisecond
)

// api is one namespace of the API server. It stands on client-go's REST client, because the typed clients
// bring in every API group, and this binary is also each run's shim.
type api struct {
	rest      *rest.RESTClient
	http      *http.Client
	namespace string
}

func inCluster() (*api, error) {
	klog.SetLogger(logr.Discard()) // It would write lines of its own between ours.
	config, err := rest.InClusterConfig()
	namespace, noNamespace := os.ReadFile(namespaceFile)
	if err := errors.Join(err, noNamespace); err != nil {
		return nil, errors.New("HUBKEEPER_RUNNER=kubernetes works only in a pod with a service account token: install with the Helm chart")
	}
	return newAPI(config, strings.TrimSpace(string(namespace)))
}

func newAPI(config *rest.Config, namespace string) (_ *api, err error) {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(corev1.SchemeGroupVersion, &corev1.Pod{}, &corev1.PodList{}, &corev1.EventList{})
	metav1.AddToGroupVersion(scheme, corev1.SchemeGroupVersion)
	config.APIPath, config.GroupVersion, config.NegotiatedSerializer = "/api", &corev1.SchemeGroupVersion, serializer.NewCodecFactory(scheme).WithoutConversion()
	config.UserAgent, config.WarningHandler = "hubkeeper", rest.NoWarnings{}
	// The default of five calls a second would queue a burst of wakes. The server has its own fair queues.
	config.QPS = -1
	// A proxy in the environment is for the way out of the cluster.
	config.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil }
	a := &api{namespace: namespace}
	if a.http, err = rest.HTTPClientFor(config); err == nil {
		a.rest, err = rest.RESTClientForConfigAndClient(config, a.http)
	}
	return a, err
}

func (a *api) request(method, resource string) *rest.Request {
	return a.rest.Verb(method).Namespace(a.namespace).Resource(resource)
}

// create tries again after a conflict: in a namespace with a quota, pods that are made at once contend for its count.
func (a *api) create(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error) {
	var created corev1.Pod
	return &created, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		return a.request(http.MethodPost, "pods").Body(pod).Do(ctx).Into(&created)
	})
}

func (a *api) list(ctx context.Context, with labels.Set) ([]corev1.Pod, error) {
	var found corev1.PodList
	err := a.request(http.MethodGet, "pods").Param("labelSelector", with.String()).Do(ctx).Into(&found)
	return found.Items, err
}

// delete takes a pod that is gone for done. With no grace the API server forgets it at once, whatever it still runs.
func (a *api) delete(ctx context.Context, name string, graceSeconds int64) error {
	err := a.request(http.MethodDelete, "pods").Name(name).Body(&metav1.DeleteOptions{GracePeriodSeconds: &graceSeconds}).Do(ctx).Error()
	if apierrors.IsNotFound(err) {
		return nil
	}
	return a.explain(err)
}

// sighting is a pod as it was last seen.
type sighting struct {
	*corev1.Pod
	gone bool
}

// follow shows enough a pod as it is now and after each change, until that returns true, the pod is gone or ctx ends.
// It returns the last sighting, which is known if nothing newer was learnt.
func (a *api) follow(ctx context.Context, known *corev1.Pod, enough func(*corev1.Pod) bool) sighting {
	for last := (sighting{Pod: known}); ; {
		var now corev1.Pod
		err := a.request(http.MethodGet, "pods").Name(known.Name).Do(ctx).Into(&now)
		if apierrors.IsNotFound(err) {
			return sighting{last.Pod, true}
		}
		if err == nil {
			if last.Pod = &now; enough(&now) || a.watch(ctx, &last, enough) {
				return last
			}
		}
		select {
		case <-ctx.Done():
			return last
		case <-time.After(rewatchPause):
		}
	}
}

// watch moves last on. It returns false when the watch breaks off, as the server may make it at any time.
func (a *api) watch(ctx context.Context, last *sighting, enough func(*corev1.Pod) bool) bool {
	changes, err := a.request(http.MethodGet, "pods").
		Param("watch", "true").Param("fieldSelector", "metadata.name="+last.Name).Param("resourceVersion", last.ResourceVersion).Watch(ctx)
	if err != nil {
		return false
	}
	defer changes.Stop()
	for change := range changes.ResultChan() {
		pod, isPod := change.Object.(*corev1.Pod)
		if !isPod {
			return false
		}
		if *last = (sighting{pod, change.Type == watch.Deleted}); last.gone || enough(pod) {
			return true
		}
	}
	return false
}

// lastWarning returns what only events tell, such as a volume that will not mount.
func (a *api) lastWarning(ctx context.Context, pod *corev1.Pod) string {
	var found corev1.EventList
	err := a.request(http.MethodGet, "events").Param("fieldSelector", "type=Warning,involvedObject.uid="+string(pod.UID)).Do(ctx).Into(&found)
	var last corev1.Event
	for _, event := range found.Items {
		if err == nil && event.Reason != "FailedScheduling" && !event.LastTimestamp.Before(&last.LastTimestamp) {
			last = event
		}
	}
	return last.Message
}

// explain puts a failed call in our words.
func (a *api) explain(err error) error {
	if err == nil {
		return nil
	}
	said := rundir.OneLine(err)
	failure := &runner.Error{Cause: runner.StartRefused, Problem: "the cluster refuses (" + said + ")", Err: err}
	switch {
	// The API server has one reason for a quota, a missing right and an admission rule.
	case apierrors.IsForbidden(err) && strings.Contains(said, "exceeded quota"):
		failure.Cause, failure.Problem = runner.OverQuota, "the namespace is over its quota ("+said+")"
		failure.Remedy = "raise the ResourceQuota in " + a.namespace + ", or lower HUBKEEPER_MAX_CONTAINERS so that idle agents give way"
	case apierrors.IsForbidden(err) && strings.Contains(said, "RuntimeClass"):
		failure.Remedy = "create that RuntimeClass, or correct the agent's runtime_class or the chart's agents.pod values"
	case apierrors.IsForbidden(err), apierrors.IsUnauthorized(err), apierrors.IsConflict(err):
		failure.Remedy = "check the supervisor's Role, and the quotas and admission rules in " + a.namespace
	case apierrors.IsAlreadyExists(err):
		failure.Remedy = "remove the earlier run of that id first"
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err):
		failure.Remedy = "correct the agent, or the chart's agents.pod values"
	default:
		failure.Cause, failure.Problem = runner.EngineDown, fmt.Sprintf("the Kubernetes API server does not answer (%s)", said)
		failure.Remedy = "check the cluster's control plane; running turns go on"
	}
	return failure
}
