package chaos

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"hubkeeper/internal/agent"
	"hubkeeper/internal/client"
	"hubkeeper/internal/scripted"
)

// Guest is an installation that its caller has started, such as one on a cluster. Its model follows Script.
type Guest struct {
	APIs []*client.Client
	// Logs is made, and keeps the evidence of a run that fails.
	Database, Data, Logs string
	// Shared is a folder outside Data from which agents can mount, and SharedAs its path for the supervisors.
	Shared, SharedAs string
	// Sandboxes describes each one that exists, in any state.
	Sandboxes func(context.Context) ([]string, error)
}

// GuestFault is one fault. Inject returns once the part works again.
type GuestFault struct {
	Name   string
	Inject func(context.Context) error
}

// Script answers the real CLIs of a Guest.
func Script() scripted.Script { return new(model).answer }

// Run injects faults in order, under a load that lasts as long as they do.
func (g Guest) Run(t testing.TB, seed uint64, faults ...GuestFault) Outcome {
	const longest, perSecond, warmUp = 10 * time.Minute, 6, 8 * time.Second
	began := time.Now()
	plan := Plan{Seed: seed, length: longest, openEnded: true}
	plan.populate(rand.New(rand.NewPCG(seed, 0)), []cli{claude, codex, standIn, standIn, standIn, standIn}, int(longest.Seconds())*perSecond)
	for _, f := range faults {
		inject := func(_ *world, ctx context.Context, _ fault) error { return f.Inject(ctx) }
		plan.faults = append(plan.faults, fault{kind: &faultKind{name: f.Name, inject: inject}, at: warmUp})
	}

	w := &world{dir: g.Shared, data: g.Data, logs: g.Logs, database: g.Database, sandboxes: g.Sandboxes}
	for _, api := range g.APIs {
		w.hosts = append(w.hosts, &host{api: api})
	}
	built := w.buildPrograms(t)
	share := func(dir, name string) string {
		require.NoError(t, os.CopyFS(filepath.Join(g.Shared, name), os.DirFS(dir)))
		return filepath.Join(g.SharedAs, name)
	}
	agents, err := agentsFile(plan, programs{
		witness: share(built.witness, "witness"), standIn: share(built.standIn, "stand-in"), ledgers: filepath.Join(g.SharedAs, filepath.Base(built.ledgers)),
	}, true)
	require.NoError(t, errors.Join(err, os.MkdirAll(g.Logs, 0o700)))
	_, err = g.APIs[0].ApplyAgents(t.Context(), agent.File{YAML: string(agents)})
	require.NoError(t, err)

	o := w.run(t.Context(), t, plan)
	o.Took = time.Since(began)
	return o
}
