package demo

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/rs/zerolog"

	"hubkeeper/internal/client"
	"hubkeeper/internal/config"
	"hubkeeper/internal/daemon"
	"hubkeeper/internal/layout"
	"hubkeeper/internal/scripted"
)

// borrowed are the caller's settings that say where this machine's parts are. No key, endpoint or data is among them.
var borrowed = []string{"PATH", "DOCKER_HOST", "HUBKEEPER_IMAGE", "HUBKEEPER_RUNNER", "HUBKEEPER_POSTGRES_BIN"}

// stage is a throwaway installation on the scripted model.
type stage struct {
	*client.Client
	model  *scripted.Model
	daemon *daemon.Daemon
	dir    string
}

func newStage(ctx context.Context, caller config.Environment, shim, ceiling string, script scripted.Script) (_ *stage, err error) {
	s := &stage{}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.strike())
		}
	}()
	if s.dir, err = os.MkdirTemp("", "hubkeeper-demo-"); err != nil {
		return nil, err
	}
	if err := os.Chmod(s.dir, layout.PassThrough); err != nil {
		return nil, err
	}
	if s.model, err = scripted.Start(script); err != nil {
		return nil, err
	}
	env := config.Environment{
		"ANTHROPIC_API_KEY": scripted.Key, "ANTHROPIC_BASE_URL": s.model.URL(),
		"HUBKEEPER_DATA_DIR": filepath.Join(s.dir, "data"), "HUBKEEPER_RUN_DIR": filepath.Join(s.dir, "run"),
		"HUBKEEPER_LISTEN": "127.0.0.1:0", "HUBKEEPER_IDLE_CEILING": ceiling,
	}
	for _, name := range borrowed {
		env[name] = caller[name]
	}
	settings, err := config.Load(env)
	if err != nil {
		return nil, err
	}
	if s.daemon, err = daemon.Start(ctx, settings, shim, zerolog.Nop()); err != nil {
		return nil, err
	}
	s.Client = client.At(s.daemon.Address, s.daemon.Token)
	return s, nil
}

// strike stops and removes all that the stage started.
func (s *stage) strike() error {
	if s.daemon != nil {
		s.Close()
		atOnce, cancel := context.WithCancel(context.Background())
		cancel()
		s.daemon.Shutdown(atOnce)
	}
	if s.model != nil {
		s.model.Close()
	}
	return os.RemoveAll(s.dir)
}
