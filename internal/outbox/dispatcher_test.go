package outbox

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"hubkeeper/internal/channel"
	"hubkeeper/internal/layout"
	"hubkeeper/internal/schedule"
	"hubkeeper/internal/store"
	"hubkeeper/internal/testdb"
)

const room store.Destination = "telegram:1/7"

// service is a channel that splits at '|'. The test answers each try.
type service struct {
	name  channel.Name
	tries chan try
}

type try struct {
	channel.Outgoing
	to     channel.Address
	answer chan<- error
}

func newService(name channel.Name) service { return service{name, make(chan try)} }

func (v service) Name() channel.Name       { return v.name }
func (service) Split(text string) []string { return strings.Split(text, "|") }

func (v service) Send(ctx context.Context, to channel.Address, part channel.Outgoing) error {
	answer := make(chan error, 1)
	for tries := v.tries; ; tries = nil {
		select {
		case tries <- try{part, to, answer}:
		case err := <-answer:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *stage) await(v service) try {
	s.Helper()
	select {
	case t := <-v.tries:
		return t
	case <-time.After(time.Minute):
		require.FailNow(s, "nothing was sent")
		return try{}
	}
}

// expect answers the next try, which must be of text.
func (s *stage) expect(v service, text string, answer error) try {
	s.Helper()
	t := s.await(v)
	t.answer <- answer
	require.Equal(s, text, t.Text)
	return t
}

func failed(class channel.FailureClass) error {
	return &channel.Failure{Class: class, Detail: "it is " + string(class)}
}

func (s *stage) dispatcher(host string, senders ...channel.Sender) *Dispatcher {
	return &Dispatcher{
		Store: s.store, Data: s.data, Log: zerolog.Nop(), Senders: senders, Host: host, Claim: time.Hour,
		Retries: Retries{time.Millisecond, 4 * time.Millisecond, time.Hour}, OnSend: func(channel.Name, channel.FailureClass) {},
	}
}

func (s *stage) run(d *Dispatcher) {
	var running sync.WaitGroup
	running.Go(func() { d.Run(s.Context(), func() {}) })
	s.Cleanup(running.Wait)
}

func (s *stage) switchOn(name channel.Name) service {
	v := newService(name)
	s.run(s.dispatcher("host", v))
	return v
}

// post speaks as the conversation "a".
func (s *stage) post(to store.Destination, texts ...string) {
	for _, text := range texts {
		require.NoError(s, s.store.PostUnasked(s.Context(), "a", store.PostUnprompted, to, text))
	}
}

func (s *stage) unsent() []store.Unsent {
	return got(s.store.Unsent(s.Context(), store.OutboxFilter{}, 0, 1000))(s)
}

func (s *stage) awaitOutbox(pending, dead int) {
	s.Helper()
	require.Eventually(s, func() bool {
		o, err := s.store.OutboxSummary(s.Context())
		return err == nil && o.Pending == pending && o.DeadLetters == dead
	}, time.Minute, 5*time.Millisecond)
}

func TestARetryRepeatsOnlyThePartInDoubtUnderItsID(t *testing.T) {
	s := newStage(t, "a")
	v := s.switchOn(channel.Telegram)
	s.post(room, "one|two|three", "next")
	one := s.expect(v, "one", nil)
	two := s.expect(v, "two", errors.New("the connection dropped"))
	for _, class := range []channel.FailureClass{channel.Transient, channel.Revoked, channel.BadMarkup} {
		again := s.expect(v, "two", failed(class))
		assert.Equal(t, two.Outgoing, again.Outgoing)
	}
	plain := s.expect(v, "two", nil)
	three := s.await(v)
	first := s.unsent()[0]
	three.answer <- nil
	s.expect(v, "next", nil)
	s.awaitOutbox(0, 0)

	assert.Equal(t, []any{store.SendUnderWay, 2, 1}, []any{first.State, first.PartsSent, first.UnknownOutcomes})
	assert.Equal(t, []string{first.ID, one.ID + "-2", one.ID + "-3"}, []string{one.ID, plain.ID, three.ID})
	assert.Equal(t, []bool{false, true, false}, []bool{two.Plain, plain.Plain, three.Plain})
	assert.Equal(t, channel.Address{Chat: "1", Thread: "7"}, one.to)
	assert.Equal(t, []string{"a telegram"}, s.reasons(store.EventInDoubt))
}

func TestADeadLetterLetsLaterPostsGoAndIsRetriedFromItsPart(t *testing.T) {
	s := newStage(t, "a")
	v := s.switchOn(channel.Telegram)
	s.post(room, "one|two", "markup", "last")
	s.expect(v, "one", nil)
	two := s.expect(v, "two", failed(channel.Permanent))
	s.expect(v, "markup", failed(channel.BadMarkup))
	s.expect(v, "markup", failed(channel.BadMarkup))
	s.expect(v, "last", nil)
	s.awaitOutbox(0, 2)
	dead := s.unsent()
	assert.Equal(t, []any{store.SendDead, "it is permanent"}, []any{dead[0].State, dead[0].Detail})
	assert.Len(t, s.reasons(store.EventUndelivered), 2)

	assert.Equal(t, 1, got(s.store.DropUnsent(t.Context(), store.OutboxFilter{Post: dead[1].ID}))(s))
	assert.Equal(t, 1, got(s.store.RetryUnsent(t.Context(), store.OutboxFilter{Only: store.OnlyDead}))(s))
	assert.Equal(t, two.ID, s.expect(v, "two", nil).ID)
	s.awaitOutbox(0, 0)
}

func TestAPostExpiresAfterSeveralTries(t *testing.T) {
	s := newStage(t, "a")
	v := newService(channel.Telegram)
	d := s.dispatcher("host", v)
	d.Retries.Patience = 0
	s.run(d)
	s.post(room, "old")
	for range fewestTries {
		s.expect(v, "old", failed(channel.Transient))
	}
	s.awaitOutbox(0, 1)
}

func TestAWaitingOrHangingDestinationHoldsUpNoOther(t *testing.T) {
	s := newStage(t, "a")
	telegram, slack := newService(channel.Telegram), newService(channel.Slack)
	s.run(s.dispatcher("host", telegram, slack))
	s.post("slack:C1", "limited", "behind")
	s.expect(slack, "limited", &channel.Failure{Class: channel.Transient, RetryAfter: 30 * time.Minute})
	var hanging []try
	for chat := range lanesPerChannel {
		s.post(store.Destination("telegram:"+strconv.Itoa(chat)), "hangs")
		hanging = append(hanging, s.await(telegram))
	}
	s.post(room, "over the bound")
	s.post("slack:C2", "free")
	s.expect(slack, "free", nil)
	s.awaitOutbox(lanesPerChannel+3, 0)
	unsent := s.unsent()
	assert.WithinDuration(t, time.Now().Add(30*time.Minute), *unsent[0].NextTryAt, 5*time.Minute)
	assert.Equal(t, unsent[0].ID, unsent[1].Behind)
	assert.Equal(t, store.SendQueued, unsent[len(unsent)-1].State)

	for _, try := range hanging {
		try.answer <- nil
	}
	s.expect(telegram, "over the bound", nil)
	got(s.store.RetryUnsent(t.Context(), store.OutboxFilter{Destination: "slack:C1"}))(s)
	s.expect(slack, "limited", nil)
	s.expect(slack, "behind", nil)
}

func TestHostsSendEachPartOnceAndNeverInterleavePosts(t *testing.T) {
	s := newStage(t, "a", "b")
	v := newService(channel.Telegram)
	for _, d := range []*Dispatcher{s.dispatcher("one", v), s.dispatcher("two", v), s.dispatcher("without")} {
		d.Store = testdb.Open(t, s.url)
		s.run(d)
	}
	const posts = postsPerRound + 10
	var posting sync.WaitGroup
	defer posting.Wait()
	for _, from := range []string{"a", "b"} {
		posting.Go(func() {
			for i := range posts {
				assert.NoError(t, s.store.PostUnasked(t.Context(), from, store.PostUnprompted, room, strconv.Itoa(i)+"|end"))
			}
		})
	}
	next := map[string]int{}
	for range 2 * posts {
		first := s.await(v)
		first.answer <- nil
		require.Equal(t, strconv.Itoa(next[first.Conversation]), first.Text)
		require.Equal(t, first.ID+"-2", s.expect(v, "end", nil).ID)
		next[first.Conversation]++
	}
	s.awaitOutbox(0, 0)
}

func TestAKilledHostsSendIsInDoubtAndGoesOn(t *testing.T) {
	for successor, term := range map[string]time.Duration{"killed": time.Hour, "another": 100 * time.Millisecond} {
		t.Run(successor, func(t *testing.T) {
			s := newStage(t, "a")
			s.post(room, "one|two")
			left := got(s.store.ClaimSending(t.Context(), room, "killed", term))(s)
			require.NoError(t, s.store.PartsSent(t.Context(), left, 1))
			v := newService(channel.Telegram)
			s.run(s.dispatcher(successor, v))
			two := s.await(v)
			assert.Equal(t, []any{"two", 1}, []any{two.Text, s.unsent()[0].UnknownOutcomes})
			assert.Equal(t, []string{"a telegram"}, s.reasons(store.EventInDoubt))
			require.ErrorIs(t, s.store.PostSent(t.Context(), left, 2), store.ErrClaimLost)
			two.answer <- nil
			s.awaitOutbox(0, 0)
		})
	}
}

func TestASlowSendKeepsItsClaimUntilItIsDropped(t *testing.T) {
	s := newStage(t, "a")
	v := newService(channel.Telegram)
	d := s.dispatcher("host", v)
	d.Claim = 2 * time.Second
	s.run(d)
	s.post(room, "slow", "next")
	s.await(v)
	for until := time.Now().Add(d.Claim * 3 / 2); time.Now().Before(until); pause(t.Context(), 50*time.Millisecond) {
		require.Nil(t, got(s.store.ClaimSending(t.Context(), room, "another", time.Hour))(s))
	}
	got(s.store.DropUnsent(t.Context(), store.OutboxFilter{Post: s.unsent()[0].ID}))(s)
	s.expect(v, "next", nil)
}

func TestAPostThatNoHostCanSendBecomesADeadLetter(t *testing.T) {
	s := newStage(t, "a")
	d := s.dispatcher("host")
	d.Retries.Patience = 50 * time.Millisecond
	s.post(room, "Hello.")
	s.post("pigeon:loft", "Hello.")
	require.NotNil(t, got(s.store.ClaimSending(t.Context(), room, "host", time.Millisecond))(s), "left from before the channel was switched off")
	s.run(d)
	s.awaitOutbox(0, 2)
	assert.Equal(t, "no host has telegram switched on", s.unsent()[0].Detail)
	assert.Equal(t, "no host has pigeon switched on", s.unsent()[1].Detail)
}

func (s *stage) mail(to string, source store.Source, answerTo store.Destination) store.Message {
	return got(s.store.Send(s.Context(), store.Mail{Conversation: to, Text: "Go.", Source: source, Destination: answerTo}))(s)
}

// queue lists what waits for a channel.
func (s *stage) queue() (lines []string) {
	for _, post := range s.unsent() {
		lines = append(lines, string(post.Destination)+" "+string(post.Kind)+" "+post.Excerpt)
	}
	return lines
}

func TestAFileFollowsItsCaptionAndIsReadAfreshOnEachTry(t *testing.T) {
	s := newStage(t, "a")
	v := s.switchOn(channel.Telegram)
	s.mail("a", store.FromChat, room)
	s.hear("a")
	dir := s.lease("a").Dir
	require.NoError(t, os.MkdirAll(s.data.Path(layout.Outbox(dir)), 0o700))
	require.NoError(t, os.WriteFile(s.data.Path(layout.Outbox(dir)+"/kept"), []byte("42"), 0o600))
	require.NoError(t, s.store.PostInTurn(t.Context(), s.lease("a"), "Here.", store.PostedFile{Name: "report.txt", Path: "outbox/kept", Bytes: 2}))
	require.NoError(t, s.store.PostInTurn(t.Context(), s.lease("a"), "", store.PostedFile{Name: "lost.txt", Path: "outbox/lost", Bytes: 2}))
	s.expect(v, "Here.", nil)
	for _, answer := range []error{failed(channel.Transient), nil} {
		try := s.await(v)
		assert.Equal(t, "report.txt 42", try.File.Name+" "+string(got(io.ReadAll(try.File.Content))(s)))
		try.answer <- answer
	}
	s.awaitOutbox(0, 1)
	assert.Equal(t, "lost.txt", s.unsent()[0].File)
}

func TestAChatHearsOnceWhyItWaitsAndHowItEnded(t *testing.T) {
	s := newStage(t, "a")
	s.mail("a", store.FromChat, room)
	turn := s.next("a")
	behind := s.mail("a", store.FromChat, "slack:C1")
	require.NoError(t, s.store.DeferTurn(t.Context(), s.lease("a"), turn.ID, store.Setbacks{Crashes: 1}, 0))
	require.Empty(t, s.queue())
	require.NoError(t, s.store.Notify(t.Context(), s.lease("a"), turn.ID, store.Setbacks{Notice: "late"}))
	require.NoError(t, s.store.DeferTurn(t.Context(), s.lease("a"), turn.ID, store.Setbacks{Notice: "later"}, 0))
	require.NoError(t, s.store.CancelQueued(t.Context(), behind))
	s.end("a", store.Ending{Error: "it broke"})
	s.mail("a", store.FromChat, room)
	s.say("a", "")
	assert.ElementsMatch(t, []string{
		"telegram:1/7 notice late", "slack:C1 notice late", "slack:C1 failure an operator cancelled the message", "telegram:1/7 failure it broke",
	}, s.queue())
}

func TestTheWebhookHearsEveryEndingOfAPIAndWebhookMessages(t *testing.T) {
	s := newStage(t, "a")
	s.store.CopyToWebhook()
	v := s.switchOn(channel.Webhook)
	first, second := s.mail("a", store.FromAPI, ""), s.mail("a", store.FromAPI, "")
	s.hear("a")
	require.NoError(t, s.store.PostInTurn(t.Context(), s.lease("a"), "So far.", store.PostedFile{}))
	s.say("a", "Done.")
	s.expect(v, "So far.", nil)
	assert.Equal(t, []string{first.ID.String(), second.ID.String()}, s.expect(v, "Done.", nil).Answers)
	for _, reply := range []string{"", "Noted."} {
		s.mail("a", store.FromWebhook, "")
		s.say("a", reply)
		assert.Equal(t, "reply", s.expect(v, reply, nil).Kind)
	}
	require.NoError(t, s.store.CancelQueued(t.Context(), s.mail("a", store.FromAPI, "")))
	assert.Equal(t, "failure", s.expect(v, "an operator cancelled the message", nil).Kind)

	listed := got(s.store.Posts(t.Context(), s.id("a"), math.MaxInt64, 10))(s)
	require.Len(t, listed, 2)
	assert.Equal(t, []string{"Noted.", "So far."}, []string{listed[0].Text, listed[1].Text})
	assert.Len(t, got(s.store.PostsSince(t.Context(), store.Bookmark{ConversationID: s.id("a")}, 10))(s), 2)
}

func TestWhatNobodyAskedForGoesToTheDefaultDestination(t *testing.T) {
	s := newStage(t, "hub", "side")
	require.NoError(t, s.store.SetDefaultDestination(t.Context(), "hub", room))
	require.ErrorIs(t, s.store.SetDefaultDestination(t.Context(), "nobody", room), store.ErrNotFound)
	s.ask("hub")
	asked := s.next("hub").ID
	require.NoError(t, s.store.PostInTurn(t.Context(), s.lease("hub"), "for the API", store.PostedFile{}))
	worker := s.startWorker("hub")
	s.say("hub", "for the API")
	s.hear(worker)
	s.say(worker, "for the hub")
	s.hear("hub")
	s.say("hub", "the workers' results")
	require.NoError(t, s.store.SetOwedTasks(t.Context(), s.lease("hub"), "run", nil, store.TaskNews{Turn: asked, Kind: store.PostUnprompted, Text: "a task ended"}))
	require.NoError(t, s.store.PostInTurn(t.Context(), s.lease("hub"), "between turns", store.PostedFile{}))
	for _, to := range []store.Destination{"", "slack:C1"} {
		s.mail("hub", store.FromSchedule, to)
		s.say("hub", "scheduled")
	}
	s.mail("side", store.FromSchedule, store.AudienceScheme+":hub")
	s.say("side", "a fresh run")
	s.deliver()
	require.NoError(t, s.store.PostUnasked(t.Context(), "hub", store.PostNotice, "", "a notice"))
	assert.Equal(t, []string{
		"telegram:1/7 reply the workers' results", "telegram:1/7 unprompted a task ended", "telegram:1/7 interim between turns",
		"telegram:1/7 reply scheduled", "slack:C1 reply scheduled", "telegram:1/7 reply a fresh run", "telegram:1/7 notice a notice",
	}, s.queue())
}

func TestAScheduleTellsTheDefaultDestinationThatItHasPaused(t *testing.T) {
	s := newStage(t, "ops")
	require.NoError(t, s.store.SetDefaultDestination(t.Context(), "ops", room))
	nightly := s.beginRun(schedule.Draft{Conversation: "ops", Fresh: true, To: "slack:C1/171.5"})
	s.end(nightly.RunsIn, store.Ending{Error: "it broke"})
	require.NoError(t, s.store.HaltSchedule(t.Context(), nightly, "it is hopeless"))
	queue := s.queue()
	require.Len(t, queue, 2)
	assert.Equal(t, "slack:C1/171.5 failure it broke", queue[0])
	assert.Contains(t, queue[1], "telegram:1/7 notice The schedule nightly has paused itself")
}

func TestABackupCarriesWhatIsUnsentAndHowFarItGot(t *testing.T) {
	s := newStage(t, "a")
	ctx := t.Context()
	require.NoError(t, s.store.SetDefaultDestination(ctx, "a", room))
	s.post("", "dead", "one|two")
	require.NoError(t, s.store.BurySending(ctx, got(s.store.ClaimSending(ctx, room, "host", time.Hour))(s), channel.Failure{Class: channel.Permanent}))
	require.NoError(t, s.store.PartsSent(ctx, got(s.store.ClaimSending(ctx, room, "host", time.Hour))(s), 1))
	before := s.unsent()

	snapshot := got(s.store.Snapshot(ctx, func() error { return nil }, func(store.Generation) error { return nil }))(s)
	defer snapshot.Close(ctx)
	url := testdb.URL(t)
	testdb.Exec(t, url, `DROP SCHEMA public CASCADE; CREATE SCHEMA public`)
	loading := got(store.BeginLoading(ctx, url, snapshot.Catalog))(s)
	defer loading.Close()
	for _, table := range snapshot.Tables {
		var rows bytes.Buffer
		require.NoError(t, snapshot.Copy(ctx, table, &rows))
		require.NoError(t, loading.Copy(ctx, table, &rows))
	}
	require.NoError(t, errors.Join(loading.Finish(ctx), loading.Commit(ctx)))

	s.store = testdb.Open(t, url)
	assert.Equal(t, before, s.unsent())
	require.NoError(t, s.store.Resume(ctx, ""), "a restored copy holds its channels until then")
	v := s.switchOn(channel.Telegram)
	s.post("", "new")
	s.expect(v, "two", nil)
	s.expect(v, "new", nil)
}

func TestBackOffStartsAtASecondDoublesAndHonoursTheService(t *testing.T) {
	retries := DefaultRetries()
	rapid.Check(t, func(t *rapid.T) {
		tries := rapid.IntRange(1, 5000).Draw(t, "tries")
		asked := time.Duration(rapid.IntRange(0, 7200).Draw(t, "asked")) * time.Second
		waited := time.Duration(rapid.IntRange(0, 23).Draw(t, "waited")) * time.Hour
		delay, again := retries.after(channel.Failure{Class: channel.Transient, RetryAfter: asked}, tries, waited)
		require.True(t, again)
		require.Equal(t, max(asked, min(time.Second<<min(tries-1, 10), time.Minute)), delay)
	})
	_, again := retries.after(channel.Failure{Class: channel.Transient, RetryAfter: 25 * time.Hour}, 1, 0)
	assert.False(t, again)
}
