package agent

import (
	"path/filepath"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"
)

// document is an agents file.
type document struct {
	Agents map[string]spec `json:"agents,omitzero" yaml:"agents"`
}

// spec is an agent as a file gives it. A pointer is for a field whose zero can be asked for.
type spec struct {
	Provider       string                `json:"provider,omitzero" yaml:"provider,omitempty"`
	Model          string                `json:"model,omitzero" yaml:"model,omitempty"`
	Instructions   *string               `json:"instructions,omitzero" yaml:"instructions,omitempty"`
	Image          string                `json:"image,omitzero" yaml:"image,omitempty"`
	Packages       []string              `json:"packages,omitzero" yaml:"packages,omitempty"`
	BaseURL        string                `json:"base_url,omitzero" yaml:"base_url,omitempty"`
	Key            *reference            `json:"key,omitzero" yaml:"key,omitempty"`
	AuthToken      *reference            `json:"auth_token,omitzero" yaml:"auth_token,omitempty"`
	Env            map[string]string     `json:"env,omitzero" yaml:"env,omitempty"`
	MCPServers     map[string]serverSpec `json:"mcp_servers,omitzero" yaml:"mcp_servers,omitempty"`
	Skills         []string              `json:"skills,omitzero" yaml:"skills,omitempty"`
	Mounts         []mountSpec           `json:"mounts,omitzero" yaml:"mounts,omitempty"`
	Memory         string                `json:"memory,omitzero" yaml:"memory,omitempty"`
	Pids           *int64                `json:"pids,omitzero" yaml:"pids,omitempty"`
	Shm            string                `json:"shm,omitzero" yaml:"shm,omitempty"`
	RotateBytes    string                `json:"rotate_bytes,omitzero" yaml:"rotate_bytes,omitempty"`
	RotateAgeDays  *float64              `json:"rotate_age_days,omitzero" yaml:"rotate_age_days,omitempty"`
	IdleCeiling    string                `json:"idle_ceiling,omitzero" yaml:"idle_ceiling,omitempty"`
	DailyBudgetUSD *float64              `json:"daily_budget_usd,omitzero" yaml:"daily_budget_usd,omitempty"`
	Egress         EgressMode            `json:"egress,omitzero" yaml:"egress,omitempty"`
	Allow          []string              `json:"allow,omitzero" yaml:"allow,omitempty"`
	Secrets        []secretSpec          `json:"secrets,omitzero" yaml:"secrets,omitempty"`
}

// reference names a file or a variable of the supervisor's.
type reference struct {
	File string `json:"file,omitzero" yaml:"file,omitempty"`
	Env  string `json:"env,omitzero" yaml:"env,omitempty"`
}

type secretSpec struct {
	Name  string   `json:"name,omitzero" yaml:"name"`
	File  string   `json:"file,omitzero" yaml:"file,omitempty"`
	Env   string   `json:"env,omitzero" yaml:"env,omitempty"`
	Hosts []string `json:"hosts,omitzero" yaml:"hosts"`
}

type serverSpec struct {
	Command string            `json:"command,omitzero" yaml:"command,omitempty"`
	Args    []string          `json:"args,omitzero" yaml:"args,omitempty"`
	Env     map[string]string `json:"env,omitzero" yaml:"env,omitempty"`
	URL     string            `json:"url,omitzero" yaml:"url,omitempty"`
	Headers map[string]string `json:"headers,omitzero" yaml:"headers,omitempty"`
}

type mountSpec struct {
	Source   string `json:"source,omitzero" yaml:"source"`
	Target   string `json:"target,omitzero" yaml:"target"`
	Writable bool   `json:"writable,omitzero" yaml:"writable,omitempty"`
}

func isPackageFile(name string) bool { return strings.HasSuffix(name, ".deb") }

// hostPaths points at every field that is a path on the host.
func (s spec) hostPaths() []*string {
	paths := s.secretFiles()
	for i, name := range s.Packages {
		if isPackageFile(name) {
			paths = append(paths, &s.Packages[i])
		}
	}
	for i := range s.Skills {
		paths = append(paths, &s.Skills[i])
	}
	for i := range s.Mounts {
		paths = append(paths, &s.Mounts[i].Source)
	}
	return paths
}

func (s spec) secretFiles() (paths []*string) {
	for _, ref := range []*reference{s.Key, s.AuthToken} {
		if ref != nil {
			paths = append(paths, &ref.File)
		}
	}
	for i := range s.Secrets {
		paths = append(paths, &s.Secrets[i].File)
	}
	return paths
}

// anchor makes paths absolute. With no dir, relative ones stay, to be refused.
func (s spec) anchor(dir string) {
	for _, path := range s.hostPaths() {
		if filepath.IsAbs(*path) {
			*path = filepath.Clean(*path)
		} else if *path != "" && filepath.IsAbs(dir) {
			*path = filepath.Join(dir, *path)
		}
	}
}

func encode(value any) (string, error) {
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(value); err != nil {
		return "", err
	}
	err := encoder.Close()
	return text.String(), err
}

// byField returns each field's YAML, which is empty if the field is unset.
func (s spec) byField() (texts []string, err error) {
	for field, value := range reflect.ValueOf(s).Fields() {
		var alone spec
		reflect.ValueOf(&alone).Elem().FieldByIndex(field.Index).Set(value)
		text, err := encode(alone)
		if err != nil {
			return nil, err
		}
		texts = append(texts, strings.TrimPrefix(text, "{}\n"))
	}
	return texts, nil
}
