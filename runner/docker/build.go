package docker

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/docker/docker/api/types/build"
	"github.com/docker/docker/pkg/jsonmessage"

	"hubkeeper/runner"
	"hubkeeper/runner/internal/rundir"
)

const cliName = "claude"

// Build describes a build of an agent image.
type Build struct {
	// Host is a DOCKER_HOST value. Empty means the default socket.
	Host string
	Tag  string
	// Base replaces the Dockerfile's ARG BASE, unless it is empty.
	Base string
	// CLIDir, if set, is a folder whose `claude` goes into the context's cli/ folder. Nothing else in it does.
	CLIDir     string
	Dockerfile []byte
	// Progress, if set, receives the builder's output.
	Progress io.Writer
}

// BuildImage builds and tags an image.
func BuildImage(ctx context.Context, b Build) error {
	var cli *os.File
	if b.CLIDir != "" {
		var err error
		if cli, err = openCLI(filepath.Join(b.CLIDir, cliName)); err != nil {
			return fmt.Errorf("the CLI folder must hold an executable file named %s: %w", cliName, err)
		}
		defer cli.Close()
	}
	engine, err := newClient(b.Host)
	if err != nil {
		return err
	}
	defer engine.Close()

	options := build.ImageBuildOptions{Tags: []string{b.Tag}, Remove: true, ForceRemove: true}
	if b.Base != "" {
		options.BuildArgs = map[string]*string{"BASE": &b.Base}
	}
	buildContext, packer := io.Pipe()
	defer buildContext.Close()
	go func() { packer.CloseWithError(packContext(packer, b.Dockerfile, cli)) }()

	response, err := engine.ImageBuild(ctx, buildContext, options)
	if err == nil {
		defer response.Body.Close()
		err = jsonmessage.DisplayJSONMessagesStream(response.Body, cmp.Or(b.Progress, io.Discard), 0, false, nil)
	}
	if err == nil || ctx.Err() != nil {
		return cmp.Or(ctx.Err(), err)
	}
	if down, ok := errors.AsType[*runner.Error](explain(engine, err)); ok && down.Cause == runner.EngineDown {
		return down
	}
	return fmt.Errorf("the build of image %s failed: %s", b.Tag, rundir.OneLine(err))
}

func openCLI(path string) (*os.File, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	return os.Open(path)
}

// packContext leaves out times and owners, so that the builder's cache holds for the same bytes.
func packContext(w io.Writer, dockerfile []byte, cli *os.File) error {
	archive := tar.NewWriter(w)
	if err := archive.WriteHeader(&tar.Header{Name: "Dockerfile", Mode: 0o644, Size: int64(len(dockerfile))}); err != nil {
		return err
	}
	if _, err := archive.Write(dockerfile); err != nil {
		return err
	}
	if err := archive.WriteHeader(&tar.Header{Name: "cli/", Typeflag: tar.TypeDir, Mode: 0o755}); err != nil {
		return err
	}
	if cli != nil {
		info, err := cli.Stat()
		if err != nil {
			return err
		}
		if err := archive.WriteHeader(&tar.Header{Name: "cli/" + cliName, Mode: 0o755, Size: info.Size()}); err != nil {
			return err
		}
		if _, err := io.Copy(archive, cli); err != nil {
			return err
		}
	}
	return archive.Close()
}
