package docker

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/testbed"
	"hubkeeper/runner"
	"hubkeeper/runner/runnertest"
)

// release is a fake engine that speaks one version of the API, and has every image. With no info, it forbids asking for that.
type release struct{ version, info string }

func (e release) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Api-Version", e.version)
	w.Header().Set("Content-Type", "application/json")
	status, body := http.StatusOK, `{}`
	switch call, spoken := strings.CutPrefix(r.URL.Path, "/v"+e.version); {
	case call == "/_ping":
	case !spoken:
		status, body = http.StatusBadRequest, `{"message":"client version is too old"}`
	case call == "/containers/json":
		body = `[]`
	case call == "/info" && e.info == "":
		status = http.StatusForbidden
	case call == "/info":
		body = e.info
	}
	w.WriteHeader(status)
	_, _ = fmt.Fprint(w, body) // The client reports a failure.
}

// onFakeEngine also returns the way to put another release in the first one's place.
func onFakeEngine(t *testing.T, first release) (*Runner, func(release)) {
	var current atomic.Pointer[release]
	current.Store(&first)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { current.Load().ServeHTTP(w, r) }))
	t.Cleanup(server.Close)
	r, err := New(Options{
		Host: "tcp://" + server.Listener.Addr().String(), Installation: "i", HostID: "h", DataDir: testbed.Dir(t), RunDir: t.TempDir(), Shim: testbed.Binary(t),
	})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, r.Close()) })
	return r, func(next release) { current.Store(&next) }
}

func secured(option string) release {
	return release{"1.44", `{"SecurityOptions":["name=seccomp,profile=builtin","` + option + `"]}`}
}

func TestAnEngineOnWhichNoAgentCouldStartIsRefused(t *testing.T) {
	for option, says := range map[string]string{"name=rootless": "rootless", "name=userns": "userns-remap", "name=selinux": "SELinux"} {
		r, replace := onFakeEngine(t, secured(option))
		r.machine = machine{enforcesSELinux: true}
		runnertest.RequireCause(t, r.Check(t.Context(), "image"), runner.StartRefused, says)
		replace(secured("name=cgroupns"))
		assert.NoError(t, r.Check(t.Context(), "image"), option)
	}
}

func TestASecurityOptionThatIsNotInTheWayPasses(t *testing.T) {
	for _, option := range []string{"name=rootless", "name=userns", "name=selinux"} {
		r, _ := onFakeEngine(t, secured(option))
		r.machine = machine{inUserNamespace: true}
		assert.NoError(t, r.Check(t.Context(), "image"), option)
	}
}

func TestLimitsThatTheEngineDiscardsAreNamed(t *testing.T) {
	for info, says := range map[string]string{`{"PidsLimit":true}`: "limit memory,", `{"MemoryLimit":true}`: "limit pids,", `{}`: "memory or pids"} {
		r, _ := onFakeEngine(t, release{"1.44", info})
		assert.ErrorContains(t, r.Examine(t.Context()).Lax, says)
	}
	r, _ := onFakeEngine(t, release{"1.44", `{"MemoryLimit":true,"PidsLimit":true}`})
	assert.Zero(t, r.Examine(t.Context()))
}

func TestAnUpgradeOfTheEngineHeals(t *testing.T) {
	r, replace := onFakeEngine(t, release{version: "1.41"})
	for _, version := range []string{"1.41", "1.44", "1.41"} {
		replace(release{version: version})
		require.NoError(t, r.Check(t.Context(), "image"), version)
		_, err := r.List(t.Context())
		require.NoError(t, err, version)
	}
}
