package main

import (
	"context"
	"fmt"
	"os"

	"hubkeeper/deploy"
	"hubkeeper/internal/config"
	"hubkeeper/runner/docker"
)

type imageCommand struct {
	Build imageBuildCommand `cmd:"" help:"Build the default agent image, and tag it as HUBKEEPER_IMAGE."`
}

type imageBuildCommand struct {
	Base   string `help:"A Debian image to build on, in place of debian:bookworm-slim." placeholder:"IMAGE"`
	CLIDir string `name:"cli-dir" type:"existingdir" help:"A folder that holds the vendor's claude binary, for a builder with no network." placeholder:"DIR"`
}

func (c imageBuildCommand) Run(ctx context.Context, settings config.Config) error {
	err := docker.BuildImage(ctx, docker.Build{
		Host: settings.DockerHost, Tag: settings.Image, Base: c.Base, CLIDir: c.CLIDir, Dockerfile: deploy.AgentDockerfile, Progress: os.Stderr,
	})
	if err != nil {
		return err
	}
	_, err = fmt.Printf("Built %s.\n", settings.Image)
	return err
}
