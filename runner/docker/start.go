package docker

import (
	"context"
	"errors"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"

	"hubkeeper/runner"
	"hubkeeper/runner/internal/rundir"
)

const (
	// slowStart is when a start begins to say what it waits for.
	slowStart = 2 * time.Second
	// settleTimeout bounds each of the two steps of abandoning a start: letting the engine finish, and clearing up.
	settleTimeout = 5 * time.Second
)

// Start implements runner.Runner. It takes three calls to the engine: create, attach and start.
func (r *Runner) Start(ctx context.Context, spec runner.Spec) (runner.Run, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if err := rundir.PrepareMounts(r.dataDir, spec, rundir.MountPoint); err != nil {
		return nil, err
	}
	etc := etcFiles(spec.Home.Target)
	listener, err := r.folders.Create(spec, etc)
	if err != nil {
		return nil, err
	}
	spec.Gateway(listener)
	if spec.Pending != nil {
		defer time.AfterFunc(slowStart, func() { spec.Pending("the Docker engine is slow to start the container") }).Stop()
	}

	// The engine finishes a call whose caller has left, so leaving at once could let a container appear after the clearing up.
	patient, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	go func() {
		select {
		case <-ctx.Done():
		case <-patient.Done():
		}
		select {
		case <-time.After(settleTimeout):
			giveUp()
		case <-patient.Done():
		}
	}()

	created, err := r.engine().ContainerCreate(patient, r.containerConfig(spec), r.hostConfig(spec, etc), nil, nil, r.containerName(spec.RunID))
	if cerrdefs.IsConflict(err) { // The container that holds the name is not this start's to remove.
		_, _ = listener.Close(), r.folders.Remove(spec.RunID)
		return nil, rundir.Refused(err, "remove the earlier run of that id first")
	}
	err = explainImage(r.engine(), err, spec.Image, spec.ImageRemedy)
	var stdio types.HijackedResponse
	if err == nil && ctx.Err() == nil {
		if stdio, err = r.launch(patient, created.ID); err == nil && ctx.Err() == nil {
			return newRun(r, created.ID, stdio, listener, spec.Stderr), nil
		}
	}
	if stdio.Conn != nil {
		stdio.Close()
	}
	_ = listener.Close() // The gateway may have closed it already.
	r.abandon(ctx, spec.RunID)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return nil, err
}

// launch attaches before it starts, so that no output is missed. The stream may be open even on an error.
func (r *Runner) launch(ctx context.Context, id string) (types.HijackedResponse, error) {
	stdio, err := attach(ctx, func() (types.HijackedResponse, error) {
		return r.engine().ContainerAttach(ctx, id, container.AttachOptions{Stream: true, Stdin: true, Stdout: true, Stderr: true})
	})
	if err == nil {
		err = r.engine().ContainerStart(ctx, id, container.StartOptions{})
	}
	return stdio, explain(r.engine(), err)
}

// attach adds the bound that the client lacks: once it has dialled, it waits for the engine whatever becomes of ctx.
func attach(ctx context.Context, dial func() (types.HijackedResponse, error)) (types.HijackedResponse, error) {
	type attachment struct {
		stdio types.HijackedResponse
		err   error
	}
	attached := make(chan attachment)
	go func() {
		stdio, err := dial()
		select {
		case attached <- attachment{stdio, err}:
		case <-ctx.Done():
			if err == nil {
				stdio.Close()
			}
		}
	}()
	select {
	case result := <-attached:
		return result.stdio, result.err
	case <-ctx.Done():
		return types.HijackedResponse{}, ctx.Err()
	}
}

// abandon clears a failed start. A container that the engine keeps in spite of it has no socket to get a lease from,
// and shows in List.
func (r *Runner) abandon(ctx context.Context, runID string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleTimeout)
	defer cancel()
	_ = errors.Join(r.Remove(ctx, runID), r.folders.Remove(runID))
}
