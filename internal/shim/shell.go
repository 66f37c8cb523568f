package shim

import (
	"errors"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/creack/pty"

	"hubkeeper/internal/shim/shellwire"
)

const shellFlag = "--shell"

// ShellArgs returns the arguments with which the hubkeeper binary, started in a run's sandbox with the run's
// environment, serves one shell on its stdio. When its stdin ends, it ends all that the shell started.
func ShellArgs(socket string) []string { return []string{"shim", shellFlag, socket} }

// shell is one command of an operator's.
type shell struct {
	conn *shellwire.Conn
	// stdin is also the terminal, if there is one.
	stdin    *os.File
	terminal bool
	output   sync.WaitGroup
}

func serveShell(socket string) int {
	// Otherwise a write to an operator who has gone is fatal, and would leave the command running.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	s := &shell{conn: shellwire.New(os.Stdin, os.Stdout)}
	hungUp, reported := make(chan struct{}), make(chan struct{})
	code, err := s.run(socket, hungUp)
	exit := shellwire.Exit{Code: code}
	if err = errors.Join(err, killDescendants()); err != nil {
		exit.Error = err.Error()
	}
	go func() {
		defer close(reported)
		s.output.Wait()
		_ = s.conn.Send(shellwire.Frame{Exit: &exit}) // Nobody is left to tell of a failure.
	}()
	select {
	case <-reported:
	case <-hungUp:
	}
	return code
}

func (s *shell) run(socket string, hungUp chan struct{}) (int, error) {
	if err := takeCharge(); err != nil {
		return codeFailed, err
	}
	first, err := s.conn.Receive()
	if err != nil || first.Start == nil || len(first.Start.Argv) == 0 {
		return codeFailed, errors.New("the first frame must be a start, with a command, in under 1 MiB")
	}
	gatewayURL, err := startRelay(socket)
	if err != nil {
		return codeFailed, err
	}
	stops, exits := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(stops, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
	signal.Notify(exits, syscall.SIGCHLD)
	pid, err := s.start(*first.Start, gatewayURL)
	if err != nil {
		return codeNoCLI, err
	}
	go func() {
		defer close(hungUp)
		s.listen()
	}()
	for {
		select {
		case <-exits:
			if status, exited := reap(pid); exited {
				return CodeOf(status), nil
			}
		case stop := <-stops:
			return codeSignalled + int(stop.(syscall.Signal)), nil
		case <-hungUp:
			return codeSignalled + int(syscall.SIGHUP), nil
		}
	}
}

func (s *shell) start(start shellwire.Start, gatewayURL string) (pid int, err error) {
	env := os.Environ()
	var theirs [3]*os.File
	defer func() {
		for _, file := range theirs {
			_ = file.Close() // It may be nil, or stand here thrice.
		}
	}()
	var stdout, stderr *os.File
	if s.terminal = start.Size != nil; s.terminal {
		if s.stdin, theirs[0], err = pty.Open(); err != nil {
			return 0, err
		}
		stdout, theirs[1], theirs[2] = s.stdin, theirs[0], theirs[0]
		s.resize(*start.Size)
		env = append(slices.DeleteFunc(env, func(entry string) bool { return strings.HasPrefix(entry, "TERM=") }), "TERM="+start.Term)
	} else {
		var errs [3]error
		theirs[0], s.stdin, errs[0] = os.Pipe()
		stdout, theirs[1], errs[1] = os.Pipe()
		stderr, theirs[2], errs[2] = os.Pipe()
		if err := errors.Join(errs[:]...); err != nil {
			return 0, err
		}
		s.output.Go(func() {
			shellwire.Chunks(stderr, func(chunk []byte) error { return s.conn.Send(shellwire.Frame{Stderr: chunk}) })
		})
	}
	s.output.Go(func() {
		shellwire.Chunks(stdout, func(chunk []byte) error { return s.conn.Send(shellwire.Frame{Stdout: chunk}) })
	})
	return spawn(start.Argv, &syscall.ProcAttr{
		Env:   withGateway(env, gatewayURL),
		Files: []uintptr{theirs[0].Fd(), theirs[1].Fd(), theirs[2].Fd()},
		Sys:   &syscall.SysProcAttr{Setsid: true, Setctty: s.terminal, Pdeathsig: syscall.SIGKILL},
	})
}

// listen returns when the operator has gone, or has sent input out of turn. It never waits for the command.
func (s *shell) listen() {
	input := make(chan shellwire.Frame, 2)
	defer close(input)
	go s.feed(input)
	for {
		frame, err := s.conn.Receive()
		switch {
		case err != nil, len(input) == cap(input):
			return
		case frame.Resize != nil:
			s.resize(*frame.Resize)
		default:
			input <- frame
		}
	}
}

func (s *shell) feed(input <-chan shellwire.Frame) {
	for frame := range input {
		if frame.StdinEnd && !s.terminal {
			_ = s.stdin.Close() // A pipe has nothing to flush.
		} else if _, err := s.stdin.Write(frame.Stdin); err == nil {
			_ = s.conn.Send(shellwire.Frame{Taken: true}) // listen sees a broken stream too.
		}
	}
}

func (s *shell) resize(size shellwire.Size) {
	_ = pty.Setsize(s.stdin, &pty.Winsize{Rows: size.Rows, Cols: size.Columns}) // A pipe has no size.
}
