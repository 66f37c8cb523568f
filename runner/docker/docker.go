// Package docker runs each CLI in a locked-down container on the host's Docker engine.
package docker

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync/atomic"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"

	"hubkeeper/runner"
	"hubkeeper/runner/internal/rundir"
)

// Options configure a Runner.
type Options struct {
	// Host is a DOCKER_HOST value. Empty means the default socket.
	Host                 string
	Installation, HostID string
	DataDir              string
	// RunDir is an existing folder on this host, for the runs' sockets.
	RunDir string
	// Shim is the path of a static hubkeeper binary. Runs use a copy, in the data directory's shim folder.
	Shim string
}

// Runner is a runner.Runner on one engine.
type Runner struct {
	clients      atomic.Pointer[clients]
	examined     atomic.Pointer[runner.Examination]
	machine      machine
	folders      *rundir.Host
	installation string
	hostID       string
	dataDir      string
}

var _ runner.Runner = (*Runner)(nil)

// New returns a Runner without contacting the engine.
func New(options Options) (*Runner, error) {
	dataDir, err := filepath.Abs(options.DataDir)
	if err != nil {
		return nil, err
	}
	connected, err := newClients(options.Host)
	if err != nil {
		return nil, err
	}
	folders, err := rundir.Open(rundir.Options{
		Installation: options.Installation, HostID: options.HostID, DataDir: dataDir, RunDir: options.RunDir, Shim: options.Shim, Static: true,
	})
	if err != nil {
		return nil, err
	}
	r := &Runner{machine: thisMachine(), folders: folders, installation: options.Installation, hostID: options.HostID, dataDir: dataDir}
	r.clients.Store(connected)
	return r, nil
}

// Check implements runner.Runner.
func (r *Runner) Check(ctx context.Context, image string) error {
	if err := r.folders.Check(); err != nil {
		return err
	}
	_, err := r.clients.Load().prober.ImageInspect(ctx, image)
	if cerrdefs.IsInvalidArgument(err) {
		if err = r.renegotiate(); err == nil {
			_, err = r.clients.Load().prober.ImageInspect(ctx, image)
		}
	}
	if err != nil && !cerrdefs.IsNotFound(err) {
		r.examined.Store(nil) // It may come back with other settings.
	} else if unfit := r.Examine(ctx).Unfit; unfit != nil {
		return unfit
	}
	return explainImage(r.engine(), err, image, "")
}

// Locate implements runner.Runner.
func (r *Runner) Locate(mount runner.Mount) string { return mount.Target }

// State implements runner.Runner, for a run of any of the installation's hosts that share this engine.
func (r *Runner) State(ctx context.Context, runID string) runner.State {
	found, err := r.find(ctx, runID)
	switch {
	case err != nil:
		return runner.Unknown
	case found != nil && found.State.Running:
		return runner.Alive
	default:
		return runner.Dead
	}
}

// Remove implements runner.Runner, for a run of any of the installation's hosts that share this engine.
func (r *Runner) Remove(ctx context.Context, runID string) error {
	found, err := r.find(ctx, runID)
	if err == nil && found != nil {
		err = r.removeContainer(ctx, found.ID)
	}
	if err != nil {
		return fmt.Errorf("remove run %s: %w", runID, err)
	}
	return r.folders.Remove(runID)
}

// find returns a run's container, or nil. A container that has the name but not the labels is someone else's.
func (r *Runner) find(ctx context.Context, runID string) (*container.InspectResponse, error) {
	if err := rundir.CheckID(runID); err != nil {
		return nil, err
	}
	found, err := r.engine().ContainerInspect(ctx, r.containerName(runID))
	if cerrdefs.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if labels := found.Config.Labels; labels[labelInstallation] != r.installation || labels[labelRun] != runID {
		return nil, nil
	}
	return &found, nil
}

func (r *Runner) removeContainer(ctx context.Context, id string) error {
	err := r.engine().ContainerRemove(ctx, id, container.RemoveOptions{Force: true, RemoveVolumes: true})
	if cerrdefs.IsConflict(err) { // Someone else is removing it.
		_, err = r.await(ctx, id, container.WaitConditionRemoved)
	}
	if cerrdefs.IsNotFound(err) {
		return nil
	}
	return err
}

// await returns a container's exit code once it meets the condition.
func (r *Runner) await(ctx context.Context, id string, condition container.WaitCondition) (int, error) {
	// The client reports ctx's end as a failure, and would block for ever on a result that nobody takes.
	results, failures := r.engine().ContainerWait(ctx, id, condition)
	select {
	case err := <-failures:
		return 0, err
	case result := <-results:
		if result.Error != nil {
			return 0, errors.New(result.Error.Message)
		}
		return int(result.StatusCode), nil
	}
}

// List implements runner.Runner. It includes runs of which only the folder is left.
func (r *Runner) List(ctx context.Context) ([]string, error) {
	containers, err := r.engine().ContainerList(ctx, container.ListOptions{All: true, Filters: filters.NewArgs(
		filters.Arg("label", labelInstallation+"="+r.installation),
		filters.Arg("label", labelHost+"="+r.hostID),
	)})
	if err != nil {
		return nil, explain(r.engine(), err)
	}
	ids, err := r.folders.List()
	if err != nil {
		return nil, err
	}
	for _, found := range containers {
		// An image committed from a run passes the labels on to containers that are not runs.
		if id := found.Labels[labelRun]; slices.Contains(found.Names, "/"+r.containerName(id)) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}

// Close implements runner.Runner.
func (r *Runner) Close() error {
	return errors.Join(r.clients.Load().close(), r.folders.Close())
}
