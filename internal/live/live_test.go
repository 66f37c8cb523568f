package live

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/store"
	"hubkeeper/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

// stage is a host that has begun a turn of the conversation ops.
type stage struct {
	*Hub
	t     testing.TB
	ctx   context.Context
	url   string
	lease store.Lease
	turn  uuid.UUID
}

func newStage(t testing.TB) *stage {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	s := &stage{t: t, ctx: ctx, url: testdb.Migrated(t)}
	s.Hub = s.anotherHost()
	s.send("hello")
	leases, err := s.store.ClaimMail(ctx, store.Claimant{Host: "owner", Term: time.Minute}, 1)
	require.NoError(t, err)
	s.lease = leases[0]
	s.nextTurn()
	return s
}

func (s *stage) anotherHost() *Hub { return NewHub(testdb.Open(s.t, s.url), zerolog.Nop()) }

func (s *stage) send(text string) store.Message {
	message, err := s.store.Enqueue(s.ctx, "ops", text, "")
	require.NoError(s.t, err)
	return message
}

func (s *stage) nextTurn() {
	turn, err := s.store.NextTurn(s.ctx, s.lease)
	require.NoError(s.t, err)
	s.turn = turn.ID
	s.Begin(s.lease, s.turn)
}

func (s *stage) say(text string) { s.Text(s.lease, s.turn, text) }

func (s *stage) end(reply string) {
	_, err := s.store.EndTurn(s.ctx, s.lease, s.turn, store.Ending{Reply: reply})
	require.NoError(s.t, err)
}

type reader struct {
	*Watcher
	stage  *stage
	unread []Event
}

func (s *stage) watch(host *Hub, lastID string) *reader {
	w, err := host.Watch(s.ctx, "ops", lastID)
	require.NoError(s.t, err)
	s.t.Cleanup(w.Close)
	r := &reader{Watcher: w, stage: s}
	r.expect(Ready)
	return r
}

func (r *reader) next() (e Event) {
	for len(r.unread) == 0 {
		var err error
		r.unread, err = r.Next(r.stage.ctx)
		require.NoError(r.stage.t, err)
	}
	e, r.unread = r.unread[0], r.unread[1:]
	return e
}

func (r *reader) expect(kinds ...Kind) (last Event) {
	r.stage.t.Helper()
	for _, kind := range kinds {
		last = r.next()
		require.Equal(r.stage.t, kind, last.Kind)
	}
	return last
}

func TestEveryKindOfEventIsToldInOrder(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	r := s.watch(s.Hub, "")
	s.ToolStarted(s.lease, s.turn, "call", "Bash", "ls\xff")
	s.ToolEnded(s.lease, s.turn, "call")
	assert.Equal(t, Piece{Kind: ToolStarted, Call: "call", Tool: "Bash", Text: "ls\uFFFD"}, r.expect(Begin, ToolStarted).Piece)
	assert.Equal(t, "call", r.expect(ToolEnded).Call)

	require.NoError(t, s.store.Notify(s.ctx, s.lease, s.turn, store.Setbacks{Notice: "the model is busy"}))
	assert.Equal(t, "the model is busy", r.expect(Delayed).Message.Notice)
	queued := s.send("never mind")
	assert.Equal(t, "never mind", r.expect(Accepted).Message.Text)
	require.NoError(t, s.store.CancelQueued(s.ctx, queued))
	assert.Equal(t, queued.ID, r.expect(Ended).Message.ID, "a later message may end first")

	s.Begin(s.lease, s.turn)
	s.say("again")
	require.NoError(t, s.store.PostInTurn(s.ctx, s.lease, "interim", store.PostedFile{}))
	s.end("again")
	assert.Equal(t, "again", r.expect(Begin, Text, Posted, Ended).Message.Reply)

	require.NoError(t, s.store.Delete(s.ctx, s.lease))
	r.expect(Removed)
	s.send("anew")
	assert.EqualValues(t, 1, r.expect(Accepted).Message.Seq)
}

func TestAWatchFromAnyEventGoesOnWithTheNext(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.say("one")
	s.say("two")
	for range pageSize + 1 {
		require.NoError(t, s.store.PostInTurn(s.ctx, s.lease, "interim", store.PostedFile{}))
	}
	s.end("onetwo")
	rest := func(lastID string) (ids []string) {
		for r, e := s.watch(s.Hub, lastID), (Event{}); e.Kind != Ended; ids = append(ids, e.ID) {
			e = r.next()
		}
		return ids
	}
	all := rest(FromStart)
	require.Len(t, all, pageSize+6)
	for i, id := range all[:len(all)-1] {
		assert.Len(t, rest(id), len(all)-i-1, "after event %d", i)
	}
}

func TestARestartLosesOnlyPartialTextAndSaysSo(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.say("half")
	seen := s.watch(s.Hub, "").expect(Begin, Text)
	s.end("half and half")
	s.send("meanwhile")
	s.store.Close() // A host that is still up would pass its text on.
	r := s.watch(s.anotherHost(), seen.ID)
	assert.Equal(t, "half and half", r.expect(Accepted, Gap, Ended).Message.Reply)
}

func TestAReaderThatFallsBehindHoldsUpNothingAndIsToldOfTheGap(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	r := s.watch(s.Hub, "")
	r.expect(Begin)
	s.say(strings.Repeat("語", maxTryBytes) + "end")
	assert.LessOrEqual(t, s.bytes, maxTryBytes+tryCost)
	s.end("done")
	r.expect(Gap)
	var text strings.Builder
	for e := r.next(); e.Kind != Ended; e = r.next() {
		text.WriteString(e.Text)
	}
	assert.Equal(t, "end", strings.TrimLeft(text.String(), "語"))
	assert.Greater(t, text.Len(), maxTryBytes/2)
}

func TestTheStalestFeedGivesWay(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.say("evicted")
	for i := range 2 * maxHubBytes / maxTryBytes {
		s.Text(store.Lease{Name: fmt.Sprint("other", i)}, uuid.Nil, strings.Repeat("x", maxTryBytes))
		require.LessOrEqual(t, s.bytes, maxHubBytes)
	}
	require.Empty(t, s.tries("ops"))
	s.say("kept")
	assert.Equal(t, "kept", s.watch(s.Hub, "").expect(Gap, Text).Text)
}

func TestAnotherHostGetsALongTryWhole(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	said := strings.Repeat("\x01語\n", 10_000)
	s.say(said)
	other := s.anotherHost()
	go other.Run(s.ctx)
	r := s.watch(other, "")
	r.expect(Begin)
	var text strings.Builder
	for text.Len() < len(said) {
		text.WriteString(r.expect(Text).Text)
	}
	assert.True(t, said == text.String())
}

func TestATurnThatNobodyWatchesSendsNothing(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.flush = func() { t.Error("other hosts are told") }
	s.say("unheard")
	s.renew(time.Now())
	assert.Empty(t, relay{s.Hub}.Outgoing())
}

func TestAnIDThatNoStreamGaveOutIsRefused(t *testing.T) {
	for _, id := range []string{"1", "!", "1.1.1.1", "1.1.1.1.-1", "1.1.1.1.1.1", "1.5.0.0.0.3.2", "1.5.0.0.0.2.9", "1.5.0.0.0.3.3.1.1", "1.1.1.1.zzzzzzzzzzzzzz", "1..1.1.1"} {
		_, err := parseCursor(id)
		assert.ErrorIs(t, err, ErrBadID, id)
	}
}

func BenchmarkTextThatNobodyWatches(b *testing.B) {
	s := newStage(b)
	b.ReportAllocs()
	for b.Loop() {
		s.say("a few words ")
	}
}
