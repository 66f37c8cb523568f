//go:build cluster

package clustertest

// manifest is as much of a pod as the tests read, and enough to create it again.
type manifest struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   `json:"metadata"`
	Spec       struct {
		NodeName      string   `json:"nodeName,omitzero"`
		RestartPolicy string   `json:"restartPolicy"`
		Containers    []Object `json:"containers"`
		Rest          Object   `json:",embed"`
	} `json:"spec"`
	Status struct {
		Phase string `json:"phase"`
		PodIP string `json:"podIP"`
	} `json:"status"`
}

// Metadata is exported so that JSON reaches it.
type Metadata struct {
	Name              string            `json:"name"`
	Labels            map[string]string `json:"labels"`
	Annotations       map[string]string `json:"annotations"`
	DeletionTimestamp string            `json:"deletionTimestamp,omitzero"`
	OwnerReferences   []Object          `json:"ownerReferences,omitzero"`
}

// BarePod has the least that the restricted profile takes. It adds to container.
func BarePod(name string, container Object) Object {
	container["name"] = name
	container["securityContext"] = Object{"allowPrivilegeEscalation": false, "capabilities": Object{"drop": []string{"ALL"}}}
	return Object{"apiVersion": "v1", "kind": "Pod", "metadata": Object{"name": name}, "spec": Object{
		"restartPolicy": "Never", "automountServiceAccountToken": false, "terminationGracePeriodSeconds": 1, "containers": []Object{container},
		"securityContext": Object{"runAsNonRoot": true, "runAsUser": agentUser, "runAsGroup": agentUser, "seccompProfile": Object{"type": "RuntimeDefault"}},
		"volumes":         []Object{{"name": "shared", "persistentVolumeClaim": Object{"claimName": "shared"}}},
	}}
}
