package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"hubkeeper/internal/client"
)

const drainPoll = 100 * time.Millisecond

type drainCommand struct {
	report
	Timeout time.Duration `help:"Stop waiting after this long. The host goes on draining."`
}

func (c drainCommand) Run(ctx context.Context, daemon *client.Client) error {
	began, told := time.Now(), 0
	status, err := daemon.PullForAll(ctx, client.Drain)
	for ; err == nil && status.Host.Containers > 0; status, err = daemon.Status(ctx) {
		left := status.Host.Containers
		switch {
		case !status.Host.Draining:
			return errors.New("someone has ended the drain")
		case c.Timeout > 0 && time.Since(began) > c.Timeout:
			return fmt.Errorf("still draining, with %s left: `hubkeeper interrupt NAME` ends a turn", count(left, "container"))
		case left != told && time.Since(began) > time.Second:
			told = left
			warn("waiting for " + count(left, "container"))
		}
		time.Sleep(drainPoll)
	}
	if err != nil {
		return err
	}
	return c.print(status, func(t *table) {
		t.say("This host runs no container. Messages are kept until `hubkeeper resume`, or a restart.")
	})
}
