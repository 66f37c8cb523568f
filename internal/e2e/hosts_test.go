package e2e

import (
	"net/http"
	"net/url"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/api"
	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/oncall"
	"hubkeeper/internal/runstate"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/store"
)

// awaitMember waits until h sees a host as wanted.
func awaitMember(t *testing.T, h *hubtest.Hub, id string, state oncall.HostState, containers int) {
	t.Helper()
	hubtest.Eventually(t, "the host "+id+" to be "+string(state), func() bool {
		hosts, err := h.API.Hosts(t.Context())
		host, _ := hosts.Find(id)
		return err == nil && host.State == state && host.Containers == containers
	})
}

// serveBoth returns once each has heard from the other.
func serveBoth(t *testing.T, a, b *hubtest.Hub) {
	a.Serve()
	b.Serve()
	awaitMember(t, a, "b", oncall.Serving, 0)
	awaitMember(t, b, "a", oncall.Serving, 0)
}

func TestHostsAreListedAndMissedOnlyWithoutAGoodbye(t *testing.T) {
	t.Parallel()
	a := hubtest.NewOnStandIn(t, "HUBKEEPER_HOST_ID=a", "HUBKEEPER_LEASE=3s", "HUBKEEPER_MAX_CONTAINERS=3")
	b := a.Twin("b")
	a.Serve()
	second := b.Spawn()
	awaitMember(t, a, "b", oncall.Serving, 0)
	assert.Regexp(t, `(?m)^a +serving +0 of 3 .*\nb +serving +0 of 3 +\S+ +`+b.API.Address(), a.OK("hosts"))
	assert.Contains(t, a.OK("status"), "0 of 6 on 2 hosts")

	cookie := consoleCookie(t, a, hubtest.Token)
	assert.Contains(t, askConsole(t, b, "/console/", nil, "Cookie", cookie).body, `id="host-a"`)
	askConsole(t, a, "/console/logout", url.Values{}, "Cookie", cookie)
	assert.Equal(t, http.StatusUnauthorized, askConsole(t, b, "/console/", nil, "Cookie", cookie).status)

	second.Crash(t)
	awaitMember(t, a, "b", oncall.Lost, 0)
	status := a.Run("", "status")
	assert.Equal(t, int(oncall.Warning), status.Status)
	assert.Contains(t, status.Stdout, "Host b: Its supervisor has stopped beating")
	assert.Contains(t, a.Run("", "drain", "b").Stderr, "the host b is lost")

	second = b.Spawn()
	require.NoError(t, second.Signal(syscall.SIGTERM))
	<-second.Exited
	assert.NotContains(t, a.OK("hosts"), "\nb ")
	a.OK("status")
	assert.Contains(t, a.Run("", "drain", "b").Stderr, `no running host is named "b"`)
}

func TestHostsOnAllInterfacesAdvertiseOneThatOthersCanDial(t *testing.T) {
	t.Parallel()
	port := strings.TrimPrefix(hubtest.FreeAddress(t), "127.0.0.1")
	h := hubtest.Start(t, scripted.Echo, "HUBKEEPER_LISTEN="+port)
	name, err := os.Hostname()
	require.NoError(t, err)
	assert.Contains(t, h.OK("hosts"), " "+name+port+" ", "PostgreSQL is on a unix socket")
	for _, unreachable := range []string{"0.0.0.0:8420", ":8420", "hub", "hub/path:8420", "http://hub:8420"} {
		h.Env["HUBKEEPER_ADVERTISE"] = unreachable
		assert.Contains(t, h.Run("", "serve").Stderr, "as another machine would dial it", unreachable)
	}
}

func TestHostsRefuseALiveCloneButNotARestart(t *testing.T) {
	t.Parallel()
	// Waiting for this lease would outlast the test's patience.
	original := hubtest.NewOnStandIn(t, "HUBKEEPER_HOST_ID=a", "HUBKEEPER_LEASE=1h")
	supervisor := original.Spawn()
	original.Reply("ops", "one")
	refused := original.Twin("a").Run("", "serve")
	assert.Equal(t, 1, refused.Status)
	assert.Contains(t, refused.Stderr, "another hubkeeper, at "+original.API.Address()+", serves this database as host a")
	original.Reply("ops", "two")
	assert.Len(t, original.Show("ops").Runs, 1, "the clone disturbed the original's run")

	supervisor.Crash(t)
	original.Spawn()
	assert.Equal(t, "You said: three", original.Reply("ops", "three"))
}

func TestHostsStopWhenTheirIDWasTakenWhileTheyWereFrozen(t *testing.T) {
	t.Parallel()
	original := hubtest.NewOnStandIn(t, "HUBKEEPER_HOST_ID=a", "HUBKEEPER_LEASE=2s")
	clone, frozen := original.Twin("a"), original.Spawn()
	require.NoError(t, frozen.Signal(syscall.SIGSTOP))
	t.Cleanup(func() { _ = frozen.Signal(syscall.SIGCONT) }) // It has exited, if all went well.
	clone.Spawn()
	require.NoError(t, frozen.Signal(syscall.SIGCONT))
	<-frozen.Exited
	assert.Contains(t, original.Log.String(), "another hubkeeper took over as host a")
	assert.False(t, hubValue[bool](t, clone.Env["DATABASE_URL"], `SELECT stopped FROM hosts`), "it said goodbye in the other's name")
	assert.Equal(t, "You said: hello", clone.Reply("ops", "hello"))
}

func TestHostsFillUpBeforeAnyContainerGivesWay(t *testing.T) {
	t.Parallel()
	a := hubtest.NewOnStandIn(t, "HUBKEEPER_HOST_ID=a", "HUBKEEPER_MAX_CONTAINERS=1")
	b := a.Twin("b")
	serveBoth(t, a, b)
	assert.Contains(t, a.OK("drain", "b"), "Other hosts take its work")
	assert.Contains(t, a.Run("", "status").Stdout, "`hubkeeper resume --host b`")
	b.Reply("first", "hello")
	assert.Equal(t, "a", b.Show("first").Host)
	a.OK("resume", "--host", "b")

	a.Reply("second", "hello")
	assert.Equal(t, "b", a.Show("second").Host)
	b.Reply("first", "again")
	first := b.Show("first")
	assert.Equal(t, "a", first.Host)
	assert.Len(t, first.Runs, 1, "it gave way, or moved")
	assert.Contains(t, b.OK("logs", "first"), "still running")

	for _, name := range []string{"first", "second"} {
		a.Post(name, "this takes 600s")
		a.Until(name, func(c api.Conversation) bool { return c.State == store.Busy })
	}
	awaitMember(t, a, "b", oncall.Serving, 1)
	third := a.Post("third", "hello")
	assert.Contains(t, a.OK("why", "third"), "the limit of all hosts together is 2")
	assert.Contains(t, a.Run("", "drain", "b", "--timeout", "1ms").Stderr, "still draining, with 1 container left")
	why, err := a.API.Why(t.Context(), "first")
	require.NoError(t, err)
	assert.Equal(t, "a", why.Host)
	assert.Empty(t, why.Also, "another host's drain is nothing to it")
	a.OK("stop", "second")
	a.OK("resume")
	requireAnswered(t, a, third)
	assert.Equal(t, "b", a.Show("third").Host)
}

func TestHostsLeaveWorkToThoseThatCanStartIt(t *testing.T) {
	t.Parallel()
	a := eitherCLI.prepare(t, scripted.Echo, "HUBKEEPER_HOST_ID=a", "HUBKEEPER_MAX_CONTAINERS=1")
	b := a.Twin("b")
	engine := b.RelayDocker()
	serveBoth(t, a, b)
	engine.Cut()
	awaitMember(t, a, "b", oncall.Unfit, 0)
	assert.Contains(t, a.Run("", "status").Stdout, "Host b: No container can start")
	for _, name := range []string{"first", "second"} {
		b.Reply(name, "hello")
	}
	assert.Zero(t, hubValue[int](t, a.Env["DATABASE_URL"], `SELECT count(*) FROM events WHERE kind = 'setback'`))

	b.OK("drain", "a")
	held := a.Post("third", "hello")
	assert.Contains(t, awaitNotice(t, a, held), "cannot be started", "with no fit host, the sender must still be told")
	engine.Heal()
	requireAnswered(t, a, held)
}

func TestHostsPassAShellOnAndHeedEachOthersAgents(t *testing.T) {
	t.Parallel()
	a := eitherCLI.prepare(t, scripted.Echo, "HUBKEEPER_HOST_ID=a", "HUBKEEPER_LEASE=1h", "USER=ada")
	b := a.Twin("b")
	// So it is between two machines that both listen on loopback.
	b.Env["HUBKEEPER_ADVERTISE"] = a.API.Address()
	serveBoth(t, a, b)
	b.OK("drain")
	b.Apply("agents: {web: {}}")
	b.ReplyAs("web", "ops", "hello")

	assert.Equal(t, hubtest.Output{Stdout: "piped", Status: 3}, b.Run("piped", "shell", "ops", "--", "sh", "-c", "cat; exit 3"))
	assert.Equal(t, "ada from 127.0.0.1, passed on from 127.0.0.1",
		hubValue[string](t, a.Env["DATABASE_URL"], `SELECT string_agg(actor, ';') FROM events WHERE reason = 'shell'`))
	b.Apply("agents: {web: {egress: none}}")
	assert.Equal(t, []runstate.Reason{runstate.Reconfigured}, stopReasons(awaitSleep(b, "ops")))
	assert.Equal(t, "woken\n", b.OK("shell", "ops", "--", "echo", "woken"))
	assert.Equal(t, "a", b.Show("ops").Host)

	a.OK("resume", "--host", "b")
	b.OK("drain", "a")
	b.OK("shell", "ops", "--", "true")
	assert.Contains(t, a.Run("", "shell", "ops").Stderr, "ops runs on the host b, which cannot be reached at "+a.API.Address()+" (another host answers there)")
}

func TestHostsShowEachOthersBreakers(t *testing.T) {
	t.Parallel()
	a := hubtest.New(t, obey(nil), "HUBKEEPER_HOST_ID=a")
	b := a.Twin("b")
	b.Env["ANTHROPIC_API_KEY"] = "a-wrong-made-up-key"
	serveBoth(t, a, b)
	a.OK("drain")
	held := a.Post("ops", "hello")
	hubtest.Eventually(t, "the other's breaker", func() bool {
		return strings.Contains(a.Run("", "status").Stdout, "Host b: For the agent default, the model API refuses the key")
	})
	b.OK("drain")
	a.OK("resume", "--host", "a")
	assert.Equal(t, carriedOn, requireAnswered(t, a, held).Reply)
}

func TestHostsPassOnATurnWhoseKeyIsRefused(t *testing.T) {
	t.Parallel()
	a := eitherCLI.prepare(t, obey(nil), "HUBKEEPER_HOST_ID=a")
	b := a.Twin("b")
	b.Env["OPENAI_API_KEY"] = "a-wrong-made-up-key"
	serveBoth(t, a, b)
	a.OK("drain")
	held := a.Post("ops", "hello")
	assert.Contains(t, awaitNotice(t, a, held), "refuses the key")
	a.OK("resume", "--host", "a")
	requireAnswered(t, a, held)
	assert.Equal(t, "a", a.Show("ops").Host)
	assert.Len(t, a.Show("ops").Runs, 2)
}
