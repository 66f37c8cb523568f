package docker

import (
	"context"
	"io"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/pkg/stdcopy"

	"hubkeeper/internal/shim"
)

// shell is an exec, which has its container's user, environment and restrictions.
type shell struct {
	*io.PipeReader
	stdio types.HijackedResponse
}

func (r *run) Shell(ctx context.Context) (io.ReadWriteCloser, error) {
	engine := r.runner.engine()
	created, err := engine.ContainerExecCreate(ctx, r.id, container.ExecOptions{
		Cmd: append([]string{shimTarget}, shim.ShellArgs(socketTarget)...), AttachStdin: true, AttachStdout: true, AttachStderr: true,
	})
	if err != nil {
		return nil, explain(engine, err)
	}
	stdio, err := attach(ctx, func() (types.HijackedResponse, error) {
		return engine.ContainerExecAttach(ctx, created.ID, container.ExecAttachOptions{})
	})
	if err != nil {
		return nil, explain(engine, err)
	}
	stdout, demuxed := io.Pipe()
	go func() {
		_, err := stdcopy.StdCopy(demuxed, io.Discard, stdio.Reader)
		demuxed.CloseWithError(err)
	}()
	return shell{stdout, stdio}, nil
}

func (s shell) Write(p []byte) (int, error) { return s.stdio.Conn.Write(p) }

func (s shell) Close() error {
	s.stdio.Close()
	return s.PipeReader.Close()
}
