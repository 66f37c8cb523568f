// Package shim is the first process of every run. It relays a loopback port to the gateway, starts the CLI,
// reaps orphans, and ends every process of the run when the CLI exits or the supervisor's lease does.
package shim

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"hubkeeper/internal/shim/proc"
	"hubkeeper/runner"
)

// KillSignal makes a shim kill its whole run. Outside a container, SIGKILL would leave the CLI's children behind.
const KillSignal = syscall.SIGUSR1

// The shim's own exit codes. The last three follow the shell.
const (
	codeLeaseLost = 113
	codeFailed    = 125
	codeNoCLI     = 127
	codeSignalled = 128
)

// lastWordsTimeout keeps a stderr that nobody drains from keeping the shim alive.
const lastWordsTimeout = 200 * time.Millisecond

// Args returns the arguments with which the hubkeeper binary runs argv under a shim.
func Args(socket string, argv []string) []string {
	return append([]string{"shim", socket}, argv...)
}

// ExitOf says what a shim's exit code means.
func ExitOf(code int) runner.Exit {
	switch code {
	case codeLeaseLost:
		return runner.Exit{Reason: runner.LeaseLost, Code: code}
	case codeSignalled + int(syscall.SIGKILL):
		return runner.Exit{Reason: runner.Killed, Code: code}
	default:
		return runner.Exit{Reason: runner.Exited, Code: code}
	}
}

// CodeOf folds an exit status or a fatal signal into one code, as a shell does.
func CodeOf(status syscall.WaitStatus) int {
	if status.Signaled() {
		return codeSignalled + int(status.Signal())
	}
	return status.ExitStatus()
}

// Main runs `hubkeeper shim`, given the arguments that follow, and returns the exit code.
func Main(args []string) int {
	switch {
	case len(args) < 2:
		return sayLastWords(codeFailed, errors.New("usage: hubkeeper shim SOCKET COMMAND [ARG...]; `hubkeeper serve` runs this for you"))
	case args[0] == shellFlag:
		return serveShell(args[1])
	case args[0] == linkFlag:
		return serveLink(args[1])
	}
	code, err := supervise(args[0], args[1:], notifyOfStops())
	// The killing comes first, because a write to a dead supervisor's pipe is fatal.
	return sayLastWords(code, errors.Join(err, killDescendants()))
}

// sayLastWords prints err, if there is one, and returns code.
func sayLastWords(code int, err error) int {
	if err == nil {
		return code
	}
	said := make(chan struct{})
	go func() {
		fmt.Fprintln(os.Stderr, "hubkeeper shim:", err)
		close(said)
	}()
	select {
	case <-said:
	case <-time.After(lastWordsTimeout):
	}
	return code
}

// notifyOfStops returns a channel apart from that of exits, so that a storm of those cannot crowd out a request to stop.
func notifyOfStops() chan os.Signal {
	stops := make(chan os.Signal, 8)
	signal.Notify(stops, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, KillSignal)
	return stops
}

func supervise(socket string, argv []string, stops <-chan os.Signal) (int, error) {
	if err := takeCharge(); err != nil {
		return codeFailed, err
	}
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, syscall.SIGCHLD)

	held, lost := make(chan struct{}, 1), make(chan error, 1)
	go func() { lost <- holdLease(socket, func() { held <- struct{}{} }) }()

	gatewayURL, err := startRelay(socket)
	if err != nil {
		return codeFailed, err
	}

	cli := 0
	for {
		select {
		case <-held:
			if cli, err = startCLI(argv, gatewayURL); err != nil {
				return codeNoCLI, err
			}
			shedStartUp()
		case err := <-lost:
			return codeLeaseLost, fmt.Errorf("no lease, so the run ends: %w", err)
		case <-exits:
			if status, exited := reap(cli); exited {
				return CodeOf(status), nil
			}
		case received := <-stops:
			stop := received.(syscall.Signal)
			if stop != syscall.SIGTERM && stop != syscall.SIGINT {
				return codeSignalled + int(syscall.SIGKILL), nil
			}
			if cli == 0 {
				return codeSignalled + int(stop), nil
			}
			_ = syscall.Kill(cli, stop) // Only this loop reaps, so the pid is still the CLI's.
		}
	}
}

func takeCharge() error {
	// Threads count against the run's pid limit, and relaying needs no second core.
	runtime.GOMAXPROCS(1)
	reserveThreads()
	// The CLI gets stdio alone, whatever the runner or the supervisor's own parent left open.
	descriptors, err := proc.Descriptors()
	if err != nil {
		return err
	}
	for _, fd := range descriptors {
		if fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("adopt orphans: %w", err)
	}
	// The agent shares the shim's user, and could otherwise halt it with a debugger and outlive the lease.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return fmt.Errorf("refuse tracing: %w", err)
	}
	return nil
}

// reserveThreads makes the runtime start spare threads, which it then keeps. It crashes if it needs a new one
// while the agent has used up the run's pid limit.
func reserveThreads() {
	const spare = 8
	var locked sync.WaitGroup
	locked.Add(spare)
	for range spare {
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		}()
	}
	locked.Wait()
}

func startCLI(argv []string, gatewayURL string) (pid int, err error) {
	return spawn(withGateway(argv, gatewayURL), &syscall.ProcAttr{
		Env:   withGateway(os.Environ(), gatewayURL),
		Files: []uintptr{0, 1, 2},
		Sys:   &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL},
	})
}

func spawn(argv []string, attributes *syscall.ProcAttr) (pid int, err error) {
	path, err := exec.LookPath(argv[0])
	if err != nil {
		return 0, fmt.Errorf("cannot run %q (%w): install it in the agent's image, on PATH=%s", argv[0], errors.Unwrap(err), os.Getenv("PATH"))
	}
	pid, err = syscall.ForkExec(path, argv, attributes)
	if err != nil {
		return 0, fmt.Errorf("cannot run %s (%w): check that it is built for this image and machine", path, err)
	}
	return pid, nil
}

func withGateway(values []string, gatewayURL string) []string {
	replaced := make([]string, len(values))
	for i, value := range values {
		replaced[i] = strings.ReplaceAll(value, runner.GatewayURL, gatewayURL)
	}
	return replaced
}
