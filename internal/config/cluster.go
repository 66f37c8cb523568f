package config

// Cluster is what the Kubernetes runner needs to know of the supervisor's own pod. The Helm chart sets it.
type Cluster struct {
	Claim, Volume      string
	Pod, PodUID, PodIP string
	Template           string
}

func clusterSettings(c *Cluster) []setting {
	return []setting{
		{name: "HUBKEEPER_KUBE_CLAIM", value: token(&c.Claim), help: "On Kubernetes, the `ReadWriteMany` claim that supervisors and agents share."},
		{
			name: "HUBKEEPER_KUBE_VOLUME", value: folder(&c.Volume),
			help: "Where the supervisor mounts that claim. The data directory, and agents' skills and mounts, lie below it.",
		},
		{name: "HUBKEEPER_KUBE_POD", value: token(&c.Pod), help: "The name of the supervisor's pod, which owns its agents' pods."},
		{name: "HUBKEEPER_KUBE_POD_UID", value: token(&c.PodUID), help: "That pod's UID."},
		{name: "HUBKEEPER_KUBE_POD_IP", value: token(&c.PodIP), help: "That pod's address, at which agents' pods reach it."},
		{name: "HUBKEEPER_KUBE_TEMPLATE", value: text(&c.Template), help: "JSON with what every agent's pod gets: the chart's `agents.pod` values."},
	}
}
