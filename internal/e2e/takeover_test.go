package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/api"
	"hubkeeper/internal/channel/webhook/webhooktest"
	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/store"
	"hubkeeper/rotate"
)

func TestTakeoverKeepsEachConversationsHistory(t *testing.T) {
	t.Parallel()
	for fault, signal := range map[string]syscall.Signal{"frozen": syscall.SIGSTOP, "killed": syscall.SIGKILL} {
		p := map[string]vendor{"frozen": onClaude, "killed": onCodex}[fault]
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			struck := make(chan struct{})
			s := stageTakeover(t, p.prepare(t, obey(struck), shortLease, "HUBKEEPER_MAX_CONTAINERS=4"))
			names := []string{"starting", "idle", "model", "tool"}
			for _, name := range names {
				s.Reply(name, "remember-"+name)
			}
			s.Sleep("starting")
			open := map[string]string{"model": postUntilModel(t, s.Hub, "model", "hold on"), "tool": postUntilTool(t, s.Hub, "tool")}
			open["starting"] = s.Post("starting", "wake up")
			s.Until("starting", func(c api.Conversation) bool { return c.Runs[0].EndedAt == nil })
			s.strike(signal)
			close(struck)
			open["idle"] = s.next.Post("idle", "still there?")

			assert.Equal(t, "You said: still there?", s.requireCarriedOn(open["idle"]))
			assert.Equal(t, carriedOn, s.requireCarriedOn(open["tool"]))
			s.requireCarriedOn(open["starting"])
			s.requireCarriedOn(open["model"])
			if signal == syscall.SIGSTOP {
				s.thaw()
			}

			for _, name := range names {
				taken := s.next.Show(name)
				s.next.Reply(name, "recall-"+name)
				assert.Contains(t, s.RequestFor("recall-"+name), "remember-"+name)
				assert.Equal(t, "next", taken.Runs[0].Host)
				assert.Nil(t, taken.Runs[0].EndedAt, "the next host's container was ended")
				assert.Empty(t, containerOfRun(t, taken.Runs[1].ID, "running"))
			}
			assertNothingSpent(t, s.Hub)
		})
	}
}

func TestTakeoverInAMaintenanceRun(t *testing.T) {
	t.Parallel()
	s := stageTakeover(t, onCodex.prepare(t, scripted.Echo, shortLease))
	s.Reply("named", "hello")
	s.OK("rename", "named", "Late")
	s.Reply("ops", "remember-this")
	s.Sleep("ops")
	inBackground(t, s.Hub, "rotate", "ops")
	s.Until("ops", func(c api.Conversation) bool { return len(c.Runs) > 1 })
	s.strike(syscall.SIGSTOP)

	s.requireCarriedOn(s.next.Post("ops", "recall"))
	assert.Contains(t, s.RequestFor("recall"), "remember-this")
	assert.Equal(t, 2, s.next.Show("ops").Session.Generation)
	awaitSleep(s.next, "named")
	assert.True(t, hubValue[bool](t, s.Env["DATABASE_URL"], `SELECT bool_or(sandbox <> id) FROM runs`),
		"the CLI that wrote the title had the id of a run that the frozen host will remove")
	s.assertThawChangesNothing("ops")
	onCodex.assertTitled(t, s.next, "named", "Late")
}

func TestTakeoverFromAHostThatFrozeAtWork(t *testing.T) {
	t.Parallel()
	for moment, freeze := range map[string]func(*testing.T, *takeover){
		"about to seed a successor": func(t *testing.T, s *takeover) {
			handOff := layTripwire(t, s.Hub, `LOCK TABLE pins`)
			inBackground(t, s.Hub, "rotate", "ops")
			s.freezeAt(handOff)
		},
		"holding the conversation's row": func(t *testing.T, s *takeover) {
			pins := layTripwire(t, s.Hub, `LOCK TABLE pins IN SHARE MODE`)
			inBackground(t, s.Hub, "pin", "set", "ops", "note", "never stored")
			s.freezeAt(pins)
		},
		"holding a generation's row": func(t *testing.T, s *takeover) {
			archiver := layTripwire(t, s.Hub, `SELECT pg_advisory_xact_lock(x'686b0002'::int)`)
			s.OK("rotate", "ops")
			compressed := layTripwire(t, s.Hub, `LOCK TABLE rotations IN SHARE MODE`)
			archiver.lift()
			s.freezeAt(compressed)
		},
		"with a title to write": func(_ *testing.T, s *takeover) {
			s.OK("rename", "ops", "Stale")
			s.strike(syscall.SIGSTOP)
			s.next.OK("rename", "ops", "Fresh")
		},
	} {
		t.Run(moment, func(t *testing.T) {
			t.Parallel()
			h := hubtest.NewOnStandIn(t, shortLease)
			assertNoOverlap := watchForOverlap(t, h)
			s := stageTakeover(t, h)
			s.Reply("ops", "remember-this")
			freeze(t, s)

			s.requireCarriedOn(s.next.Post("ops", "two"))
			s.assertThawChangesNothing("ops")
			assert.Contains(t, hubtest.ReadFile(t, s.next.Show("ops").Session.Transcript), "remember-this")
			assert.Equal(t, []string{"remember-this", "two"}, s.next.Ran("ops"))
			assertNoOverlap(s.next.Show("ops").Workspace)
		})
	}
}

// blindRunner spoils the process runner's record of a run, which it can then neither see nor remove.
func blindRunner(t *testing.T, h *hubtest.Hub) {
	records, err := filepath.Glob(filepath.Join(h.Env["HUBKEEPER_RUN_DIR"], "runs-*/*/shim.pid"))
	require.NoError(t, err)
	require.Len(t, records, 1)
	require.NoError(t, os.WriteFile(records[0], []byte("unreadable"), 0o600))
}

func TestARunThatCannotBeRemovedIsReplacedOnceItsLeaseIsOver(t *testing.T) {
	t.Parallel()
	for fault, strike := range map[string]func(*takeover) *hubtest.Hub{
		"its host stops it": func(s *takeover) *hubtest.Hub {
			assert.Contains(s.t, s.Run("", "stop", "ops").Stderr, "confirm that the previous container is dead")
			return s.Hub
		},
		"its host restarts": func(s *takeover) *hubtest.Hub {
			s.supervisor.Crash(s.t)
			s.Spawn()
			return s.Hub
		},
		"its host hands over early, to one that cannot see it": func(s *takeover) *hubtest.Hub {
			s.strike(syscall.SIGTERM)
			<-s.supervisor.Exited
			return s.next
		},
	} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			s := stageTakeover(t, hubtest.NewOnStandIn(t, shortLease))
			s.Reply("ops", "one")
			blindRunner(t, s.Hub)
			leasedUntil := hubValue[time.Time](t, s.Env["DATABASE_URL"], `SELECT lease_until FROM conversations`)
			h := strike(s)

			h.Reply("ops", "two")
			runs := h.Show("ops").Runs
			require.Len(t, runs, 2)
			assert.True(t, runs[1].EndedAt.After(leasedUntil), "it was taken for dead at %s, with a lease until %s", runs[1].EndedAt, leasedUntil)
			assertNothingSpent(t, h)
		})
	}
}

func TestTakeoverRepeatsOnlyThePostThatWasInFlight(t *testing.T) {
	t.Parallel()
	var sends atomic.Int32
	ids, frozen := make(chan string, 10), make(chan struct{})
	endpoint := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if ids <- r.Header.Get("Webhook-Id"); sends.Add(1) == 1 {
			select {
			case <-frozen:
			case <-t.Context().Done():
			}
		}
	}))
	t.Cleanup(endpoint.Close)
	s := stageTakeover(t, hubtest.NewOnStandIn(t, append(webhooktest.New(t).Settings(), shortLease, "HUBKEEPER_WEBHOOK_URL="+endpoint.URL)...))
	s.Reply("ops", "one")
	s.Reply("ops", "two")
	first := <-ids
	s.strike(syscall.SIGSTOP)
	close(frozen)

	hubtest.Eventually(t, "both posts to be sent", func() bool { return sends.Load() >= 3 })
	s.thaw()
	assert.Equal(t, first, <-ids)
	assert.NotEqual(t, first, <-ids)
	assert.Empty(t, ids)
}

func TestAHostInABlackHoleStopsItsAgentsAndComesBack(t *testing.T) {
	t.Parallel()
	h := eitherCLI.prepare(t, obey(nil), shortLease)
	url := h.Env["DATABASE_URL"]
	hole := newBlackHole(t, h)
	h.Spawn()
	h.Reply("ops", `run setsid sh -c 'while touch alive; do sleep 0.05; done' >/dev/null 2>&1 & echo remember-this`)
	id := postUntilTool(t, h, "ops")
	before := h.Show("ops")
	hole.toggle()

	hubtest.Eventually(t, "the agent to be stopped", func() bool { return containerOfRun(t, before.Runs[0].ID) == "" })
	lastSign, err := os.Stat(filepath.Join(before.Workspace, "alive"))
	require.NoError(t, err)
	assert.Less(t, lastSign.ModTime(), hubValue[time.Time](t, url, `SELECT lease_until FROM conversations`))
	hole.toggle()
	healed := time.Now()

	hubtest.Eventually(t, "the turn to end", func() bool {
		return hubValue[store.Status](t, url, `SELECT status FROM turns ORDER BY started_at DESC LIMIT 1`).Ended()
	})
	t.Log("answered", time.Since(healed), "after the network came back")
	assert.Equal(t, carriedOn, requireAnswered(t, h, id).Reply)
	assert.Contains(t, h.RequestFor(rotate.ContinuePrompt), "remember-this")
	assertNothingSpent(t, h)
	// The archiver's queries have no deadline of their own.
	h.OK("rotate", "ops")
	hubtest.Eventually(t, "the archiver to work again", func() bool { return hubValue[bool](t, url, `SELECT state = 'retired' FROM rotations`) })
}
