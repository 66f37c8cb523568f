package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"hubkeeper/internal/config"
	"hubkeeper/internal/demo"
)

type demoCommand struct{}

func (demoCommand) Run(ctx context.Context, env config.Environment) error {
	// A closed pipe must not kill the demo before it has cleaned up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	return demo.Run(ctx, env, ownBinary, os.Stdout)
}
