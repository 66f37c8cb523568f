// Package doctor finds what keeps an installation from working, with its daemon up or down, and changes nothing.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"

	"hubkeeper/internal/config"
	"hubkeeper/internal/layout"
	"hubkeeper/provider"
)

const (
	checkTimeout = 5 * time.Second
	modelTimeout = 15 * time.Second
	// grace lets a check that has run out of time say so in its own words.
	grace = time.Second

	useEnvFile = "run `sudo hubkeeper doctor` if it is installed as a service; else run this as its user, with its `--env-file`"
)

// Options say which installation to look at.
type Options struct {
	Env config.Environment
	// EnvFile, if set, is a systemd environment file that goes on top of Env.
	EnvFile string
	// Shim is the path of the hubkeeper binary.
	Shim string
}

// exam is one look at an installation.
type exam struct {
	config.Inspection
	options      Options
	env          config.Environment
	ignoredLines []int

	// up means that a daemon answers, and foreign that it cannot have started with these settings.
	up, foreign bool
}

type check struct {
	name    string
	timeout time.Duration
	// needs are the settings that say where the part is. A check never falls back from a bad one to its default.
	needs []string
	run   func(context.Context) []Finding
}

func newExam(options Options) (_ *exam, err error) {
	e := &exam{options: options, env: options.Env}
	if options.EnvFile != "" {
		if e.env, e.ignoredLines, err = options.Env.WithFile(options.EnvFile); err != nil {
			return nil, fmt.Errorf("--env-file: %w", err)
		}
	}
	e.Inspection = config.Inspect(e.env)
	return e, nil
}

// Examine runs every check. It fails only if the environment file cannot be read.
func Examine(ctx context.Context, options Options) (Report, error) {
	e, err := newExam(options)
	if err != nil {
		return Report{}, err
	}
	// The daemon comes first, because what the other checks may conclude depends on it.
	ofDaemon := e.perform(ctx, check{"daemon", checkTimeout, []string{"HUBKEEPER_LISTEN"}, e.daemon})
	checks := slices.Concat([]check{
		{"settings", checkTimeout, nil, e.settings},
		{"postgres", checkTimeout, []string{"DATABASE_URL", "HUBKEEPER_DATA_DIR"}, e.postgres},
		e.runnerCheck(),
	}, e.keyChecks(), e.channelChecks(), []check{
		{"storage", checkTimeout, []string{"DATABASE_URL", "HUBKEEPER_DATA_DIR"}, e.storage},
		{"disk", checkTimeout, []string{"HUBKEEPER_DATA_DIR"}, e.disk},
		{"permissions", checkTimeout, []string{"HUBKEEPER_DATA_DIR"}, e.permissions},
	})
	findings := make([][]Finding, len(checks))
	var running sync.WaitGroup
	for i, c := range checks {
		running.Go(func() { findings[i] = e.perform(ctx, c) })
	}
	running.Wait()
	report := Report{Findings: append(ofDaemon, slices.Concat(findings...)...)}
	report.hide(e.Secrets)
	return report, ctx.Err()
}

func (e *exam) runnerCheck() check {
	if e.Runner == config.RunnerKubernetes {
		return check{"kubernetes", clusterTimeout, []string{"HUBKEEPER_DATA_DIR", "HUBKEEPER_HOST_ID", "HUBKEEPER_IMAGE"}, e.cluster}
	}
	return check{"docker", checkTimeout, []string{"HUBKEEPER_RUNNER", "DOCKER_HOST", "HUBKEEPER_HOST_ID"}, e.sandbox}
}

// perform gives up on a check that ignores its context, as one on a hung file system does.
func (e *exam) perform(ctx context.Context, c check) []Finding {
	for _, name := range c.needs {
		if e.Bad[name] != nil {
			return named(c.name, skipped(name+" is unusable"))
		}
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	result := make(chan []Finding, 1)
	go func() { result <- c.run(ctx) }()
	select {
	case findings := <-result:
		return named(c.name, findings)
	case <-time.After(c.timeout + grace):
		return named(c.name, fault(fmt.Sprintf("the check did not end in %s", c.timeout), "look for a hung file system with `df` and `dmesg`"))
	}
}

// noteDaemon records that one answers. It cannot have started without a key, or without a database.
func (e *exam) noteDaemon() {
	_, err := os.Stat(e.privateDatabase())
	e.up, e.foreign = true, !e.hasKey() || (!e.Given["DATABASE_URL"] && errors.Is(err, fs.ErrNotExist))
}

func (e *exam) hasKey() bool { return e.env.HasKey(provider.Claude) || e.env.HasKey(provider.Codex) }

func (e *exam) privateDatabase() string { return layout.At(e.DataDir).Path(layout.Postgres) }

// unknown reports whether a setting's default would be a mere guess at what the running daemon uses.
func (e *exam) unknown(setting string) bool { return e.foreign && !e.Given[setting] }

func leftToDaemon() []Finding { return skipped("this shell lacks the daemon's settings") }

// shutOut reports whether err may say more about this user than about the running daemon.
func (e *exam) shutOut(err error) bool { return e.up && errors.Is(err, fs.ErrPermission) }
