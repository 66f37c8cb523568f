package outbox

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/agent"
	"hubkeeper/internal/layout"
	"hubkeeper/internal/store"
	"hubkeeper/internal/testdb"
	"hubkeeper/internal/tools"
)

func TestMain(m *testing.M) { testdb.Main(m) }

// stage has the real store, tools and courier. The test plays the agents.
type stage struct {
	*testing.T
	url     string
	store   *store.Store
	data    layout.Data
	courier *Courier
	agent   *agent.Agent
	leases  map[string]store.Lease
}

var host = store.Claimant{Host: "host", Term: time.Hour}

// newStage creates conversations that are all each other's peers.
func newStage(t *testing.T, names ...string) *stage {
	t.Parallel()
	s := &stage{
		T: t, url: testdb.Migrated(t), data: layout.At(t.TempDir()), leases: map[string]store.Lease{},
		agent: &agent.Agent{Peers: names, Workers: []string{agent.Default}, MaxWorkers: 3},
	}
	s.store = testdb.Open(t, s.url)
	s.courier = New(s.store, s.data, zerolog.Nop())
	for _, name := range names {
		require.NoError(t, s.store.Create(t.Context(), name))
	}
	return s
}

func got[T any](value T, err error) func(*stage) T {
	return func(s *stage) T {
		s.Helper()
		require.NoError(s, err)
		return value
	}
}

func (s *stage) id(name string) int64 { return got(s.store.Conversation(s.Context(), name))(s).ID }

func (s *stage) lease(name string) store.Lease {
	if _, held := s.leases[name]; !held {
		s.leases[name] = got(s.store.ClaimThese(s.Context(), host, []int64{s.id(name)}, 1))(s)[0]
	}
	return s.leases[name]
}

func (s *stage) deliver() {
	s.Helper()
	for more := true; more; {
		more = got(s.courier.round(s.Context()))(s)
	}
}

// next delivers what is pending, and returns the conversation's turn, if it has one.
func (s *stage) next(name string) *store.Turn {
	s.Helper()
	s.deliver()
	return got(s.store.NextTurn(s.Context(), s.lease(name)))(s)
}

func (s *stage) hear(name string) string {
	s.Helper()
	turn := s.next(name)
	require.NotNil(s, turn, "%s has no mail", name)
	return turn.Text
}

// ask begins a turn with a person's message.
func (s *stage) ask(name string) {
	got(s.store.Enqueue(s.Context(), name, "Go.", ""))(s)
	s.hear(name)
}

func (s *stage) end(name string, ending store.Ending) {
	s.Helper()
	turn := got(s.store.NextTurn(s.Context(), s.lease(name)))(s)
	got(s.store.EndTurn(s.Context(), s.lease(name), turn.ID, ending))(s)
}

func (s *stage) say(name, reply string) { s.end(name, store.Ending{Reply: reply}) }

func (s *stage) remove(name string) {
	require.NoError(s, s.store.Delete(s.Context(), s.lease(name)))
	delete(s.leases, name)
}

type arguments map[string]any

func (s *stage) use(name, tool string, given arguments) (string, error) {
	box := (&tools.Kit{Store: s.store, Data: s.data}).For(tools.Caller{Lease: s.lease(name), Agent: s.agent})
	return box.Call(s.Context(), tool, got(json.Marshal(given))(s))
}

func (s *stage) message(from, to string) error {
	_, err := s.use(from, "message_agent", arguments{"to": to, "text": "A question."})
	return err
}

func (s *stage) tryWorker(hub string) error {
	_, err := s.use(hub, "start_worker", arguments{"agent": agent.Default, "task": "A task."})
	return err
}

func (s *stage) startWorker(hub string) string {
	return got(s.store.StartWorker(s.Context(), s.lease(hub), agent.Default, "A task.", s.agent.MaxWorkers))(s)
}

// finished says which of the workers of the conversation "hub" are.
func (s *stage) finished() (finished []bool) {
	for _, worker := range got(s.store.LatestWorkers(s.Context(), s.id("hub"), 100))(s) {
		finished = append(finished, worker.Finished)
	}
	return finished
}

// inbox returns a conversation's messages, oldest first.
func (s *stage) inbox(name string) []store.Message {
	messages := got(s.store.Messages(s.Context(), s.id(name), math.MaxInt64, 1000))(s)
	slices.Reverse(messages)
	return messages
}

func (s *stage) notices(name string) (texts []string) {
	for _, post := range got(s.store.Posts(s.Context(), s.id(name), math.MaxInt64, 1000))(s) {
		if post.Kind == store.PostNotice {
			texts = append(texts, post.Text)
		}
	}
	return texts
}

func (s *stage) reasons(kind store.EventKind) (reasons []string) {
	for _, event := range got(s.store.Events(s.Context(), store.EventFilter{Kind: kind}, 100))(s) {
		reasons = append(reasons, event.Conversation+" "+event.Reason)
	}
	return reasons
}
