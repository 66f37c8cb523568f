package agent

import (
	"path/filepath"
	"strings"
)

// document is an agents file.
type document struct {
	Agents map[string]spec `json:"agents"`
}

// spec is an agent as a file gives it. Its tags name its fields in YAML too. A pointer is for a field whose zero can be asked for.
type spec struct {
	Provider       string                `json:"provider,omitzero"`
	Model          string                `json:"model,omitzero"`
	Instructions   *string               `json:"instructions,omitzero"`
	Image          string                `json:"image,omitzero"`
	Packages       []string              `json:"packages,omitzero"`
	BaseURL        string                `json:"base_url,omitzero"`
	Key            *reference            `json:"key,omitzero"`
	AuthToken      *reference            `json:"auth_token,omitzero"`
	Env            map[string]string     `json:"env,omitzero"`
	MCPServers     map[string]serverSpec `json:"mcp_servers,omitzero"`
	Skills         []string              `json:"skills,omitzero"`
	Mounts         []mountSpec           `json:"mounts,omitzero"`
	Memory         string                `json:"memory,omitzero"`
	Pids           *int64                `json:"pids,omitzero"`
	Shm            string                `json:"shm,omitzero"`
	NodeSelector   map[string]string     `json:"node_selector,omitzero"`
	Tolerations    []Toleration          `json:"tolerations,omitzero"`
	RuntimeClass   string                `json:"runtime_class,omitzero"`
	RotateBytes    string                `json:"rotate_bytes,omitzero"`
	RotateAgeDays  *float64              `json:"rotate_age_days,omitzero"`
	IdleCeiling    string                `json:"idle_ceiling,omitzero"`
	DailyBudgetUSD *float64              `json:"daily_budget_usd,omitzero"`
	Egress         EgressMode            `json:"egress,omitzero"`
	Allow          []string              `json:"allow,omitzero"`
	Secrets        []secretSpec          `json:"secrets,omitzero"`
	Peers          []string              `json:"peers,omitzero"`
	Workers        []string              `json:"workers,omitzero"`
	MaxWorkers     *int64                `json:"max_workers,omitzero"`
}

// reference names a file or a variable of the supervisor's.
type reference struct {
	File string `json:"file,omitzero"`
	Env  string `json:"env,omitzero"`
}

type secretSpec struct {
	Name  string   `json:"name,omitzero"`
	File  string   `json:"file,omitzero"`
	Env   string   `json:"env,omitzero"`
	Hosts []string `json:"hosts,omitzero"`
}

type serverSpec struct {
	Command string            `json:"command,omitzero"`
	Args    []string          `json:"args,omitzero"`
	Env     map[string]string `json:"env,omitzero"`
	URL     string            `json:"url,omitzero"`
	Headers map[string]string `json:"headers,omitzero"`
}

type mountSpec struct {
	Source   string `json:"source,omitzero"`
	Target   string `json:"target,omitzero"`
	Writable bool   `json:"writable,omitzero"`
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
