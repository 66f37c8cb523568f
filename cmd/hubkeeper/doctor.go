package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/dustin/go-humanize/english"

	"hubkeeper/internal/config"
	"hubkeeper/internal/doctor"
)

type doctorCommand struct {
	report
	EnvFile string  `placeholder:"FILE" help:"Read the daemon's settings from a systemd environment file, such as /etc/hubkeeper/hubkeeper.env."`
	Image   *string `placeholder:"CANDIDATE" help:"Instead, try an image: a turn, a rotation and a resume, in a throwaway installation on a scripted model."`
}

func (c doctorCommand) Run(ctx context.Context, env config.Environment) error {
	// An interrupt must leave time to clean up.
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	found, err := c.examine(ctx, doctor.Options{Env: env, EnvFile: c.EnvFile, Shim: ownBinary})
	if err != nil {
		return err
	}
	faults := found.Count(doctor.Fault)
	err = c.print(found, func(t *table) {
		for _, finding := range found.Findings {
			t.row(finding.Verdict, finding.Check, finding.Detail)
			if finding.Fix != "" {
				t.row("", "fix", finding.Fix)
			}
		}
		t.say("%s, %s, %d skipped.", english.Plural(faults, "fault", ""), english.Plural(found.Count(doctor.Warning), "warning", ""),
			found.Count(doctor.Skipped))
	})
	if err == nil && faults > 0 {
		return exitStatus(1)
	}
	return err
}

func (c doctorCommand) examine(ctx context.Context, options doctor.Options) (doctor.Report, error) {
	switch {
	case c.Image == nil:
		return doctor.Examine(ctx, options)
	case strings.TrimSpace(*c.Image) == "":
		// A script's unset variable must not pass for a good image.
		return doctor.Report{}, errors.New("--image takes the name of an image")
	default:
		return doctor.TryImage(ctx, options, *c.Image)
	}
}
