package e2e

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/testbed"
)

// holdingEngine is the test bed's engine, but never answers its first call to create a container.
func holdingEngine(t *testing.T) (address string) {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "engine"})
	proxy.Transport = &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", strings.TrimPrefix(testbed.DockerHost(), "unix://"))
	}}
	var held atomic.Bool
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/containers/create") && held.CompareAndSwap(false, true) {
			_, _ = io.Copy(io.Discard, r.Body) // Only then does the server notice that the caller has left.
			<-r.Context().Done()
			return
		}
		proxy.ServeHTTP(w, r)
	})}
	listener, err := net.Listen("unix", testbed.Dir(t)+"/engine.sock")
	require.NoError(t, err)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return "unix://" + listener.Addr().String()
}

func TestAPendingStartGivesWayLongBeforeItsDeadline(t *testing.T) {
	t.Parallel()
	pending := func(t *testing.T) (paged, string) {
		t.Parallel()
		p := paged{hubtest.New(t, scripted.Echo, "DOCKER_HOST="+holdingEngine(t), "HUBKEEPER_START_DEADLINE=1h"), t}
		p.Serve()
		id := p.Post("ops", "hello")
		p.awaitWhy("ops", "starting", "slow to start")
		return p, id
	}
	t.Run("to an interrupt", func(t *testing.T) {
		p, id := pending(t)
		p.OK("interrupt", "ops")
		assert.Contains(t, p.Ending(id).Error, "an operator stopped")
	})
	t.Run("to a changed agent", func(t *testing.T) {
		p, id := pending(t)
		p.Apply("agents: {default: {node_selector: {pool: large}}}")
		requireAnswered(t, p.Hub, id)
	})
}
