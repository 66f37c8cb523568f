package kubernetes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"hubkeeper/internal/shim"
	"hubkeeper/runner"
)

func container(pod *corev1.Pod) corev1.ContainerState {
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == containerName {
			return status.State
		}
	}
	return corev1.ContainerState{}
}

// termination is the kubelet's own word that the run has ended, or nil. A pod's phase is not: the control plane sets it for a lost node.
func termination(pod *corev1.Pod) *corev1.ContainerStateTerminated { return container(pod).Terminated }

func hasEnded(pod *corev1.Pod) bool { return termination(pod) != nil }

// isDead leaves out the end that a kubelet merely assumes, when its runtime has lost track of a container that may still run.
func isDead(pod *corev1.Pod) bool {
	return hasEnded(pod) && termination(pod).Reason != "ContainerStatusUnknown"
}

// ranOutOfMemory reads the runtime's flag, which stays up after a mere tool ran out of memory.
func ranOutOfMemory(pod *corev1.Pod) bool {
	return hasEnded(pod) && termination(pod).Reason == "OOMKilled"
}

// isExplained says whether the cluster has told all of why a pod ended. A kubelet may report the container's end first,
// and holds back that it evicted the pod until the last phase.
func isExplained(pod *corev1.Pod) bool {
	return ranOutOfMemory(pod) || hasEnded(pod) && (pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded)
}

// condition returns the pod's condition of a kind if it has the given status, or nil.
func condition(pod *corev1.Pod, kind corev1.PodConditionType, status corev1.ConditionStatus) *corev1.PodCondition {
	for _, found := range pod.Status.Conditions {
		if found.Type == kind && found.Status == status {
			return &found
		}
	}
	return nil
}

// isOutOfTouch reads the mark that the control plane puts on a silent node's pods. Ours have no readiness probe to fail.
func isOutOfTouch(pod *corev1.Pod) bool {
	return container(pod).Running != nil && condition(pod, corev1.PodReady, corev1.ConditionFalse) != nil
}

// eviction says why the cluster took the pod's place away, if it did.
func eviction(pod *corev1.Pod) string {
	if target := condition(pod, corev1.DisruptionTarget, corev1.ConditionTrue); target != nil {
		return cmp.Or(target.Message, target.Reason)
	}
	if pod.Status.Reason == "Evicted" {
		return cmp.Or(pod.Status.Message, "the node is short of something")
	}
	return ""
}

func failure(cause runner.Cause, remedy, format string, args ...any) *runner.Error {
	return &runner.Error{Cause: cause, Problem: strings.Join(strings.Fields(fmt.Sprintf(format, args...)), " "), Remedy: remedy}
}

func describe(pod *corev1.Pod) string {
	return "see `kubectl describe pod` and `kubectl get events` in " + pod.Namespace
}

func networkOpen() *runner.Error {
	return failure(runner.NetworkOpen, "use a network plugin that enforces NetworkPolicy, and let no other policy open the agents' egress",
		"the cluster does not enforce the agents' NetworkPolicy: a pod could reach the supervisor's port %d, which it denies", canaryPort)
}

// holdUp says why a pod's shim has not linked yet, and whether waiting is of no use.
func holdUp(seen sighting, imageRemedy string) (_ *runner.Error, final bool) {
	state, image := container(seen.Pod), seen.Spec.Containers[0].Image
	waiting := cmp.Or(state.Waiting, &corev1.ContainerStateWaiting{})
	unscheduled := condition(seen.Pod, corev1.PodScheduled, corev1.ConditionFalse)
	switch {
	case eviction(seen.Pod) != "":
		return failure(runner.Unschedulable, "check the nodes' health and room", "the pod was evicted as it started (%s)", eviction(seen.Pod)), true
	case seen.gone, seen.DeletionTimestamp != nil:
		return failure(runner.StartRefused, describe(seen.Pod), "the pod was deleted as it started"), true
	case state.Terminated != nil:
		return endedUnlinked(seen.Pod), true
	case seen.Status.Phase == corev1.PodFailed:
		return failure(runner.Unschedulable, "check the nodes' health and room", "node %s turned the pod away (%s)", seen.Spec.NodeName, seen.Status.Message), true
	case slices.Contains([]string{"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "ImageInspectError", "RegistryUnavailable", "SignatureValidationFailed"}, waiting.Reason):
		remedy := "push it to a registry that the nodes can reach, and check its name and the chart's agents.pod.imagePullSecrets"
		if imageRemedy != "" {
			remedy = imageRemedy + " where there is a Docker engine, then " + remedy
		}
		return failure(runner.ImageMissing, remedy, "the image %s was not pulled (%s)", image, cmp.Or(waiting.Message, waiting.Reason)), true
	case strings.Contains(waiting.Message, "subPath"):
		return failure(runner.StartRefused, "let the nodes' root user into the shared volume's folders: on NFS, export it with no_root_squash",
			"node %s cannot mount the run's folders (%s)", seen.Spec.NodeName, waiting.Message), true
	case strings.HasSuffix(waiting.Reason, "Error"):
		return failure(runner.StartRefused, describe(seen.Pod), "node %s cannot make the container (%s)", seen.Spec.NodeName, cmp.Or(waiting.Message, waiting.Reason)), true
	case unscheduled != nil: // The pod must stay, for an autoscaler to see.
		return failure(runner.Unschedulable, "add or free a node, or change the agent's placement or requests",
			"no node can take the pod (%s)", cmp.Or(unscheduled.Message, unscheduled.Reason)), false
	case seen.Spec.NodeName == "":
		return failure(runner.Unschedulable, "check the cluster's scheduler", "the pod has not been given a node yet"), false
	case state.Running != nil:
		return failure(runner.StartRefused, describe(seen.Pod), "the pod is waiting for its network policy to hold, and for a way to its supervisor"), false
	default:
		return failure(runner.StartRefused, describe(seen.Pod), "node %s is still mounting the volume or pulling %s", seen.Spec.NodeName, image), false
	}
}

func endedUnlinked(pod *corev1.Pod) *runner.Error {
	switch ended := termination(pod); ended.ExitCode {
	case shim.CodeNetworkOpen:
		return networkOpen()
	case shim.CodeUnreachable:
		return failure(runner.StartRefused, "check that the agents' pods have the labels that the chart's policy selects, and that no other rule blocks that port",
			"the pod cannot reach its supervisor's port %d", gatePort)
	default:
		return failure(runner.StartRefused, "check the agent's memory limit, and that the shared volume is not mounted noexec",
			"the shim ended with status %d as it started (%s)", ended.ExitCode, strings.TrimSpace(ended.Reason+" "+ended.Message))
	}
}
