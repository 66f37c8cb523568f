package pollloop

import (
	"context"
	"io"
	"maps"
	"path"
	"slices"

	"hubkeeper/internal/agent"
	"hubkeeper/internal/layout"
	"hubkeeper/internal/runstate"
	"hubkeeper/internal/store"
	"hubkeeper/internal/tools"
	"hubkeeper/provider"
	"hubkeeper/runner"
)

const homeTarget = "/home/agent"

// adoptAgent stops a run that was started with another set-up, so that a change applies by the next turn.
func (d *driver) adoptAgent(ctx context.Context, ref store.AgentRef) error {
	current, err := d.opts.Agents.Get(ctx, ref)
	if err != nil {
		return hostFault{err}
	}
	if current == d.agent {
		return nil
	}
	d.agent = current
	return d.stopRun(ctx, runstate.Stop{Reason: runstate.Reconfigured, Detail: "its agent is now " + current.Name + ", as last applied"})
}

// adoptPresentAgent is adoptAgent outside a turn.
func (d *driver) adoptPresentAgent(ctx context.Context) error {
	conversation, err := d.opts.Store.Conversation(ctx, d.lease.Name)
	if err != nil {
		return err
	}
	return d.adoptAgent(ctx, conversation.Agent)
}

// stopIfAccessChanged does not wait for the next turn, because a background task could use a withdrawn secret until then.
func (l *Loop) stopIfAccessChanged(r *run) {
	if !slices.ContainsFunc(l.opts.Agents.All(), r.agent.HasSameAccess) {
		r.askStop(runstate.Stop{Reason: runstate.Reconfigured, Detail: "its agent's secrets, egress or mounts changed"})
	}
}

func (d *driver) archiveMount() runner.Mount {
	return runner.Mount{Source: layout.Archive(d.lease.Dir), Target: "/workspace/conversations", ReadOnly: true}
}

// cliFor returns what a provider needs to start its CLI as the run r.
func (d *driver) cliFor(r *run) (provider.Options, provider.Launcher) {
	spec := d.sandboxFor(r)
	workspace := d.opts.Runner.Locate(spec.Workspace)
	options := provider.Options{
		Home: d.opts.Runner.Locate(spec.Home), Workspace: workspace, GatewayURL: runner.GatewayURL, GatewayKey: r.gate.Key(), Env: spec.Env,
		Model: d.agent.Model, Instructions: tools.Briefing(d.agent), MCPServers: d.agent.MCPServers,
		NoHostedTools: d.agent.Egress.Mode != agent.EgressPublic,
		Tools:         d.opts.Tools.For(tools.Caller{Lease: d.lease, Agent: d.agent, Workspace: workspace}),
	}
	return options, func(ctx context.Context, command provider.Command) (_ io.ReadWriter, err error) {
		if err := d.tenure.check(); err != nil {
			return nil, err
		}
		spec.Argv, spec.Env = command.Argv, append(spec.Env, command.Env...)
		r.sandbox, err = d.opts.Runner.Start(ctx, spec)
		return tenuredStdio{r.sandbox, d.tenure}, err
	}
}

// sandboxFor describes all of a run but the CLI's own command.
func (d *driver) sandboxFor(r *run) runner.Spec {
	agent := d.agent
	spec := runner.Spec{
		RunID: r.id, Conversation: d.lease.Name, Image: agent.Image,
		Limits:    runner.Limits{MemoryBytes: agent.MemoryBytes, Pids: agent.Pids, ShmBytes: agent.ShmBytes},
		Placement: agent.Placement,
		Workspace: runner.Mount{Source: layout.Workspace(d.lease.WorkspaceOwner()), Target: "/workspace"},
		Home:      runner.Mount{Source: layout.Home(d.lease.Dir), Target: homeTarget},
		Mounts:    []runner.Mount{d.archiveMount()},
		Gateway:   r.gate.Serve, Stderr: &r.stderr, Pending: func(why string) { r.activity.starting(oneLine(why), false) },
	}
	if len(agent.Packages) > 0 {
		spec.ImageRemedy = "run `hubkeeper image build " + agent.Name + "`"
	}
	for _, skill := range agent.Skills {
		target := path.Join(homeTarget, d.opts.Providers.Named(agent.Provider).SkillsDir(), path.Base(skill))
		spec.Mounts = append(spec.Mounts, runner.Mount{HostPath: skill, Target: target, ReadOnly: true})
	}
	for _, mount := range agent.Mounts {
		spec.Mounts = append(spec.Mounts, runner.Mount{HostPath: mount.Source, Target: mount.Target, ReadOnly: !mount.Writable})
	}
	for _, name := range slices.Sorted(maps.Keys(agent.Env)) {
		spec.Env = append(spec.Env, name+"="+agent.Env[name])
	}
	trust := runner.Mount{Source: layout.Trust, Target: "/.hubkeeper-trust", ReadOnly: true}
	if r.gate.NeedsTrust() {
		spec.Mounts = append(spec.Mounts, trust)
	}
	spec.Env = append(spec.Env, r.gate.Env(runner.GatewayURL, d.opts.Runner.Locate(trust))...)
	return spec
}
