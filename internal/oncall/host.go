package oncall

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"hubkeeper/internal/health"
	"hubkeeper/internal/runstate"
	"hubkeeper/internal/store"
)

const (
	causeDiskLow  = "disk_low"
	causeDraining = "draining"
)

// NoDaemon is the finding of a command that cannot reach the supervisor.
func NoDaemon(address string) Finding {
	return Finding{
		Level: Trouble, Cause: "daemon_down", Summary: "The daemon is not running: nothing answers at " + address + " (HUBKEEPER_LISTEN).",
		Next: "Nothing is answered or accepted until it runs. Stored messages are safe.",
		Help: "`systemctl start hubkeeper` or `hubkeeper serve`. `hubkeeper doctor` says what would stop it.",
	}
}

// FrozenDaemon is the finding of a command that has waited for the supervisor in vain.
func FrozenDaemon(address string, waited time.Duration) Finding {
	f := NoDaemon(address)
	f.Summary = "The daemon has not answered at " + address + " within " + span(waited) + "."
	f.Help = "Read the daemon's log, then `systemctl restart hubkeeper`. A restart loses no message."
	return f
}

// NoDatabase is the finding of a supervisor that cannot read anything else.
func NoDatabase(host Host, err error) Finding {
	f := Finding{
		Level: Trouble, Cause: "postgres_down", Summary: "PostgreSQL does not answer: " + err.Error() + ".",
		Next: "Agents are stopped and messages are refused until it does. Then all goes on by itself.",
		Help: "Start PostgreSQL. `hubkeeper doctor` checks it.",
	}
	for _, dependency := range host.Dependencies {
		if dependency.Name == health.Postgres && !dependency.Up {
			f.Since = dependency.Since
		}
	}
	return f
}

// HostFindings are what is wrong with a host whose database answers, whatever its conversations are doing.
func HostFindings(host Host) (findings []Finding) {
	for _, dependency := range host.Dependencies {
		if dependency.Name == health.Storage && !dependency.Up {
			findings = append(findings, Finding{
				Trouble, "storage_down", sentence(dependency.Problem), dependency.Since,
				"This host runs no agent and rescues no session until it is back. Messages are kept.", help(runstate.Cause(runstate.NoStorage), store.Situation{}),
			})
		}
		if dependency.Name == health.Runner && !dependency.Up {
			findings = append(findings, Finding{
				Trouble, "runner_down", sentence("no container can start: " + dependency.Problem), dependency.Since,
				"Messages are kept, and tried again.", checkRunner,
			})
		}
	}
	for _, loop := range host.Loops {
		if loop.Stale {
			findings = append(findings, Finding{
				Trouble, "loop_stale", fmt.Sprintf("The %s loop has not finished a round.", loop.Name), loop.LastSuccess,
				"It keeps trying.", "Read the daemon's log. A restart loses no message.",
			})
		}
	}
	if disk := host.Disk; disk.Low {
		findings = append(findings, Finding{
			Level: Trouble, Cause: causeDiskLow,
			Summary: fmt.Sprintf("The disk is nearly full: %s free, under the floor of %s.", humanize.IBytes(uint64(disk.FreeBytes)), humanize.IBytes(uint64(disk.FloorBytes))),
			Next:    "Turns go on while there is room.", Help: help(runstate.DiskFull, store.Situation{}),
		})
	}
	if host.Draining {
		findings = append(findings, Finding{
			Level: Warning, Cause: causeDraining, Summary: "The host is draining, and starts no turn.", Next: "Messages are kept.", Help: "`hubkeeper resume` ends the drain.",
		})
	}
	return findings
}

// FleetFindings are what is wrong across conversations.
func FleetFindings(fleet store.Fleet) (findings []Finding) {
	if fleet.AllPausedAt != nil {
		findings = append(findings, explainPause(store.Situation{AllPausedAt: fleet.AllPausedAt, Unanswered: 1}))
	}
	if fleet.FailedArchives > 0 {
		findings = append(findings, Finding{
			Level: Warning, Cause: "archive_failed", Summary: fmt.Sprintf("Generations that could not be compressed: %d.", fleet.FailedArchives),
			Next: "Their originals are kept, and it is tried again.", Help: "`hubkeeper archive ls` has the errors.",
		})
	}
	return findings
}

// Held is the finding for an agent whose budget is spent or whose breaker is open.
func Held(agent, cause, detail string, since, until time.Time) Finding {
	next := "Messages are kept. The key is tried again in " + span(time.Until(until)) + ", and turns go on once it works."
	if cause == string(runstate.BudgetSpent) {
		next = "Messages are kept, and go on in " + span(time.Until(until)) + "."
	}
	return Finding{Trouble, cause, "For the agent " + agent + ", " + detail + ".", since, next, help(runstate.Cause(cause), store.Situation{Agent: agent})}
}

// RecentRefusal is how long a refused connection stays in a conversation's why.
const RecentRefusal = 15 * time.Minute

// Refused is the finding for a connection that the gateway refused. It may be why the agent is stuck, or just the policy at work.
func Refused(event store.Event) Finding {
	return Finding{
		Cause: string(event.Kind), Summary: "The gateway refused a connection to " + event.Detail + ".", Since: event.At,
		Next: "The agent was told why.", Help: "If it should get there, add the host to its agent's allow list with `hubkeeper agents apply`.",
	}
}
