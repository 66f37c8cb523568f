package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"hubkeeper/internal/config"
	"hubkeeper/internal/filelock"
	"hubkeeper/internal/layout"
	"hubkeeper/internal/postgres"
	"hubkeeper/internal/storage"
	"hubkeeper/internal/store"
	"hubkeeper/runner"
	"hubkeeper/runner/docker"
	"hubkeeper/runner/kubernetes"
	"hubkeeper/runner/process"
)

func (d *Daemon) prepareFolders() error {
	for variable, dir := range map[string]string{"HUBKEEPER_DATA_DIR": d.settings.DataDir, "HUBKEEPER_RUN_DIR": d.settings.RunDir} {
		if err := d.prepareFolder(dir); err != nil {
			return fmt.Errorf("%w: set %s to a folder of this user's", err, variable)
		}
	}
	return nil
}

func (d *Daemon) prepareFolder(dir string) error {
	if err := os.MkdirAll(dir, layout.PassThrough); err != nil {
		return err
	}
	info, err := os.Stat(dir)
	if err != nil {
		return err
	}
	// Another user could have made a folder under /tmp first, to get at the sockets.
	if owner := int(info.Sys().(*syscall.Stat_t).Uid); os.Getuid() != 0 && owner != os.Getuid() && owner != 0 {
		return fmt.Errorf("%s belongs to user %d", dir, owner)
	}
	if d.settings.Runner == config.RunnerProcess && os.Getuid() == 0 {
		return os.Chmod(dir, info.Mode()|layout.PassThrough)
	}
	return nil
}

func (d *Daemon) openStore(ctx context.Context) (err error) {
	url := d.settings.DatabaseURL
	if url == "" {
		private, err := postgres.Start(ctx, layout.At(d.settings.DataDir).Path(layout.Postgres), d.settings.PostgresBin, d.log)
		if err != nil {
			return err
		}
		d.onStop(private.Stop)
		url = private.URL()
	}
	d.store, err = store.Open(ctx, url, d.log)
	if _, unfit := errors.AsType[*store.Unfit](err); err != nil && d.settings.DatabaseURL != "" && !unfit && !errors.Is(err, store.ErrNewerSchema) {
		return unusableDatabase(err)
	}
	if err != nil {
		return err
	}
	d.onStop(d.store.Close)
	if d.settings.Channels.WebhookURL != "" {
		d.store.CopyToWebhook()
	}
	d.data, err = storage.Claim(ctx, d.store, layout.At(d.settings.DataDir), d.settings.DatabaseURL != "")
	return err
}

func unusableDatabase(err error) error {
	return fmt.Errorf("cannot use PostgreSQL (%w): start it, correct DATABASE_URL, or unset that for a private one", err)
}

// lockHost makes sure that a lease or a container in this host's name is ours, or left from a crash.
func (d *Daemon) lockHost() error {
	lock, err := os.OpenFile(filepath.Join(d.settings.RunDir, d.store.Installation+"-"+d.settings.HostID+".lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	d.onStop(func() { _ = lock.Close() }) // Nothing was written.
	if err := filelock.Try(lock); errors.Is(err, filelock.ErrHeld) {
		return fmt.Errorf("another hubkeeper serves this database as host %s: stop it, or set another HUBKEEPER_HOST_ID", d.settings.HostID)
	} else if err != nil {
		return err
	}
	return nil
}

func (d *Daemon) openRunner(ctx context.Context, shim string) error {
	chosen, err := NewRunner(d.settings, d.store.Installation, shim)
	if err != nil {
		return err
	}
	d.runner = guardedRunner{chosen, d.data}
	d.onStop(func() { _ = d.runner.Close() }) // It holds only connections.
	if err := d.runner.Check(ctx, d.settings.Image); err != nil {
		return err
	}
	if examiner, ok := chosen.(runner.Examiner); ok {
		if lax := examiner.Examine(ctx).Lax; lax != nil {
			d.log.Warn().Msg(lax.Error())
		}
	}
	return nil
}

// NewRunner returns the runner that the settings choose. It never falls back to another.
func NewRunner(s config.Config, installation, shim string) (runner.Runner, error) {
	switch s.Runner {
	case config.RunnerProcess:
		return process.New(process.Options{
			Installation: installation, HostID: s.HostID, DataDir: s.DataDir, RunDir: s.RunDir, Shim: shim, Path: s.Path,
		})
	case config.RunnerKubernetes:
		c := s.Cluster
		return kubernetes.New(kubernetes.Options{
			Installation: installation, HostID: s.HostID, DataDir: s.DataDir, Volume: c.Volume, Claim: c.Claim, Shim: shim,
			Pod: c.Pod, PodUID: c.PodUID, PodIP: c.PodIP, Template: c.Template, Lease: s.Lease, Started: time.Now(),
		})
	default:
		return docker.New(docker.Options{
			Host: s.DockerHost, Installation: installation, HostID: s.HostID, DataDir: s.DataDir, RunDir: s.RunDir, Shim: shim,
		})
	}
}
