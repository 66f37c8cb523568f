package oncall

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"hubkeeper/hostsweep"
	"hubkeeper/internal/store"
)

// RecentLoss is how long a lost host stays a finding. A host that is replaced, as a pod is, never comes back.
const RecentLoss = time.Hour

// HostState is a host in one word.
type HostState string

// The states. An Unfit host cannot start containers, and a Lost one has stopped beating with no goodbye.
const (
	Serving  HostState = "serving"
	Draining HostState = "draining"
	Unfit    HostState = "unfit"
	Lost     HostState = "lost"
)

// HostStates lists them all.
func HostStates() []HostState { return []HostState{Serving, Draining, Unfit, Lost} }

// Member is a host as any host sees it.
type Member struct {
	ID            string    `json:"id"`
	State         HostState `json:"state"`
	Containers    int       `json:"containers"`
	MaxContainers int       `json:"max_containers"`
	Version       string    `json:"version"`
	Address       string    `json:"address"`
	StartedAt     time.Time `json:"started_at"`
	BeatAt        time.Time `json:"beat_at"`
	// Findings are what is wrong with it.
	Findings []Finding `json:"findings"`

	report Report
}

// Report is what a host tells the others of itself, beyond its load. Hosts of two releases read each other's, so fields are only added.
type Report struct {
	Findings []Finding
	// Breakers are those that are open, by agent.
	Breakers  map[string]Finding
	Limits    hostsweep.Limits
	OnCluster bool
}

// Encode gives the report as a store.HostRecord holds it.
func (r Report) Encode() string {
	text, _ := json.Marshal(r) // It has no type that can fail.
	return string(text)
}

// Members are the hosts of an installation.
type Members []Member

// MembersOf reads the hosts' records.
func MembersOf(records []store.HostRecord) (members Members) {
	for _, record := range records {
		m := Member{
			ID: record.ID, State: Serving, Containers: record.Containers, MaxContainers: record.MaxContainers,
			Version: record.Version, Address: record.Address, StartedAt: record.StartedAt, BeatAt: record.BeatAt,
		}
		_ = json.Unmarshal([]byte(record.Report), &m.report) // What cannot be read costs only its own detail.
		switch {
		case record.Lost:
			m.State, m.Containers, m.report = Lost, 0, Report{Findings: []Finding{lostHost(record, m.report.OnCluster)}}
		case record.Draining:
			m.State = Draining
		case !record.Fit:
			m.State = Unfit
		}
		m.Findings = m.findings("")
		members = append(members, m)
	}
	return members
}

func lostHost(record store.HostRecord, onCluster bool) Finding {
	help := "Start hubkeeper there, or run `hubkeeper doctor` there."
	if onCluster {
		help = "Kubernetes replaces its pod, under a new name, and `kubectl get events` shows why."
	}
	return Finding{
		Warning, "host_lost", "Its supervisor has stopped beating, and did not say goodbye.", record.BeatAt,
		"Other hosts carry on with its conversations.", help + " This warning ends by itself after an hour.",
	}
}

// findings has the breaker of one agent or, with no name, of all.
func (m Member) findings(agent string) []Finding {
	findings := slices.Clone(m.report.Findings)
	for _, name := range slices.Sorted(maps.Keys(m.report.Breakers)) {
		if agent == "" || agent == name {
			findings = append(findings, m.report.Breakers[name])
		}
	}
	return findings
}

// Find returns the host with an id.
func (all Members) Find(id string) (Member, bool) {
	at := slices.IndexFunc(all, func(m Member) bool { return m.ID == id })
	if at < 0 {
		return Member{}, false
	}
	return all[at], true
}

// Current leaves out the hosts that were lost long ago.
func (all Members) Current(now time.Time) Members {
	return slices.DeleteFunc(slices.Clone(all), func(m Member) bool { return m.State == Lost && now.Sub(m.BeatAt) > RecentLoss })
}

// In returns the hosts that are in one of states.
func (all Members) In(states ...HostState) Members {
	return slices.DeleteFunc(slices.Clone(all), func(m Member) bool { return !slices.Contains(states, m.State) })
}

// Load adds up the containers and the limits of the hosts that are not lost.
func (all Members) Load() (containers, limit int) {
	for _, m := range all {
		if m.State != Lost {
			containers, limit = containers+m.Containers, limit+m.MaxContainers
		}
	}
	return containers, limit
}

// HasRoom reports whether the host would start a container without stopping one.
func (m Member) HasRoom() bool { return m.State == Serving && m.Containers < m.MaxContainers }

// Findings are what is wrong with any host.
func (all Members) Findings() []Finding { return all.findingsOf(all, "") }

// FindingsFor are what is wrong with the hosts on which a conversation depends.
func (all Members) FindingsFor(s store.Situation) []Finding {
	return all.findingsOf(all.runners(s), s.Agent)
}

func (all Members) findingsOf(some Members, agent string) (findings []Finding) {
	for _, m := range some {
		for _, f := range m.findings(agent) {
			switch {
			case f.Cause == causeDiskLow: // Hosts share the disk.
				if slices.ContainsFunc(findings, func(told Finding) bool { return told.Cause == causeDiskLow }) {
					continue
				}
			case len(all) > 1:
				if f.Summary = "Host " + m.ID + ": " + f.Summary; f.Cause == causeDraining {
					f.Next, f.Help = "Other hosts take its work, if they can.", "`hubkeeper resume --host "+m.ID+"` ends the drain."
				}
			}
			findings = append(findings, f)
		}
	}
	return findings
}

// runners are a conversation's owner or, if it has none, the hosts that could claim it, in the order in which the poll loops yield to each other.
func (all Members) runners(s store.Situation) Members {
	if owner, owned := all.Find(s.Host); owned && owner.State != Lost {
		return Members{owner}
	}
	for _, state := range []HostState{Serving, Unfit, Draining} {
		if some := all.In(state); len(some) > 0 {
			return some
		}
	}
	return nil
}

// HostFor is what Explain needs: the conversation's owner, or the sum of the hosts that could claim it, which has no ID.
func (all Members) HostFor(s store.Situation) (host Host) {
	runners := all.runners(s)
	for _, m := range runners {
		host.Containers += min(m.Containers, m.MaxContainers) // A slot that was lent takes no other host's.
		host.MaxContainers += m.MaxContainers
		host.Draining, host.Limits, host.OnCluster = m.State == Draining, m.report.Limits, m.report.OnCluster
	}
	if len(runners) == 1 {
		host.ID = runners[0].ID
	}
	return host
}
