// Package daemon wires the supervisor together, and takes it apart in the reverse order.
package daemon

import (
	"context"
	"errors"
	"fmt"
	stdlog "log"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"hubkeeper/hostsweep"
	"hubkeeper/internal/api"
	"hubkeeper/internal/config"
	"hubkeeper/internal/gateway"
	"hubkeeper/internal/layout"
	"hubkeeper/internal/runstate"
	"hubkeeper/internal/search"
	"hubkeeper/internal/store"
	"hubkeeper/pollloop"
	"hubkeeper/provider/claude"
	"hubkeeper/rotate"
	"hubkeeper/runner"
)

const (
	// stopGrace is how long runs get to stop in good order once the drain has run out.
	stopGrace     = 5 * time.Second
	headerTimeout = 10 * time.Second
	idleTimeout   = 2 * time.Minute
	answerGrace   = time.Second
)

// ErrNoKey means that the gateway would have no credential to add.
var ErrNoKey = errors.New("no model key: set ANTHROPIC_API_KEY (or ANTHROPIC_API_KEY_FILE), or try `hubkeeper demo`, which needs none")

// Daemon is a running supervisor.
type Daemon struct {
	// Address is where the API listens, and Token is what it takes.
	Address, Token string

	settings config.Config
	log      zerolog.Logger
	store    *store.Store
	archives *rotate.Archives
	index    *search.Index
	runner   runner.Runner
	loop     *pollloop.Loop
	loopDone <-chan struct{}
	teardown []func()
}

// Start returns once messages are being answered. shim is the path of a static hubkeeper binary.
// Its error is one line that says what to do.
func Start(ctx context.Context, settings config.Config, shim string, log zerolog.Logger) (_ *Daemon, err error) {
	if settings.AnthropicAPIKey == "" && settings.AnthropicAuthToken == "" {
		return nil, ErrNoKey
	}
	d := &Daemon{settings: settings, log: log}
	defer func() {
		if err != nil {
			d.tearDown()
		}
	}()
	if err := d.prepareFolders(); err != nil {
		return nil, err
	}
	if d.Token, err = settings.EnsureToken(); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", settings.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w: stop what listens there, or set HUBKEEPER_LISTEN", err)
	}
	d.Address = listener.Addr().String()
	d.onStop(func() { _ = listener.Close() }) // The server may have closed it already.
	if err := d.openStore(ctx); err != nil {
		return nil, err
	}
	if err := d.lockHost(); err != nil {
		return nil, err
	}
	if err := d.openRunner(ctx, shim); err != nil {
		return nil, err
	}
	d.archives = &rotate.Archives{Store: d.store, Provider: claude.Provider{}, Data: layout.Data(settings.DataDir), Log: log}
	d.index = search.New(d.store, d.archives, log)
	d.serveAPI(listener)
	d.startLoops()
	log.Info().Str("address", d.Address).Str("host", settings.HostID).Str("installation", d.store.Installation).
		Str("runner", string(settings.Runner)).Int("max_containers", settings.MaxContainers).Msg("serving")
	return d, nil
}

// Shutdown lets running turns end, for up to the drain timeout or until ctx ends, and then stops everything.
// Messages are still accepted meanwhile. Whatever is unanswered goes on at the next start.
func (d *Daemon) Shutdown(ctx context.Context) {
	d.loop.Drain()
	if !d.drained(ctx, d.settings.DrainTimeout) && ctx.Err() == nil {
		d.loop.StopAll(runstate.Stop{Reason: runstate.Shutdown, Detail: "the drain timeout ran out"})
		d.drained(ctx, stopGrace)
	}
	d.tearDown()
}

func (d *Daemon) drained(ctx context.Context, timeout time.Duration) bool {
	select {
	case <-d.loopDone:
		return true
	case <-ctx.Done():
	case <-time.After(timeout):
	}
	return false
}

func (d *Daemon) onStop(undo func()) { d.teardown = append(d.teardown, undo) }

func (d *Daemon) tearDown() {
	for _, undo := range slices.Backward(d.teardown) {
		undo()
	}
	d.teardown = nil
}

// spawn runs a loop until teardown, which waits for it.
func (d *Daemon) spawn(loop func(context.Context)) (done <-chan struct{}) {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		loop(ctx)
	}()
	d.onStop(func() {
		cancel()
		<-ended
	})
	return ended
}

func (d *Daemon) startLoops() {
	s := d.settings
	models := gateway.New(gateway.Options{
		Anthropic: gateway.Upstream{BaseURL: s.AnthropicBaseURL, APIKey: s.AnthropicAPIKey, AuthToken: s.AnthropicAuthToken}, Log: d.log,
	})
	d.onStop(models.Close)
	d.loop = pollloop.New(pollloop.Options{
		Store: d.store, Runner: d.runner, Gateway: models, Data: layout.Data(s.DataDir), Log: d.log,
		Host: s.HostID, Lease: s.Lease, MaxContainers: s.MaxContainers, OutageLimit: s.OutageLimit,
		Agent: pollloop.Agent{
			Provider: claude.Provider{}, Image: s.Image, Model: s.Model, Instructions: s.Instructions,
			Limits: runner.Limits{MemoryBytes: s.MemoryLimit, Pids: int64(s.PidsLimit)},
			Caps:   rotate.Caps{Bytes: s.RotateBytes, Age: s.RotateAge}, Ceiling: s.IdleCeiling,
		},
	})
	sweeper := hostsweep.Sweeper{
		Limits: hostsweep.Limits{Ceiling: s.IdleCeiling, Start: s.StartDeadline, Turn: s.TurnLimit},
		Owner:  d.loop, Containers: d.runner, Log: d.log,
	}
	d.spawn(sweeper.Run)
	d.spawn(d.index.Run)
	d.spawn(func(ctx context.Context) { d.archives.Run(ctx, s.ArchiveRetention) })
	d.loopDone = d.spawn(d.loop.Run)
}

func (d *Daemon) serveAPI(listener net.Listener) {
	closing := make(chan struct{})
	handlers := api.Server{
		Store: d.store, Provider: claude.Provider{}, Data: layout.Data(d.settings.DataDir), Token: d.Token, Log: d.log, Closing: closing,
		Archives: d.archives, Index: d.index,
	}
	server := &http.Server{
		Handler: handlers.Handler(), ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout, ErrorLog: stdlog.New(d.log, "", 0),
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			d.log.Error().Err(err).Msg("the API has stopped")
		}
	})
	d.onStop(func() {
		close(closing)
		ctx, cancel := context.WithTimeout(context.Background(), answerGrace)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			_ = server.Close() // Only slow callers are left.
		}
		serving.Wait()
	})
}
