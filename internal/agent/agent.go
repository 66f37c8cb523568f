// Package agent describes the named set-ups that conversations run with.
package agent

import (
	"net/url"
	"slices"
	"time"

	"hubkeeper/provider"
	"hubkeeper/runner"
)

// Default names the agent that the environment describes.
const Default = "default"

// Agent is a set-up with every default filled in. It never changes: a changed agent is a new value.
type Agent struct {
	Name string

	Provider            provider.Name
	Model, Instructions string
	// BaseURL is the model API. Key is sent to it as an API key and AuthToken as a bearer token, each if it is set.
	BaseURL        *url.URL
	Key, AuthToken Secret
	BudgetUSD      float64

	Image string
	// BaseImage and Packages are what `image build NAME` makes Image from. A package is a name, or the path of a .deb file.
	BaseImage string
	Packages  []string
	// Env is added to the sandbox's environment. It is no place for a secret.
	Env        map[string]string
	MCPServers map[string]provider.MCPServer
	// Skills are folders on the host, each holding one skill under its own name.
	Skills                      []string
	Mounts                      []Mount
	MemoryBytes, Pids, ShmBytes int64
	Placement                   runner.Placement

	RotateBytes int64
	// RotateAge is zero when the age cap is off.
	RotateAge time.Duration
	Ceiling   time.Duration

	Egress  Egress
	Secrets []HostSecret

	// Peers are the conversations that it may message, and Workers the agents that it may start workers from.
	Peers, Workers []string
	// MaxWorkers bounds the unfinished workers of one conversation. It is zero with no Workers.
	MaxWorkers int64
}

// HasSameAccess reports whether other is this agent, and may still reach the same hosts, secrets and files.
func (a *Agent) HasSameAccess(other *Agent) bool {
	return a == other || a.Name == other.Name && slices.Equal(a.Mounts, other.Mounts) &&
		a.Egress.Mode == other.Egress.Mode && slices.Equal(a.Egress.Allow, other.Egress.Allow) &&
		slices.EqualFunc(a.Secrets, other.Secrets, func(x, y HostSecret) bool {
			return x.Name == y.Name && x.Secret.From == y.Secret.From && slices.Equal(x.Hosts, y.Hosts)
		})
}

// Mount shows a folder or a file of the host in the sandbox.
type Mount struct {
	Source, Target string
	Writable       bool
}

// EgressMode says where an agent may connect, apart from its model.
type EgressMode string

// The modes.
const (
	// EgressPublic is every public address, and the hosts in Allow.
	EgressPublic EgressMode = "public"
	// EgressAllowList is only the hosts in Allow.
	EgressAllowList EgressMode = "allow-list"
	EgressNone      EgressMode = "none"
)

// Egress is an agent's policy.
type Egress struct {
	Mode  EgressMode
	Allow []HostPattern
}

// HostSecret is a secret that the gateway adds to HTTPS requests for Hosts. The sandbox has a placeholder in the variable Name.
type HostSecret struct {
	Name   string
	Secret Secret
	Hosts  []HostPattern
}
