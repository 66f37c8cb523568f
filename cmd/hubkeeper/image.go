package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"hubkeeper/deploy"
	"hubkeeper/internal/client"
	"hubkeeper/internal/config"
	"hubkeeper/runner/docker"
)

type imageCommand struct {
	Build imageBuildCommand `cmd:"" help:"Build the default image and tag it as HUBKEEPER_IMAGE, or add an agent's packages to it."`
}

type imageBuildCommand struct {
	Agent  string `arg:"" optional:"" help:"The agent whose packages to add to its base image. The daemon must be up."`
	Base   string `help:"A Debian image to build on, in place of debian:bookworm-slim." placeholder:"IMAGE"`
	CLIDir string `name:"cli-dir" type:"existingdir" help:"A folder that holds claude, or codex and codex-code-mode-host, or all three. The image gets only those, and nothing is fetched for them." placeholder:"DIR"`
}

func (c imageBuildCommand) Run(ctx context.Context, env config.Environment, settings config.Config) error {
	if settings.Runner == config.RunnerKubernetes {
		return errors.New("a cluster builds no images: run this on a machine with Docker, without HUBKEEPER_RUNNER=kubernetes, and push the image")
	}
	build := docker.Build{
		Host: settings.DockerHost, Tag: settings.Image, Base: c.Base, CLIDir: c.CLIDir, Dockerfile: deploy.AgentDockerfile, Progress: os.Stderr,
	}
	if c.Agent != "" {
		if err := c.forAgent(ctx, env, &build); err != nil {
			return err
		}
	}
	if err := docker.BuildImage(ctx, build); err != nil {
		return err
	}
	_, err := fmt.Printf("Built %s. Each conversation takes it up at its next wake.\n", build.Tag)
	return err
}

func (c imageBuildCommand) forAgent(ctx context.Context, env config.Environment, build *docker.Build) error {
	if c.Base != "" || c.CLIDir != "" {
		return errors.New("--base and --cli-dir are for the default image: an agent's base is the `image` in its file")
	}
	daemon, err := client.New(env)
	if err != nil {
		return err
	}
	agent, err := daemon.Agent(ctx, c.Agent)
	if err != nil {
		return err
	}
	if len(agent.Packages) == 0 {
		return fmt.Errorf("the agent %s declares no packages, and runs in %s as it is: `hubkeeper image build` with no agent builds the default image", agent.Name, agent.Image)
	}
	build.Tag, build.Base, build.Packages, build.Dockerfile = agent.Image, agent.BaseImage, agent.Packages, deploy.PackagesDockerfile
	return nil
}
