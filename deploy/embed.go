// Package deploy holds the deployment files that the binary carries with it.
package deploy

import _ "embed" // For go:embed.

// AgentDockerfile builds the default agent image.
//
//go:embed agent.Dockerfile
var AgentDockerfile []byte

// PackagesDockerfile adds an agent's packages to its base image.
//
//go:embed packages.Dockerfile
var PackagesDockerfile []byte
