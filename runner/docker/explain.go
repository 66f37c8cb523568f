package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/client"

	"hubkeeper/runner"
	"hubkeeper/runner/internal/rundir"
)

// explain turns the client's error into one that says what to do.
func explain(engine *client.Client, err error) error {
	var broken *net.OpError
	switch {
	case err == nil || errors.Is(err, context.Canceled):
		return err
	case errors.Is(err, fs.ErrPermission):
		return &runner.Error{
			Cause: runner.EngineDown, Err: err,
			Problem: "this user may not use the Docker engine at " + engine.DaemonHost(),
			Remedy:  "add the user to the docker group, or set DOCKER_HOST",
		}
	case client.IsErrConnectionFailed(err), errors.As(err, &broken), errors.Is(err, io.EOF),
		errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, context.DeadlineExceeded):
		return &runner.Error{
			Cause: runner.EngineDown, Err: err,
			Problem: "no Docker engine answers at " + engine.DaemonHost(),
			Remedy:  "start Docker, or set DOCKER_HOST",
		}
	default:
		return &runner.Error{
			Cause: runner.StartRefused, Err: err,
			Problem: "Docker refused (" + rundir.OneLine(err) + ")",
			Remedy:  "check the image and the limits, and that the engine sees hubkeeper's folders at the same paths",
		}
	}
}

// explainImage is explain for a call in which only the image can be missing.
func explainImage(engine *client.Client, err error, image, remedy string) error {
	if !cerrdefs.IsNotFound(err) {
		return explain(engine, err)
	}
	return &runner.Error{
		Cause: runner.ImageMissing, Err: err,
		Problem: fmt.Sprintf("the Docker engine has no image %q", image),
		Remedy:  cmp.Or(remedy, "run `hubkeeper image build`, or set HUBKEEPER_IMAGE to an image that it has"),
	}
}
