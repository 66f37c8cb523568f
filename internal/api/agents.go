package api

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"hubkeeper/internal/agent"
	"hubkeeper/internal/store"
)

// Agent is a named agent with every default filled in. Its secrets are only named.
type Agent struct {
	Name     string `json:"name"`
	Provider string `json:"provider"`
	Model    string `json:"model"`
	// Image is what it runs in. With packages, `image build` makes that from BaseImage.
	Image     string   `json:"image"`
	BaseImage string   `json:"base_image"`
	Packages  []string `json:"packages"`
	// Key and AuthToken are the file or the variable that each is read from.
	Key            string           `json:"key"`
	AuthToken      string           `json:"auth_token"`
	Secrets        []string         `json:"secrets"`
	Egress         agent.EgressMode `json:"egress"`
	DailyBudgetUSD float64          `json:"daily_budget_usd"`
	Conversations  int              `json:"conversations"`
	// These place its pods on Kubernetes.
	NodeSelector map[string]string  `json:"node_selector,omitempty"`
	Tolerations  []agent.Toleration `json:"tolerations,omitempty"`
	RuntimeClass string             `json:"runtime_class,omitempty"`
}

// Applied says what a file changed or, in a dry run, would change.
type Applied struct {
	DryRun  bool           `json:"dry_run"`
	Changes []agent.Change `json:"changes"`
}

// Assignment names the agent that takes over another's conversations.
type Assignment struct {
	Agent string `json:"agent"`
}

// Assigned counts the conversations that were moved, and those that their new agent had already.
type Assigned struct {
	Moved   int `json:"moved"`
	Already int `json:"already"`
}

func (s *Server) agentRoutes() []route {
	return []route{
		{method: "GET", path: "/v1/agents", handle: s.listAgents},
		{method: "POST", path: "/v1/agents", handle: s.applyAgents},
		{method: "GET", path: "/v1/agents.yaml", handle: s.exportAgents},
		{method: "GET", path: "/v1/agents/{agent}", handle: s.getAgent},
		{method: "POST", path: "/v1/agents/{agent}/assign", handle: s.assignAll},
	}
}

// agentRefusal gives an error about an agent its status, and leaves any other alone.
func agentRefusal(err error) error {
	if _, faulty := errors.AsType[agent.Faults](err); faulty || errors.Is(err, store.ErrNoAgent) {
		return refuse(http.StatusUnprocessableEntity, "%v", err)
	}
	if errors.Is(err, store.ErrOtherAgent) || errors.Is(err, store.ErrAgentInUse) || errors.Is(err, store.ErrAgentRouted) {
		return refuse(http.StatusConflict, "%v", err)
	}
	return err
}

func (s *Server) agents(r *http.Request) (shown []Agent, err error) {
	if err := s.Agents.Refresh(r.Context()); err != nil {
		return nil, err
	}
	use, err := s.Store.AgentUse(r.Context())
	for _, a := range s.Agents.All() {
		var secrets []string
		for _, secret := range a.Secrets {
			secrets = append(secrets, secret.Name)
		}
		var tolerations []agent.Toleration
		for _, toleration := range a.Placement.Tolerations {
			tolerations = append(tolerations, agent.Toleration(toleration))
		}
		shown = append(shown, Agent{
			Name: a.Name, Provider: string(a.Provider), Model: a.Model, Image: a.Image, BaseImage: a.BaseImage, Packages: a.Packages,
			Key: a.Key.From, AuthToken: a.AuthToken.From, Secrets: secrets, Egress: a.Egress.Mode, DailyBudgetUSD: a.BudgetUSD, Conversations: use[a.Name],
			NodeSelector: a.Placement.NodeSelector, Tolerations: tolerations, RuntimeClass: a.Placement.RuntimeClass,
		})
	}
	return shown, err
}

func (s *Server) listAgents(_ http.ResponseWriter, r *http.Request) (any, error) {
	agents, err := s.agents(r)
	return Page[Agent]{Items: agents}, err
}

func (s *Server) getAgent(_ http.ResponseWriter, r *http.Request) (any, error) {
	agents, err := s.agents(r)
	if err != nil {
		return nil, err
	}
	for _, a := range agents {
		if a.Name == r.PathValue("agent") {
			return a, nil
		}
	}
	return nil, refuse(http.StatusNotFound, "%v", store.NoAgent(r.PathValue("agent")))
}

func (s *Server) exportAgents(_ http.ResponseWriter, r *http.Request) (any, error) {
	text, err := s.Agents.Export(r.Context())
	return stream{contentType: "application/yaml", content: io.NopCloser(strings.NewReader(text))}, err
}

func (s *Server) applyAgents(w http.ResponseWriter, r *http.Request) (any, error) {
	var file agent.File
	if err := readJSON(w, r, &file, strictly); err != nil {
		return nil, err
	}
	changes, err := s.Agents.Apply(r.Context(), file)
	if err != nil {
		return nil, agentRefusal(err)
	}
	var done, changed []string
	for _, change := range changes {
		if change.Action != agent.Unchanged && change.Action != agent.Kept {
			done, changed = append(done, string(change.Action)+" "+change.Agent), append(changed, change.Agent)
		}
	}
	if !file.DryRun && len(done) > 0 {
		s.pulled(r, "", "agents apply", strings.Join(done, ", "))
		s.Store.CallHosts()
		err = s.Store.RetryAgents(r.Context(), changed) // The change may be what their turns are waiting for.
	}
	return Applied{DryRun: file.DryRun, Changes: changes}, err
}

func (s *Server) assign(r *http.Request, name, to string) error {
	if err := s.Store.Assign(r.Context(), name, to); err != nil {
		return agentRefusal(err)
	}
	s.pulled(r, name, "agents assign", to)
	return nil
}

func (s *Server) assignAll(w http.ResponseWriter, r *http.Request) (any, error) {
	var to Assignment
	if err := readJSON(w, r, &to, strictly); err != nil {
		return nil, err
	}
	from := r.PathValue("agent")
	if to.Agent == "" || to.Agent == from {
		return nil, refuse(http.StatusBadRequest, "name another agent, to take over the conversations")
	}
	if _, err := s.getAgent(w, r); err != nil {
		return nil, err
	}
	use, err := s.Store.AgentUse(r.Context())
	if err != nil {
		return nil, err
	}
	moved, err := s.Store.AssignAll(r.Context(), from, to.Agent)
	if err != nil {
		return nil, agentRefusal(err)
	}
	s.pulled(r, "", "agents assign", fmt.Sprintf("all %d of %s to %s", moved, from, to.Agent))
	return Assigned{Moved: moved, Already: use[to.Agent]}, nil
}
