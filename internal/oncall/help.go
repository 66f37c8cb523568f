package oncall

import (
	"cmp"

	"hubkeeper/internal/agent"
	"hubkeeper/internal/runstate"
	"hubkeeper/internal/store"
	"hubkeeper/provider"
	"hubkeeper/runner"
)

// help is that of the function, but for what is mended in another way on a cluster.
func (h Host) help(cause runstate.Cause, s store.Situation) string {
	switch {
	case h.OnCluster && cause == runstate.Cause(runner.EngineDown):
		return "`kubectl get nodes` shows whether the API server and the nodes answer. `hubkeeper doctor` checks the rest."
	case h.OnCluster && cause == runstate.Cause(runner.ImageMissing):
		return "Push the image to where the nodes can pull it, or correct its name or the chart's imagePullSecrets."
	default:
		return help(cause, s)
	}
}

const checkRunner = "`hubkeeper doctor` checks what a container needs to start."

// help names the command for a cause.
func help(cause runstate.Cause, s store.Situation) string {
	retry := retryCommand(s)
	logs := "`hubkeeper logs " + s.Name + "`"
	named := s.Agent != "" && s.Agent != agent.Default
	// raise says where a limit is set: in the environment, or in the file of a named agent.
	raise := func(variable, field string) string {
		if named {
			return "raise the " + field + " of the agent " + s.Agent + " with `hubkeeper agents apply`"
		}
		return "raise " + variable + " and restart hubkeeper"
	}
	switch string(cause) {
	case string(runner.EngineDown):
		return "Start Docker. `hubkeeper doctor` checks it."
	case string(runner.ImageMissing):
		if named {
			return "`hubkeeper image build " + s.Agent + "` makes the image, if the agent has packages. Otherwise pull it."
		}
		return "`hubkeeper image build` makes the image."
	case string(runner.ShimUnusable), string(runner.StartRefused), string(runstate.HostFault), string(runstate.LeaseLost):
		return "`hubkeeper doctor` checks the host."
	case string(runner.Unschedulable):
		placement := "the chart's agents.pod values"
		if named {
			placement = "the node_selector and tolerations of the agent " + s.Agent + ", or " + placement
		}
		return "Add a node or make room on one, or correct " + placement + "."
	case string(runner.OverQuota):
		return "`kubectl describe quota` shows what is used up. Raise that, or lower HUBKEEPER_MAX_CONTAINERS so that idle pods give way."
	case string(runner.NetworkOpen):
		return "Use a network plugin that enforces NetworkPolicy, and remove any policy that opens the agents' pods. `hubkeeper doctor` checks it."
	case string(runstate.Evicted):
		return "`kubectl get events` shows why pods are evicted. Once the nodes are steady, " + retry + " tries again."
	case string(runstate.NoStorage):
		return "Mount the data directory again. `hubkeeper doctor` checks it. If it is lost for good, `hubkeeper recover --dry-run` says what that costs."
	case string(runstate.DiskFull):
		return "Free some disk. `hubkeeper archive prune --older-than-days 30 --dry-run` shows what could go."
	case string(provider.KeyRefused):
		if named {
			return "Correct the key of the agent " + s.Agent + ", which `hubkeeper agents export` names. A replaced file needs no restart."
		}
		return "Correct ANTHROPIC_API_KEY, or OPENAI_API_KEY for Codex, and restart hubkeeper. `hubkeeper doctor` checks the key."
	case string(provider.Billing):
		return "Add credit or raise the limit with the provider. Then `hubkeeper resume` tries at once."
	case string(provider.RateLimited):
		return "Wait, or `hubkeeper pause NAME` for conversations that matter less."
	case string(provider.Unavailable):
		return "Wait for the provider. `hubkeeper doctor` checks the way to it. `hubkeeper agents assign --all " + cmp.Or(s.Agent, agent.Default) +
			" AGENT` moves the conversations to an agent of another."
	case string(runstate.BudgetSpent):
		return "`hubkeeper spend` shows where it went. To go on today, " + raise("HUBKEEPER_DAILY_BUDGET_USD", "daily_budget_usd") + "."
	case string(runstate.OutOfMemory):
		return sentence(raise("HUBKEEPER_MEMORY_LIMIT", "memory") + ", then " + retry)
	case string(runstate.RescuesSpent):
		return "`hubkeeper rotate " + s.Name + "` rotates it now."
	case string(runstate.CheckFailed):
		return "`hubkeeper schedule ls` names the schedule, and `hubkeeper shell " + s.Name + "` opens the sandbox to try its check in. Then " +
			retry + " runs it again."
	case string(provider.SessionHeld):
		return "Another CLI has the session open, perhaps in `hubkeeper shell " + s.Name + "`. End it, or `hubkeeper rotate " + s.Name + "`."
	case string(provider.Refused):
		return "The CLI will not take that message as it is. If it is too long, send it with `hubkeeper send --file`."
	case string(provider.Declined):
		return "Later messages may be declined too. Review the conversation. If it should go on, `hubkeeper rotate " + s.Name + "` gives it a fresh session."
	case string(provider.Rejected):
		return "Check HUBKEEPER_MODEL with `hubkeeper doctor`, then " + retry + "."
	default:
		return logs + " shows what the CLI said, and " + retry + " tries again."
	}
}
