package chaos

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/agent"
	"hubkeeper/internal/client"
	"hubkeeper/internal/filelock"
	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/postgres"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/testbed"
)

const (
	lease    = 3 * time.Second
	diskSize = "640m"
)

// world is the installation under test, and every part that it stands on.
type world struct {
	// dir is scratch, data is the data directory, and logs outlasts the run.
	dir, data, logs string
	database        string
	hosts           []*host
	// engines is empty without root. The agents are then plain processes.
	engines []*engine
	// sandboxes stands for the engines of a Guest.
	sandboxes func(context.Context) ([]string, error)
	model     model

	postgres *postgres.Server
	// These are held by a fault.
	postgresBusy, diskBusy, modelBusy, linksBusy sync.Mutex
}

func isRoot() bool { return os.Getuid() == 0 }

// newWorld starts everything, and has t stop it.
func newWorld(ctx context.Context, t testing.TB, plan Plan) *world {
	cache := filepath.Join(testbed.CacheDir(t), "chaos")
	lockCache(ctx, t, cache)
	w := &world{dir: testbed.Dir(t), logs: filepath.Join(cache, fmt.Sprint("seed-", plan.Seed))}
	w.data, w.database = filepath.Join(w.dir, "data"), databaseURL(w.postgresDir())
	require.NoError(t, errors.Join(os.RemoveAll(w.logs), os.Mkdir(w.logs, 0o700), os.Mkdir(w.data, 0o711)))

	starts := []func() error{func() error { return w.startPostgres(ctx) }}
	t.Cleanup(w.stopPostgres)
	if isRoot() {
		testbed.SmallDisk(t, w.data, diskSize)
		// Hosts on one engine can remove each other's containers. Across two, only the lease keeps runs apart.
		for _, name := range []string{"engine-1", "engine-2"} {
			e := &engine{name: name, dir: filepath.Join(w.dir, name), dataRoot: filepath.Join(cache, name), log: w.log(name)}
			w.engines = append(w.engines, e)
			image := testbed.Image(t)
			starts = append(starts, func() error { return errors.Join(e.start(ctx), e.stock(ctx, image)) })
			t.Cleanup(func() { require.NoError(t, e.close()) })
		}
	}
	require.NoError(t, together(starts...))

	programs := w.buildPrograms(t)
	model, err := scripted.Start(w.model.answer)
	require.NoError(t, err)
	t.Cleanup(model.Close)
	for range 3 {
		require.NoError(t, w.addHost(t, model, programs).start(ctx))
	}
	agents, err := agentsFile(plan, programs, len(w.engines) > 0)
	require.NoError(t, err)
	_, err = w.hosts[0].api.ApplyAgents(ctx, agent.File{YAML: string(agents)})
	require.NoError(t, err)
	return w
}

// lockCache waits for another run to finish with the engines' data roots.
func lockCache(ctx context.Context, t testing.TB, cache string) {
	require.NoError(t, os.MkdirAll(cache, 0o711))
	lock, err := os.Open(cache)
	require.NoError(t, err)
	t.Cleanup(func() { _ = lock.Close() }) // Opened for reading.
	if filelock.Try(lock) != nil {
		t.Log("waiting for another chaos run to finish")
		require.NoError(t, retry(ctx, func() error { return filelock.Try(lock) }))
	}
}

func (w *world) log(name string) string { return filepath.Join(w.logs, name+".log") }

func (w *world) postgresDir() string { return filepath.Join(w.dir, "postgres") }

func databaseURL(socketDir string) string {
	return "host=" + socketDir + " port=5432 user=hubkeeper dbname=postgres sslmode=disable"
}

func (w *world) startPostgres(ctx context.Context) (err error) {
	w.postgres, err = postgres.Start(ctx, w.postgresDir(), "", zerolog.Nop())
	return err
}

func (w *world) stopPostgres() {
	if w.postgres != nil {
		w.postgres.Stop()
		w.postgres = nil
	}
}

// programs are folders: the witness under both CLIs' names, its ledgers, the stand-in, and the real CLIs.
type programs struct{ witness, ledgers, standIn, vendors string }

func (w *world) buildPrograms(t testing.TB) programs {
	p := programs{testbed.BuildStatic(t, "hubkeeper/internal/standin/witness"), w.ledgers(), hubtest.BuildStandIn(t), testbed.CLIDir(t)}
	for _, name := range []cli{claude, codex} {
		require.NoError(t, os.Symlink("witness", filepath.Join(p.witness, string(name))))
	}
	// The ledgers are off the disk that is filled, and agents write them as another user.
	require.NoError(t, errors.Join(os.Mkdir(w.ledgers(), 0o700), os.Chmod(w.ledgers(), 0o777), os.Chmod(p.witness, 0o755), os.Chmod(p.standIn, 0o755)))
	return p
}

func (w *world) ledgers() string { return filepath.Join(w.dir, "lives") }

func (w *world) addHost(t testing.TB, model *scripted.Model, p programs) *host {
	const socket = ".s.PGSQL.5432"
	name, address := fmt.Sprint("host-", len(w.hosts)+1), hubtest.FreeAddress(t)
	dir := filepath.Join(w.dir, name)
	require.NoError(t, os.Mkdir(dir, 0o711))
	h := &host{
		name: name, binary: testbed.Binary(t), log: w.log(name), api: client.At(address, hubtest.Token),
		link: hubtest.NewRelay(t, filepath.Join(dir, socket), filepath.Join(w.postgresDir(), socket)),
		env: []string{
			"PATH=" + p.witness + ":/usr/bin:/bin", "HOME=" + filepath.Join(dir, "home"),
			"ANTHROPIC_API_KEY=" + scripted.Key, "ANTHROPIC_BASE_URL=" + model.URL(),
			"OPENAI_API_KEY=" + scripted.Key, "OPENAI_BASE_URL=" + model.OpenAIURL(),
			"DATABASE_URL=" + databaseURL(dir), "HUBKEEPER_DATA_DIR=" + w.data, "HUBKEEPER_RUN_DIR=" + filepath.Join(dir, "run"),
			"HUBKEEPER_HOST_ID=" + name, "HUBKEEPER_LISTEN=" + address, "HUBKEEPER_API_TOKEN=" + hubtest.Token,
			"HUBKEEPER_LEASE=" + lease.String(), "HUBKEEPER_MAX_CONTAINERS=7", "HUBKEEPER_DRAIN_TIMEOUT=2s", "HUBKEEPER_DISK_FLOOR=1MiB",
		},
	}
	if len(w.engines) == 0 {
		h.env = append(h.env, "HUBKEEPER_RUNNER=process")
	} else {
		h.env = append(h.env, "DOCKER_HOST="+w.engines[len(w.hosts)%len(w.engines)].address(), "HUBKEEPER_IMAGE="+testbed.Image(t))
	}
	t.Cleanup(func() {
		h.api.Close()
		if h.process != nil {
			require.NoError(t, h.process.stop(syscall.SIGKILL))
		}
	})
	w.hosts = append(w.hosts, h)
	return h
}

// agentsFile gives each conversation an agent of its name, whose CLI starts behind the witness.
func agentsFile(plan Plan, p programs, sandboxed bool) ([]byte, error) {
	type object = map[string]any
	agents, ledgers := object{}, p.ledgers
	var mounts []object
	if sandboxed {
		mounts = []object{
			{"source": p.witness, "target": "/usr/local/sbin"}, // It is first on PATH.
			{"source": p.standIn, "target": "/mnt/stand-in"},
			{"source": ledgers, "target": "/mnt/lives", "writable": true},
		}
		p.standIn, p.vendors, ledgers = "/mnt/stand-in", "/usr/local/bin", "/mnt/lives"
	}
	for _, c := range plan.conversations {
		provider, dir := c.cli, p.vendors
		if c.cli == standIn {
			provider, dir = claude, p.standIn
		}
		agents[c.name] = object{
			"provider": provider, "rotate_bytes": fmt.Sprint(c.capKiB, "k"), "idle_ceiling": c.ceiling.String(), "mounts": mounts,
			"env": object{"WITNESS_CLI": filepath.Join(dir, string(provider)), "WITNESS_LEDGER": filepath.Join(ledgers, c.name)},
		}
	}
	return json.Marshal(object{"agents": agents})
}

// together runs tasks at once, and returns when all have ended.
func together(tasks ...func() error) error {
	errs := make([]error, len(tasks))
	var running sync.WaitGroup
	for i, task := range tasks {
		running.Go(func() { errs[i] = task() })
	}
	running.Wait()
	return errors.Join(errs...)
}
