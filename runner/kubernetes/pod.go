package kubernetes

import (
	"cmp"
	"maps"
	"runtime"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"hubkeeper/internal/agentfs"
	"hubkeeper/internal/lazy"
	"hubkeeper/internal/shim"
	"hubkeeper/internal/shim/link"
	"hubkeeper/runner"
	"hubkeeper/runner/internal/rundir"
)

const (
	labelInstallation      = "hubkeeper.installation"
	labelHost              = "hubkeeper.host"
	labelRun               = "hubkeeper.run"
	annotationRun          = labelRun
	annotationConversation = "hubkeeper.conversation"
)

const (
	containerName = "agent"
	shimTarget    = "/.hubkeeper/" + rundir.ShimName
	// stopSeconds lets an evicted CLI end a tool and save its state.
	stopSeconds = 5
	// maxSlug keeps a pod's name within a DNS label.
	maxSlug = 40
)

var notInSlug = lazy.Regexp(`[^a-z0-9]+`)

// podName shows as much of the conversation's name as a pod's may. The digest alone tells pods apart.
func (r *Runner) podName(conversation, runID string) string {
	slug := notInSlug().ReplaceAllString(strings.ToLower(conversation), "-")
	slug = strings.Trim(slug[:min(len(slug), maxSlug)], "-")
	return "hub-" + cmp.Or(slug, "run") + "-" + rundir.Digest(r.options.Installation, runID)
}

// labelValue is the name itself, where a label can hold that.
func labelValue(name string) string {
	if len(validation.IsValidLabelValue(name)) > 0 {
		return rundir.Digest(name)
	}
	return name
}

// podFor holds none of the run's command or variables: whoever may list pods could read them.
func (r *Runner) podFor(spec runner.Spec, mounts []corev1.VolumeMount, invitation link.Invitation) *corev1.Pod {
	uid, gid := agentfs.Owner()
	volumes := []corev1.Volume{
		{Name: sharedVolume, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: r.options.Claim}}},
		inMemory("tmp", nil),
	}
	mounts = append(mounts, corev1.VolumeMount{Name: "tmp", MountPath: "/tmp"})
	if spec.Limits.ShmBytes > 0 {
		volumes = append(volumes, inMemory("shm", resource.NewQuantity(spec.Limits.ShmBytes, resource.BinarySI)))
		mounts = append(mounts, corev1.VolumeMount{Name: "shm", MountPath: "/dev/shm"})
	}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: r.podName(spec.Conversation, spec.RunID),
			Labels: merged(r.template.Labels, map[string]string{
				labelInstallation: labelValue(r.options.Installation), labelHost: labelValue(r.options.HostID), labelRun: labelValue(spec.RunID),
			}),
			Annotations: merged(r.template.Annotations, map[string]string{annotationRun: spec.RunID, annotationConversation: spec.Conversation}),
			// So the cluster clears the pods of a supervisor that never comes back, and a drain needs no --force.
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: r.options.Pod, UID: types.UID(r.options.PodUID), Controller: new(true)}},
		},
		Spec: corev1.PodSpec{
			RestartPolicy:                 corev1.RestartPolicyNever,
			TerminationGracePeriodSeconds: new(int64(stopSeconds)),
			AutomountServiceAccountToken:  new(false),
			EnableServiceLinks:            new(false),
			Hostname:                      "hubkeeper",
			// The gateway resolves names. A tool that tries by itself fails at once, and does not wait on dropped packets.
			DNSPolicy: corev1.DNSNone,
			DNSConfig: &corev1.PodDNSConfig{Nameservers: []string{"127.0.0.1"}},
			SecurityContext: &corev1.PodSecurityContext{
				RunAsNonRoot: new(true), RunAsUser: new(int64(uid)), RunAsGroup: new(int64(gid)),
				SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
			ImagePullSecrets: r.template.ImagePullSecrets,
			Volumes:          volumes,
			Containers: []corev1.Container{{
				Name: containerName, Image: spec.Image, ImagePullPolicy: cmp.Or(r.template.ImagePullPolicy, corev1.PullIfNotPresent),
				Command: []string{shimTarget}, Args: shim.LinkArgs(r.sealPatience), WorkingDir: spec.Workspace.Target,
				Env:          []corev1.EnvVar{{Name: link.InvitationVariable, Value: invitation.String()}},
				Resources:    r.template.resources(spec.Limits.MemoryBytes),
				VolumeMounts: mounts,
				// Every container gets this file on the node's disk, and anyone may write it. The agent's user cannot enter /root.
				TerminationMessagePath: "/root/termination-log",
				SecurityContext: &corev1.SecurityContext{
					AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
					Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				},
			}},
		},
	}
	r.template.place(&pod.Spec, spec.Placement)
	return pod
}

// inMemory is a folder that counts against the run's memory limit.
func inMemory(name string, size *resource.Quantity) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory, SizeLimit: size}}}
}

// place puts an agent's wishes on top of the template's. The shim is this binary, so the node must be able to run that.
func (t template) place(pod *corev1.PodSpec, wanted runner.Placement) {
	pod.Affinity, pod.PriorityClassName = t.Affinity, t.PriorityClassName
	pod.NodeSelector = merged(t.NodeSelector, wanted.NodeSelector, map[string]string{corev1.LabelOSStable: runtime.GOOS, corev1.LabelArchStable: runtime.GOARCH})
	pod.Tolerations = slices.Clone(t.Tolerations)
	for _, toleration := range wanted.Tolerations {
		pod.Tolerations = append(pod.Tolerations, corev1.Toleration{
			Key: toleration.Key, Operator: corev1.TolerationOperator(toleration.Operator), Value: toleration.Value,
			Effect: corev1.TaintEffect(toleration.Effect), TolerationSeconds: toleration.Seconds,
		})
	}
	if class := cmp.Or(wanted.RuntimeClass, t.RuntimeClassName); class != "" {
		pod.RuntimeClassName = &class
	}
}

// merged returns a new map, in which later layers win.
func merged[M ~map[K]V, K comparable, V any](layers ...M) M {
	all := M{}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	return all
}
