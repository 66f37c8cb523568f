package agent

import (
	"slices"
	"strings"

	"hubkeeper/internal/lazy"
	"hubkeeper/runner"
)

// The rules here are those of Kubernetes, so that `apply` refuses what the cluster would.
const maxLabelLength = 63

var (
	labelWord = lazy.Regexp(`^[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?$`)
	subdomain = lazy.Regexp(`^[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$`)
)

const (
	takesLabelWord = "up to 63 letters, digits, '.', '_' or '-', with a letter or digit at each end"
	takesLabelKey  = "an optional domain and '/', then " + takesLabelWord
)

// Toleration is a runner.Toleration as a file and the API give it.
type Toleration struct {
	Key      string `json:"key,omitzero"`
	Operator string `json:"operator,omitzero"`
	Value    string `json:"value,omitzero"`
	Effect   string `json:"effect,omitzero"`
	Seconds  *int64 `json:"seconds,omitzero"`
}

func isSubdomain(name string) bool {
	return len(name) <= maxHostLength && subdomain().MatchString(name)
}

func isLabelValue(text string) bool {
	return text == "" || len(text) <= maxLabelLength && labelWord().MatchString(text)
}

func isLabelKey(key string) bool {
	if domain, name, prefixed := strings.Cut(key, "/"); prefixed {
		return isSubdomain(domain) && name != "" && isLabelValue(name)
	}
	return key != "" && isLabelValue(key)
}

func (a *Agent) setPlacement(at place, s spec) {
	a.Placement = runner.Placement{NodeSelector: s.NodeSelector, RuntimeClass: s.RuntimeClass}
	for key, value := range s.NodeSelector {
		if at := at.at("node_selector").at(key); at.require(isLabelKey(key), "a label's name is "+takesLabelKey) {
			at.require(isLabelValue(value), "takes "+takesLabelWord)
		}
	}
	for i, toleration := range s.Tolerations {
		toleration.check(at.at("tolerations").item(i))
		a.Placement.Tolerations = append(a.Placement.Tolerations, runner.Toleration(toleration))
	}
	at.at("runtime_class").require(s.RuntimeClass == "" || isSubdomain(s.RuntimeClass), "takes the name of a RuntimeClass, in lower case, such as gvisor")
}

func (t Toleration) check(at place) {
	at.at("key").require(t.Key == "" || isLabelKey(t.Key), "takes "+takesLabelKey)
	switch t.Operator {
	case "Exists":
		at.at("value").require(t.Value == "", "has no effect with `operator: Exists`")
	case "Equal", "":
		at.at("key").require(t.Key != "", "is missing; to tolerate every taint, write `operator: Exists`")
		at.at("value").require(isLabelValue(t.Value), "takes "+takesLabelWord)
	default:
		at.at("operator").fault("takes Equal or Exists")
	}
	if at.at("effect").require(slices.Contains([]string{"", "NoSchedule", "PreferNoSchedule", "NoExecute"}, t.Effect), "takes NoSchedule, PreferNoSchedule or NoExecute") {
		at.at("seconds").require(t.Seconds == nil || t.Effect == "NoExecute", "needs `effect: NoExecute`")
	}
}
