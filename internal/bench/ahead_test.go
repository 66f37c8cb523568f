package bench

import (
	"bufio"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/schedule"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/store"
	"hubkeeper/internal/testdb"
	"hubkeeper/provider"
)

const (
	aheadRounds, aheadRatio = 7, 0.3
	// foresight is how long before its message a wake is foreseen: the time to type a short line.
	foresight = 3 * time.Second
)

func BenchmarkReplyForeseen(b *testing.B) { raceForeseen(b, provider.Claude, "Reply") }

func BenchmarkCodexReplyForeseen(b *testing.B) { raceForeseen(b, provider.Codex, "Codex reply") }

// raceForeseen times the first reply of a container that was woken ahead, against the floor's from cold.
func raceForeseen(b *testing.B, cli provider.Name, work string) {
	hub := hubtest.New(b, scripted.Echo, "HUBKEEPER_PROVIDER="+string(cli))
	hub.Spawn()
	floor := newFloor(b, cli, hub.Model)
	require.Equal(b, answer, floor.reply())
	floor.stop()
	names := []string{"schedule", "chat", "warm"}
	for _, name := range names {
		require.Equal(b, answer, hub.Reply(name, question))
		hub.Sleep(name)
	}
	took := interleave(aheadRounds, timeScheduled(b, hub), timeChat(b, hub), timeKeptWarm(b, hub), timeReply(b, floor, goToSleep))
	var rows []row
	for i, name := range names {
		pair := compare(work+", ahead, "+name, took[i], took[len(names)], aheadRatio)
		pair[1].maxRatio = aheadRatio
		rows = append(rows, pair...)
	}
	report(b, rows...)
}

// timeScheduled counts from the occurrence until the API has the run's answer.
func timeScheduled(b *testing.B, hub *hubtest.Hub) func() time.Duration {
	changed, unsubscribe := testdb.Open(b, hub.Env["DATABASE_URL"]).Subscribe(store.Changed, "schedule")
	b.Cleanup(unsubscribe)
	round := 0
	return func() time.Duration {
		defer hub.Sleep("schedule")
		round++
		// The poll that notices it comes once a second.
		added, err := hub.API.AddSchedule(b.Context(), schedule.Draft{
			Name: fmt.Sprint("once-", round), Conversation: "schedule", Spec: "in " + (foresight + time.Second).String(), Text: question,
		})
		require.NoError(b, err)
		for {
			select {
			case <-changed:
			case <-time.After(hubtest.Patience):
				require.FailNow(b, "the schedule did not run")
			}
			history, err := hub.API.Schedule(b.Context(), added.Name)
			require.NoError(b, err)
			if len(history.Runs) > 0 {
				require.Contains(b, hub.Ending(history.Runs[0].MessageID).Reply, question)
				return time.Since(added.NextAt)
			}
		}
	}
}

func timeChat(b *testing.B, hub *hubtest.Hub) func() time.Duration {
	return func() time.Duration {
		defer hub.Sleep("chat")
		chat := hub.Command(b.Context(), "chat", "chat")
		keys, err := chat.StdinPipe()
		require.NoError(b, err)
		screen, err := chat.StdoutPipe()
		require.NoError(b, err)
		require.NoError(b, chat.Start())
		time.Sleep(foresight)
		took := timed(func() {
			_, err := fmt.Fprintln(keys, question)
			require.NoError(b, err)
			line, err := bufio.NewReader(screen).ReadString('\n')
			require.NoError(b, err)
			require.Equal(b, answer+"\n", line)
		})
		require.NoError(b, keys.Close())
		require.NoError(b, chat.Wait())
		return took
	}
}

func timeKeptWarm(b *testing.B, hub *hubtest.Hub) func() time.Duration {
	return func() time.Duration {
		defer hub.Sleep("warm")
		hub.OK("warm", "warm")
		time.Sleep(foresight)
		return timed(func() { require.Equal(b, answer, hub.Reply("warm", question)) })
	}
}
