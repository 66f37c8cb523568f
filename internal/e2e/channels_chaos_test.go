package e2e

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"hubkeeper/internal/channel/channeltest"
	"hubkeeper/internal/hubtest"
)

const (
	chaosSeed, chaosChats, chaosKills = 1, 20, 8
	// chaosFaultRate is low because each fault holds its destination for a second, and all webhooks share one.
	chaosFaultRate = 0.02
)

var (
	chaosMarks  = regexp.MustCompile(`note-\d+-\d+`)
	chaosFaults = []channeltest.Fault{channeltest.RateLimit, channeltest.ServerError, channeltest.DropBefore, channeltest.DropAfter}
)

func chaosPerChat() int { return soakLength(10, 50) }

func chaosMark(chat, place int) string { return fmt.Sprintf("note-%d-%d", chat, place) }

func marksIn(texts []string) []string { return chaosMarks.FindAllString(strings.Join(texts, " "), -1) }

// samePart allows for the one difference that a repeat can have: the service refused the markup of one of the two.
func samePart(a, b channeltest.Delivery) bool {
	if a.Plain == b.Plain {
		return a == b
	}
	return a.To == b.To && a.ID == b.ID && slices.Equal(marksIn([]string{a.Text}), marksIn([]string{b.Text}))
}

func holding(text string) func(channeltest.Delivery) bool {
	return func(d channeltest.Delivery) bool { return strings.Contains(d.Text, text) }
}

// The channels run together whatever -parallel says, since they mostly wait out back-offs.
func TestSoakChannelsAnswerEveryMessageThroughFaultsAndKills(t *testing.T) {
	t.Parallel()
	var channels sync.WaitGroup
	for _, name := range hubtest.Channels {
		channels.Go(func() { t.Run(string(name), func(t *testing.T) { outlastChaos(t, hubtest.NewChannel(t, name)) }) })
	}
	channels.Wait()
}

// kill follows a message: at once or, with midTurn, when the agent is at work on it.
type kill struct {
	conversation, mark string
	midTurn            bool
}

func outlastChaos(t *testing.T, c hubtest.Channel) {
	h := hubtest.NewOnStandIn(t, append(c.Settings(), fmt.Sprint("HUBKEEPER_MAX_CONTAINERS=", chaosChats))...)
	supervisor := h.Spawn()
	lines := h.Lines(c, slices.Repeat([]channeltest.Place{channeltest.Direct, channeltest.Thread}, chaosChats/2)...)
	c.Faults().AtRandom(chaosSeed, chaosFaultRate)

	planned, due := map[string]kill{}, make(chan kill, chaosKills)
	for i, message := range rand.New(rand.NewPCG(chaosSeed, 0)).Perm(chaosChats * chaosPerChat())[:chaosKills] {
		chat := message / chaosPerChat()
		mark := chaosMark(chat, message%chaosPerChat())
		planned[mark] = kill{lines[chat].Conversation, mark, i%2 == 0}
	}
	var people sync.WaitGroup
	for chat, line := range lines {
		people.Go(func() { converse(t, c, chat, line, planned, due) })
	}
	go func() {
		people.Wait()
		close(due)
	}()
	certain := chaosFaults // One at each kill: all in a row would meet a doubling back-off.
	for k := range due {
		if len(certain) > 0 {
			c.Faults().Queue(certain[0])
			certain = certain[1:]
		}
		hubtest.Eventually(t, "the turn of "+k.mark, func() bool { return !k.midTurn || slices.Contains(marksIn(h.Ran(k.conversation)), k.mark) })
		supervisor.Crash(t)
		supervisor = h.Spawn()
	}

	database := h.Env["DATABASE_URL"]
	hubtest.Eventually(t, "all work to end", func() bool {
		return hubValue[bool](t, database, `SELECT NOT EXISTS (SELECT FROM posts WHERE pending) AND NOT EXISTS (SELECT FROM conversations WHERE waiting_since IS NOT NULL)`)
	})
	repeats := 0
	for chat, line := range lines {
		var want []string
		for place := range chaosPerChat() {
			want = append(want, chaosMark(chat, place))
		}
		assert.Equal(t, want, marksIn(h.Ran(line.Conversation)), "what the agent ran")

		// Delivery is at least once: a part may come again at once, and never later.
		all := c.Record().Deliveries(line.Chat)
		var texts []string
		for _, delivery := range slices.CompactFunc(slices.Clone(all), samePart) {
			texts = append(texts, delivery.Text)
		}
		assert.Equal(t, want, marksIn(texts), "what the chat got")
		repeats += len(all) - len(texts)
	}
	assert.Zero(t, hubValue[int](t, database, `SELECT count(*) FROM posts WHERE dead_at IS NOT NULL OR kind = 'failure'`))
	assert.LessOrEqual(t, repeats, hubValue[int](t, database, `SELECT sum(doubts) FROM posts`), "each repeat follows a send that is recorded as unknown")
	injected := c.Faults().Injected()
	for _, fault := range chaosFaults {
		assert.Positive(t, injected[fault], fault)
	}
	carriedOn := hubValue[int](t, database, `SELECT count(*) FROM turns WHERE prompt_id <> id`)
	assert.Positive(t, carriedOn, "no kill came in the middle of a turn")
	t.Logf("%d turns, %d carried on after a kill, %d repeated deliveries, faults %v",
		hubValue[int](t, database, `SELECT count(*) FROM turns`), carriedOn, repeats, injected)
}

// converse says a chat's messages in bursts, and waits for the reply to the last of each.
func converse(t *testing.T, c hubtest.Channel, chat int, line hubtest.Line, planned map[string]kill, due chan<- kill) {
	random := rand.New(rand.NewPCG(chaosSeed, uint64(chat)+1))
	for place := range chaosPerChat() {
		mark := chaosMark(chat, place)
		k, kills := planned[mark]
		if k.midTurn {
			line.Say(mark + " takes 1s")
		} else {
			line.Say(mark + " at once")
		}
		if kills {
			due <- k
		}
		if random.IntN(3) == 0 || place == chaosPerChat()-1 {
			c.Record().AwaitDelivery(t, line.Chat, holding(mark+" "))
			if random.IntN(4) == 0 {
				line.Again()
			}
		}
	}
}
