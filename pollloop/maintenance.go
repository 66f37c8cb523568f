package pollloop

import (
	"context"
	"errors"
	"fmt"
	"io"

	"hubkeeper/internal/runstate"
	"hubkeeper/provider"
	"hubkeeper/runner"
)

// withCLI implements provider.Site.WithCLI. Such a run is recorded, leased and swept like any other, and needs no slot.
// If it writes the names after a run's death, it goes under that run's record, which is still open.
// Its sandbox has an id of its own even then: the dead run's host may yet thaw, and remove what it takes for that run.
func (d *driver) withCLI(ctx context.Context, use func(context.Context, provider.Options, provider.Launcher) error) error {
	if d.run.Load() != nil {
		return errors.New("the agent is running")
	}
	if d.deathUnconfirmed {
		return errMayBeRunning
	}
	if d.agent == nil {
		if err := d.adoptPresentAgent(ctx); err != nil {
			return err
		}
	}
	ownsRecord := d.openRunID == ""
	sandboxID, err := d.recordSandbox(ctx)
	if err != nil {
		return err
	}
	r := d.openGate(ctx, sandboxID)
	useErr := d.lendCLI(ctx, r, use)

	ctx, cancel := outlive(ctx)
	defer cancel()
	if err := d.removeRun(ctx, r); err != nil {
		d.deathUnconfirmed = true
		d.tenure.end()
		return errors.Join(useErr, fmt.Errorf("confirm that the container is dead: %w", err))
	}
	if !ownsRecord {
		return useErr
	}
	stop, err := d.opts.Store.SetStop(ctx, d.lease, r.id, runstate.Stop{Reason: runstate.Maintenance, Detail: "the CLI was run to seed or name a session"})
	if err == nil {
		err = d.endRun(ctx, stop)
	}
	return errors.Join(useErr, err)
}

func (d *driver) lendCLI(ctx context.Context, r *run, use func(context.Context, provider.Options, provider.Launcher) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.stopAsked, cancel)()
	options, launch := d.cliFor(r)
	disarm := func() bool { return false }
	err := use(ctx, options, func(starting context.Context, command provider.Command) (io.ReadWriter, error) {
		stdio, err := launch(starting, command)
		if err == nil {
			disarm = context.AfterFunc(ctx, func() { _ = r.sandbox.Close() })
		}
		return stdio, err
	})
	if disarm() {
		// TERM lets the CLI close its databases.
		ending, cancel := context.WithTimeout(ctx, terminateGrace)
		defer cancel()
		if r.sandbox.Signal(ending, runner.Terminate) == nil {
			_, _ = r.sandbox.Wait(ending) // It is removed either way.
		}
	}
	if last := r.stderr.LastLine(); err != nil && last != "" {
		return fmt.Errorf("%w: %s", err, oneLine(last))
	}
	return err
}
