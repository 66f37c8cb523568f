package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"hubkeeper/internal/chaos/check"
)

// faultGap is the mean time between faults. Many last longer, so they overlap.
const faultGap = 2200 * time.Millisecond

// cli is what answers a conversation.
type cli string

const (
	standIn cli = "stand-in"
	claude  cli = "claude"
	codex   cli = "codex"
)

// Plan is all that a seed decides. What each fault meets is up to the machine's timing.
type Plan struct {
	Seed          uint64
	length        time.Duration
	conversations []*conversation
	faults        []fault
	// openEnded is for faults of unknown length. They come one at a time, and the messages end with them.
	openEnded bool
}

type conversation struct {
	name     string
	cli      cli
	capKiB   int
	ceiling  time.Duration
	messages []message
	edits    []edit
}

type message struct {
	at         time.Duration
	mark, text string
}

type edit struct {
	at    time.Duration
	field check.Field
	value string
}

type fault struct {
	kind      *faultKind
	at, lasts time.Duration
	// aim picks its target.
	aim int
}

// NewPlan spreads messages, edits and faults over a time that grows with the faults. Every kind comes once before any comes again.
func NewPlan(seed uint64, messages, faults int) Plan {
	const mostPerSecond = 100
	random := rand.New(rand.NewPCG(seed, 0))
	p := Plan{Seed: seed, length: max(time.Duration(faults)*faultGap, time.Duration(messages)*time.Second/mostPerSecond)}
	var order []int
	for i, at := range moments(random, faults, p.length) {
		if i%len(faultKinds) == 0 {
			order = random.Perm(len(faultKinds))
		}
		kind := &faultKinds[order[i%len(faultKinds)]]
		p.faults = append(p.faults, fault{kind, at, kind.longest/4 + time.Duration(random.Int64N(int64(kind.longest*3/4)+1)), random.IntN(1 << 20)})
	}
	// A real CLI costs a hundred times what the stand-in does.
	clis := slices.Concat(slices.Repeat([]cli{claude, codex}, min(2, 1+messages/1000)), slices.Repeat([]cli{standIn}, min(10, 2+messages/150)))
	p.populate(random, clis, messages)
	return p
}

// populate shares messages out among a conversation for each of clis.
func (p *Plan) populate(random *rand.Rand, clis []cli, messages int) {
	left := messages
	for i, cli := range clis {
		c := &conversation{name: fmt.Sprint(cli, "-", i), cli: cli, capKiB: 32 + 8*random.IntN(3), ceiling: 3 * time.Second << random.IntN(4)}
		count := left / (len(clis) - i)
		if cli != standIn {
			c.capKiB, c.ceiling, count = realCapKiB[cli], 20*time.Second, min(count, int(p.length/(4*time.Second)))
		}
		left -= count
		c.plan(random, count, p.length)
		p.conversations = append(p.conversations, c)
	}
}

// realCapKiB lets a session take a few turns, beyond what its CLI writes at the start.
var realCapKiB = map[cli]int{claude: 88, codex: 96}

func (c *conversation) plan(random *rand.Rand, messages int, length time.Duration) {
	for i, at := range moments(random, messages, length) {
		mark := check.Mark(c.name, i+1)
		text := mark + strings.Repeat(" and more", random.IntN(60))
		if random.IntN(3) == 0 {
			text += fmt.Sprintf(" takes %dms", random.IntN(600))
		}
		c.messages = append(c.messages, message{at, mark, text})
	}
	if messages > 0 {
		c.messages[messages-1].at = length // So even the last fault has work to meet.
	}
	fields := []check.Field{"first", check.Title, check.Tag, "second", "third"}
	// The first pin makes the conversation, and is never changed.
	for _, field := range fields[:3] {
		c.edits = append(c.edits, edit{0, field, fmt.Sprintf("%s of %s", field, c.name)})
	}
	for i, at := range moments(random, int(length/(5*time.Second)), length) {
		e := edit{at: at, field: fields[1+random.IntN(len(fields)-1)]}
		if random.IntN(5) > 0 {
			e.value = fmt.Sprintf("%s no. %d of %s", e.field, i, c.name)
		}
		c.edits = append(c.edits, e)
	}
}

// moments returns one in each of count equal parts of length.
func moments(random *rand.Rand, count int, length time.Duration) (at []time.Duration) {
	for i := range count {
		at = append(at, time.Duration((float64(i)+random.Float64())/float64(count)*float64(length)))
	}
	return at
}
