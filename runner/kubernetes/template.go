package kubernetes

import (
	"cmp"
	"fmt"

	"github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// template is what an operator may add to every run's pod. Nothing in it can loosen the sandbox.
type template struct {
	Labels            map[string]string             `json:"labels"`
	Annotations       map[string]string             `json:"annotations"`
	NodeSelector      map[string]string             `json:"nodeSelector"`
	Tolerations       []corev1.Toleration           `json:"tolerations"`
	Affinity          *corev1.Affinity              `json:"affinity"`
	RuntimeClassName  string                        `json:"runtimeClassName"`
	PriorityClassName string                        `json:"priorityClassName"`
	ImagePullSecrets  []corev1.LocalObjectReference `json:"imagePullSecrets"`
	ImagePullPolicy   corev1.PullPolicy             `json:"imagePullPolicy"`
	Resources         corev1.ResourceRequirements   `json:"resources"`
}

func parseTemplate(text string) (parsed template, _ error) {
	if err := json.Unmarshal([]byte(cmp.Or(text, "{}")), &parsed, json.RejectUnknownMembers(true)); err != nil {
		return parsed, fmt.Errorf("HUBKEEPER_KUBE_TEMPLATE takes the chart's agents.pod values as JSON: %w", err)
	}
	return parsed, nil
}

// resources asks for no more than the limits allow, because the API server would refuse the pod.
func (t template) resources(memoryBytes int64) corev1.ResourceRequirements {
	requests := merged(corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("512Mi")}, t.Resources.Requests)
	limits := merged(corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2")}, t.Resources.Limits)
	if _, chosen := t.Resources.Limits[corev1.ResourceCPU]; !chosen && requests.Cpu().Cmp(*limits.Cpu()) > 0 {
		limits[corev1.ResourceCPU] = *requests.Cpu()
	}
	if memoryBytes > 0 {
		limits[corev1.ResourceMemory] = *resource.NewQuantity(memoryBytes, resource.BinarySI)
	}
	for name, limit := range limits {
		if request := requests[name]; request.Cmp(limit) > 0 {
			requests[name] = limit
		}
	}
	return corev1.ResourceRequirements{Requests: requests, Limits: limits}
}
