package shim

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"hubkeeper/internal/shim/proc"
)

// reap collects the children that have exited, and stops early at the CLI.
func reap(cli int) (status syscall.WaitStatus, cliExited bool) {
	for {
		pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if pid <= 0 {
			return 0, false
		}
		if pid == cli {
			return status, true
		}
	}
}

// killDescendants returns once the shim has no child left. The children of a killed child become the shim's own,
// so each round reaches one generation further, whatever session they sit in.
func killDescendants() error {
	for {
		pid, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
		if errors.Is(err, syscall.ECHILD) {
			return nil
		}
		if pid > 0 {
			continue
		}
		if err := killChildren(); err != nil {
			return fmt.Errorf("end the run's processes: %w", err)
		}
		time.Sleep(time.Millisecond)
	}
}

// killChildren cannot hit a recycled pid: a child keeps its pid until the shim reaps it.
func killChildren() error {
	pids, err := proc.Pids()
	if err != nil {
		return err
	}
	self := os.Getpid()
	for _, pid := range pids {
		if stat, err := proc.StatOf(pid); err == nil && stat.Parent == self {
			_ = syscall.Kill(-pid, syscall.SIGKILL) // It may lead no group.
			_ = syscall.Kill(pid, syscall.SIGKILL)  // The next round tries again.
		}
	}
	return nil
}
