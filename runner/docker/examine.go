package docker

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/system"

	"hubkeeper/runner"
)

// machine is what decides whether an engine's security options are in the way.
type machine struct {
	// inUserNamespace is true of a supervisor in a container of a rootless or remapping engine. It has the same ids as its agents.
	inUserNamespace bool
	enforcesSELinux bool
}

func thisMachine() machine {
	// A kernel that lacks a file lacks the feature.
	ids, _ := os.ReadFile("/proc/self/uid_map")
	enforce, _ := os.ReadFile("/sys/fs/selinux/enforce")
	return machine{
		inUserNamespace: len(ids) > 0 && !slices.Equal(strings.Fields(string(ids)), []string{"0", "0", "4294967295"}),
		enforcesSELinux: strings.TrimSpace(string(enforce)) == "1",
	}
}

var _ runner.Examiner = (*Runner)(nil)

// Examine implements runner.Examiner. The question is slow to answer, so a fit engine is asked again only after a Check has failed.
func (r *Runner) Examine(ctx context.Context) runner.Examination {
	if known := r.examined.Load(); known != nil {
		return *known
	}
	info, err := r.clients.Load().prober.Info(ctx)
	if err != nil {
		return runner.Examination{} // A proxy in front of the socket may forbid just this call.
	}
	found := runner.Examination{Unfit: r.machine.unfit(info), Lax: lax(info)}
	if found.Unfit == nil {
		r.examined.Store(&found)
	}
	return found
}

func (m machine) unfit(info system.Info) *runner.Error {
	refuse := func(mode, remedy string) *runner.Error {
		return &runner.Error{
			Cause: runner.StartRefused, Remedy: remedy,
			Problem: "the Docker engine " + mode + ", so an agent could reach neither its folders nor its gateway",
		}
	}
	for _, option := range info.SecurityOptions {
		switch name, _, _ := strings.Cut(option, ","); {
		case name == "name=rootless" && !m.inUserNamespace:
			return refuse("is rootless", "set DOCKER_HOST to an engine that runs as root")
		case name == "name=userns" && !m.inUserNamespace:
			return refuse("has userns-remap on", "set DOCKER_HOST to an engine without it")
		case name == "name=selinux" && m.enforcesSELinux:
			return refuse("confines containers with SELinux", "set DOCKER_HOST to an engine without --selinux-enabled")
		}
	}
	return nil
}

func lax(info system.Info) *runner.Error {
	var discarded []string
	if !info.MemoryLimit {
		discarded = append(discarded, "memory")
	}
	if !info.PidsLimit {
		discarded = append(discarded, "pids")
	}
	if len(discarded) == 0 {
		return nil
	}
	return &runner.Error{
		Problem: "the Docker engine cannot limit " + strings.Join(discarded, " or ") + ", so one agent can exhaust this host",
		Remedy:  "enable the cgroup controllers that `docker info` warns of",
	}
}
