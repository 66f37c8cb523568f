package oncall

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"hubkeeper/hostsweep"
	"hubkeeper/internal/runstate"
	"hubkeeper/internal/store"
)

func TestEachWaitHasItsCauseLevelAndCommand(t *testing.T) {
	now := time.Date(2027, 1, 4, 3, 0, 0, 0, time.UTC)
	ago := func(d time.Duration) *time.Time { return new(now.Add(-d)) }
	host := Host{Containers: 2, MaxContainers: 2, Limits: hostsweep.Limits{Ceiling: 30 * time.Minute, Start: 90 * time.Second, Turn: 4 * time.Hour}}
	waiting := func(state store.State, waited time.Duration) store.Situation {
		return store.Situation{Name: "ops", State: state, Unanswered: 1, OldestUnanswered: ago(waited), Turn: store.TurnRecord{MessageID: "M"}}
	}
	running := func(phase runstate.Phase, quiet time.Duration, change func(*runstate.Snapshot)) store.Situation {
		s := waiting(store.Busy, time.Hour)
		s.Run = runstate.Snapshot{RunID: "r", Phase: phase, PhaseSince: *ago(quiet), ProgressAt: *ago(quiet), Launched: true}
		change(&s.Run)
		return s
	}
	heldBy := func(cause runstate.Cause) store.Situation {
		s := waiting(store.Asleep, time.Minute)
		s.Turn.Status, s.Turn.Cause, s.Turn.Detail, s.RetryAt = store.Running, cause, "it broke", new(now.Add(8*time.Second))
		return s
	}
	failedBy := func(cause runstate.Cause, since time.Duration) store.Situation {
		return store.Situation{Name: "ops", State: store.Asleep, Turn: store.TurnRecord{Status: store.Failed, MessageID: "M", Cause: cause, EndedAt: ago(since)}}
	}
	asIs := func(*runstate.Snapshot) {}
	ofAgent := func(s store.Situation) store.Situation {
		s.Agent = "reviewer"
		return s
	}
	paused := waiting(store.Paused, time.Hour)
	paused.PausedAt = ago(time.Hour)
	stillPending := running(runstate.Starting, 10*time.Second, func(r *runstate.Snapshot) { r.Launched, r.Pending = false, "no node has room" })
	stillPending.Turn = heldBy("unschedulable").Turn
	due, tryingAgain := heldBy("image_missing"), heldBy("engine_down")
	due.RetryAt, tryingAgain.State = nil, store.Starting

	for _, c := range []struct {
		situation  store.Situation
		level      Level
		cause      string
		next, help string
	}{
		{store.Situation{State: store.Asleep}, OK, "asleep", "next message", ""},
		{waiting(store.Asleep, time.Second), OK, "no_slot", "gives way", "HUBKEEPER_MAX_CONTAINERS"},
		{waiting(store.Asleep, 11*time.Minute), Trouble, "no_slot", "gives way", "hubkeeper interrupt"},
		{paused, Warning, "paused", "kept", "hubkeeper resume ops"},
		{waiting(store.Starting, time.Second), OK, "starting", "1m30s", "hubkeeper doctor"},
		{running(runstate.Starting, 80*time.Second, asIs), Warning, "resuming", "10s", "hubkeeper logs ops"},
		{running(runstate.Working, time.Second, asIs), OK, "model", "29m59s", "hubkeeper interrupt ops"},
		{running(runstate.Working, 5*time.Minute, asIs), Warning, "model", "25m", "hubkeeper interrupt ops"},
		{running(runstate.Working, 40*time.Minute, func(r *runstate.Snapshot) {
			r.Tools = []runstate.Tool{{Name: "Bash", Since: r.ProgressAt, Timeout: time.Hour}}
		}), OK, "tool", "20m10s", "hubkeeper interrupt ops"},
		{running(runstate.Working, time.Minute, func(r *runstate.Snapshot) {
			r.Retrying, r.RetryAt = runstate.Retrying{Cause: "rate_limited", Detail: "slow down"}, now.Add(20*time.Second)
		}), Trouble, "rate_limited", "20s", "hubkeeper pause"},
		{heldBy("image_missing"), Trouble, "image_missing", "8s", "hubkeeper image build"},
		{ofAgent(heldBy("image_missing")), Trouble, "image_missing", "8s", "hubkeeper image build reviewer"},
		{ofAgent(heldBy(runstate.BudgetSpent)), Trouble, "budget", "8s", "daily_budget_usd of the agent reviewer"},
		{heldBy("key_refused"), Trouble, "key_refused", "8s", "ANTHROPIC_API_KEY"},
		{heldBy(runstate.BudgetSpent), Trouble, "budget", "8s", "hubkeeper spend"},
		{failedBy("out_of_memory", time.Minute), Warning, "out_of_memory", "next message", "hubkeeper retry M"},
		{failedBy("out_of_memory", 2*time.Hour), OK, "out_of_memory", "next message", "HUBKEEPER_MEMORY_LIMIT"},
		{failedBy(runstate.Cause(runstate.Operator), time.Minute), OK, "asleep", "next message", ""},
		{failedBy("declined", time.Minute), Warning, "declined", "next message", "hubkeeper rotate ops"},
		{failedBy("key_refused", time.Minute), Warning, "key_refused", "next message", "hubkeeper retry M"},
		{failedBy(runstate.CheckFailed, time.Minute), Warning, "check_failed", "next message", "hubkeeper shell ops"},
		{heldBy("unschedulable"), Trouble, "unschedulable", "8s", "Add a node"},
		{ofAgent(heldBy("unschedulable")), Trouble, "unschedulable", "8s", "tolerations of the agent reviewer"},
		{stillPending, Trouble, "unschedulable", "1m20s", "Add a node"},
		{heldBy("over_quota"), Trouble, "over_quota", "8s", "kubectl describe quota"},
		{heldBy("network_open"), Trouble, "network_open", "8s", "NetworkPolicy"},
		{failedBy("evicted", time.Minute), Warning, "evicted", "next message", "kubectl get events"},
		{due, Trouble, "image_missing", "once a slot is free", "hubkeeper image build"},
		{tryingAgain, Warning, "starting", "1m30s", "hubkeeper doctor"},
	} {
		found := Explain(c.situation, host, now)
		assert.Equal(t, []any{c.level, c.cause}, []any{found.Level, found.Cause}, found.Summary)
		assert.Contains(t, found.Next, c.next, found.Summary)
		assert.Contains(t, found.Help, c.help, found.Summary)
	}
}

func TestAClustersOperatorIsNotSentToDockerOrToAPodThatIsGone(t *testing.T) {
	now, report := time.Now(), Report{OnCluster: true}.Encode()
	hosts := MembersOf([]store.HostRecord{
		{ID: "new", MaxContainers: 1, HostLoad: store.HostLoad{Fit: true}, Report: report}, {ID: "old", Lost: true, BeatAt: now, Report: report},
	})
	for cause, advice := range map[runstate.Cause]string{"engine_down": "kubectl get nodes", "image_missing": "Push the image"} {
		s := store.Situation{State: store.Asleep, Unanswered: 1, Turn: store.TurnRecord{Status: store.Running, Cause: cause}}
		assert.Contains(t, Explain(s, hosts.HostFor(s), now).Help, advice)
	}
	assert.Contains(t, hosts.Findings()[0].Help, "Kubernetes replaces its pod")
	assert.Empty(t, hosts.Current(now.Add(RecentLoss+time.Second)).Findings())
}

func TestAFrozenDaemonIsToBeRestartedNotStarted(t *testing.T) {
	found := FrozenDaemon("127.0.0.1:1", 10*time.Second)
	assert.Equal(t, []any{Trouble, "daemon_down"}, []any{found.Level, found.Cause})
	assert.NotContains(t, found.Summary, "not running")
	assert.Contains(t, found.Help, "systemctl restart")
}
