package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"hubkeeper/internal/build"
	"hubkeeper/internal/oncall"
	"hubkeeper/internal/spend"
	"hubkeeper/internal/store"
)

const (
	// activeShown bounds the conversations in a status.
	activeShown = 100
	// databaseTimeout keeps a database that hangs from hanging the commands that would say so.
	databaseTimeout = 3 * time.Second
	budgetWarning   = 0.8
)

// Why is what one conversation is waiting for.
type Why struct {
	Conversation string      `json:"conversation"`
	Title        string      `json:"title"`
	State        store.State `json:"state"`
	// Host is the one that runs it now, if any does.
	Host string `json:"host"`
	oncall.Finding
	Unanswered       int        `json:"unanswered"`
	OldestUnanswered *time.Time `json:"oldest_unanswered"`
	// Also is what is wrong with its hosts or the fleet. A status lists that once, in Findings.
	Also []oncall.Finding `json:"also,omitempty"`
}

// Status is the fleet at a glance. Level is the worst in it.
type Status struct {
	Level    oncall.Level     `json:"level"`
	Version  string           `json:"version"`
	Findings []oncall.Finding `json:"findings"`
	// Host is the one that was asked. Hosts has it, every other that runs, and those that were lost within the hour.
	Host  oncall.Host    `json:"host"`
	Hosts oncall.Members `json:"hosts"`
	Fleet store.Fleet    `json:"fleet"`
	// Active holds the conversations that are not simply asleep, trouble first and then the longest-waiting.
	Active []Why        `json:"active"`
	Spend  []AgentToday `json:"spend"`

	Channels []store.ListenerHealth `json:"channels"`
	// Asking are the strangers who wait for approval, the latest first. They raise no level, since anyone can become one.
	Asking []store.ChatSender  `json:"asking"`
	Outbox store.OutboxSummary `json:"outbox"`
}

// AgentToday is an agent's spend in this UTC day. With unpriced tokens, USD is only a lower bound.
type AgentToday struct {
	Agent          string  `json:"agent"`
	USD            float64 `json:"usd"`
	BudgetUSD      float64 `json:"budget_usd,omitzero"`
	UnpricedTokens int64   `json:"unpriced_tokens"`
}

func showWhy(situation store.Situation, hosts oncall.Members) Why {
	return Why{
		Conversation: situation.Name, Title: situation.Title, State: situation.State, Host: situation.Host,
		Finding: oncall.Explain(situation, hosts.HostFor(situation), time.Now()), Unanswered: situation.Unanswered, OldestUnanswered: situation.OldestUnanswered,
	}
}

// add lets the first of findings lead, if there is nothing else to say of the conversation.
func (why *Why) add(findings []oncall.Finding) {
	if len(findings) > 0 && why.Level == oncall.OK && why.Unanswered == 0 && why.State != store.Paused {
		why.Finding, findings = findings[0], findings[1:]
	}
	why.Also = append(why.Also, findings...)
}

func (s *Server) getWhy(_ http.ResponseWriter, r *http.Request) (any, error) {
	ctx, cancel := context.WithTimeout(r.Context(), databaseTimeout)
	defer cancel()
	name := r.PathValue("name")
	situation, err := s.Store.Situation(ctx, name)
	if errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	hosts, failure := s.members(ctx)
	if err := cmp.Or(err, failure); err != nil {
		return Why{Conversation: name, Finding: oncall.NoDatabase(s.Host.Describe(), err)}, nil
	}
	why := showWhy(situation, hosts)
	spendFindings, _ := s.spendToday(situation.Agent)
	why.Also = slices.DeleteFunc(append(hosts.FindingsFor(situation), spendFindings...), func(f oncall.Finding) bool { return f.Cause == why.Cause })
	refusals, err := s.Store.Events(ctx, store.EventFilter{Conversation: name, Kind: store.EventEgressRefused, Since: time.Now().Add(-oncall.RecentRefusal)}, 1)
	for _, refusal := range refusals {
		why.Also = append(why.Also, oncall.Refused(refusal))
	}
	exchanges, failure := s.exchangeFindings(ctx, name)
	why.Also = append(why.Also, exchanges...)
	err = errors.Join(err, failure, s.explainOutbox(ctx, &why))
	halted, failure := s.Store.HaltedSchedules(ctx, name)
	why.add(oncall.ScheduleFindings(halted))
	return why, errors.Join(err, failure)
}

func (s *Server) getStatus(_ http.ResponseWriter, r *http.Request) (any, error) {
	return s.Status(r.Context()), nil
}

// Status never fails: a database that does not answer is one of its findings.
func (s *Server) Status(ctx context.Context) Status {
	ctx, cancel := context.WithTimeout(ctx, databaseTimeout)
	defer cancel()
	status := Status{Version: build.Version, Host: s.Host.Describe()}
	situations, err := s.Store.Situations(ctx, oncall.RecentFailure, activeShown)
	if err == nil {
		err = s.readFleet(ctx, &status)
	}
	var halted store.Halted
	if err == nil {
		halted, err = s.Store.HaltedSchedules(ctx, "")
	}
	hosts, failure := s.members(ctx)
	status.Hosts = hosts.Current(time.Now())
	if err := cmp.Or(err, failure); err != nil {
		status.Findings = []oncall.Finding{oncall.NoDatabase(status.Host, err)}
	}
	var spendFindings []oncall.Finding
	spendFindings, status.Spend = s.spendToday("")
	status.Findings = slices.Concat(status.Findings, status.Hosts.Findings(), spendFindings, oncall.FleetFindings(status.Fleet),
		oncall.ChannelFindings(status.Fleet, status.Channels, status.Outbox, time.Now()), oncall.ScheduleFindings(halted))
	for _, finding := range status.Findings {
		status.Level = max(status.Level, finding.Level)
	}
	for _, situation := range situations {
		why := showWhy(situation, status.Hosts)
		if why.Level > oncall.OK || why.State != store.Asleep || why.Unanswered > 0 {
			status.Active, status.Level = append(status.Active, why), max(status.Level, why.Level)
		}
	}
	slices.SortFunc(status.Active, func(a, b Why) int {
		never := time.Now()
		waitingA, waitingB := cmp.Or(a.OldestUnanswered, &never), cmp.Or(b.OldestUnanswered, &never)
		return cmp.Or(cmp.Compare(b.Level, a.Level), waitingA.Compare(*waitingB), cmp.Compare(a.Conversation, b.Conversation))
	})
	status.Active = status.Active[:min(len(status.Active), activeShown)]
	return status
}

func (s *Server) readFleet(ctx context.Context, status *Status) (err error) {
	if status.Fleet, err = s.Store.Fleet(ctx); err != nil {
		return err
	}
	if status.Channels, err = s.Store.ChannelHealth(ctx); err != nil {
		return err
	}
	if status.Asking, err = s.Store.ChatRequests(ctx); err != nil {
		return err
	}
	status.Outbox, err = s.Store.OutboxSummary(ctx)
	return err
}

// spendToday covers one agent or, with no name, all. Each host has its own breakers, so those are among the hosts' findings.
func (s *Server) spendToday(only string) (findings []oncall.Finding, today []AgentToday) {
	for _, agent := range s.Ledger.Agents() {
		if only != "" && only != agent.Agent {
			continue
		}
		today = append(today, AgentToday{Agent: agent.Agent, USD: agent.TodayUSD, BudgetUSD: agent.BudgetUSD, UnpricedTokens: agent.UnpricedTokens})
		if hold := agent.Hold; hold != nil && hold.Cause == spend.CauseBudget {
			findings = append(findings, oncall.Held(agent.Agent, hold.Cause, hold.Detail, hold.Since, hold.Until))
		} else if agent.BudgetUSD > 0 && agent.ChargedUSD >= budgetWarning*agent.BudgetUSD {
			findings = append(findings, oncall.Finding{
				Level: oncall.Warning, Cause: "budget_low",
				Summary: fmt.Sprintf("The agent %s has used $%.2f of today's $%.2f.", agent.Agent, agent.ChargedUSD, agent.BudgetUSD),
				Next:    "At the budget, messages wait for midnight UTC.", Help: "`hubkeeper spend` shows where it went.",
			})
		}
	}
	return findings, today
}

func (s *Server) health(http.ResponseWriter, *http.Request) (any, error) {
	return Health{Status: "ok"}, nil
}

// ready is open to anyone, so it names parts and repeats no error.
func (s *Server) ready(_ http.ResponseWriter, r *http.Request) (any, error) {
	ctx, cancel := context.WithTimeout(r.Context(), databaseTimeout)
	defer cancel()
	if s.Store.Ping(ctx) != nil {
		return nil, refuse(http.StatusServiceUnavailable, "PostgreSQL does not answer")
	}
	if s.Data.Fault() != nil {
		return nil, refuse(http.StatusServiceUnavailable, "the host cannot reach its storage")
	}
	for _, loop := range s.Host.Describe().Loops {
		if loop.Stale {
			return nil, refuse(http.StatusServiceUnavailable, "the %s loop has not finished a round since %s", loop.Name, loop.LastSuccess.UTC().Format(time.RFC3339))
		}
	}
	return Health{Status: "ok"}, nil
}
