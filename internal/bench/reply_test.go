package bench

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/scripted"
	"hubkeeper/provider"
)

const question, answer = "ping", "You said: ping"

// contender is one way to get a reply. Each has a session of its own, and all take the same turns.
type contender struct {
	reply func() string
	stop  func()
}

// contenders are the API, the send command and the floor, each warm from a first turn.
func contenders(b *testing.B, cli provider.Name) []contender {
	hub := hubtest.New(b, scripted.Echo, "HUBKEEPER_MAX_CONTAINERS=2", "HUBKEEPER_PROVIDER="+string(cli))
	hub.Spawn()
	all := []contender{
		{func() string { return hub.Reply("api", question) }, func() { hub.OK("stop", "api") }},
		{func() string { return strings.TrimSpace(hub.OK("send", "command", question)) }, func() { hub.OK("stop", "command") }},
		newFloor(b, cli, hub.Model),
	}
	for _, c := range all {
		require.Equal(b, answer, c.reply())
	}
	return all
}

func timeReply(b *testing.B, c contender, afterEach func(contender)) func() time.Duration {
	return func() time.Duration {
		defer afterEach(c)
		return timed(func() { require.Equal(b, answer, c.reply()) })
	}
}

func race(b *testing.B, cli provider.Name, state string, rounds int, maxRatio float64, afterEach func(contender)) {
	var sides []func() time.Duration
	for _, c := range contenders(b, cli) {
		afterEach(c)
		sides = append(sides, timeReply(b, c, afterEach))
	}
	took := interleave(rounds, sides...)
	report(b, slices.Concat(
		compare("Reply, "+state+", HTTP API", took[0], took[2], maxRatio),
		compare("Reply, "+state+", hubkeeper send", took[1], took[2], maxRatio),
	)...)
}

const (
	warmRounds, asleepRounds = 100, 21
	warmRatio, asleepRatio   = 1.2, 0.85
)

func stayWarm(contender) {}

func goToSleep(c contender) { c.stop() }

func BenchmarkReplyWarm(b *testing.B) {
	race(b, provider.Claude, "warm", warmRounds, warmRatio, stayWarm)
}

func BenchmarkReplyAsleep(b *testing.B) {
	race(b, provider.Claude, "asleep", asleepRounds, asleepRatio, goToSleep)
}

func BenchmarkCodexReplyWarm(b *testing.B) {
	race(b, provider.Codex, "Codex warm", warmRounds, warmRatio, stayWarm)
}

func BenchmarkCodexReplyAsleep(b *testing.B) {
	race(b, provider.Codex, "Codex asleep", asleepRounds, asleepRatio, goToSleep)
}
