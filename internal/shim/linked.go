package shim

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"hubkeeper/internal/shim/link"
)

const linkFlag = "--link"

// The exit codes of a shim that could not link.
const (
	CodeNetworkOpen = 114
	CodeUnreachable = 115
)

// partingTimeout is how long the last output gets to reach the supervisor.
const partingTimeout = 2 * time.Second

// LinkArgs returns the arguments with which the hubkeeper binary is a shim on another machine than its supervisor's.
// It waits up to sealPatience for its network to close, and takes all else from link.InvitationVariable and the link.
func LinkArgs(sealPatience time.Duration) []string {
	return []string{"shim", linkFlag, sealPatience.String()}
}

// linked stands a link in for the stdio, the signals and the socket that an engine gives a shim on the supervisor's own machine.
type linked struct {
	*link.Client
	socket string
	stops  chan os.Signal
	// stderrSent is closed once the diagnostics have ended, and stdioDone once the supervisor has read all of stdout.
	stderrSent, stdioDone chan struct{}
}

func serveLink(sealPatience string) int {
	client, code, err := accept(sealPatience)
	if client == nil {
		return sayLastWords(code, err)
	}
	// The socket is abstract, so it needs no folder, and belongs to the sandbox's own network.
	l := &linked{
		Client: client, socket: "@hubkeeper-" + rand.Text(), stops: notifyOfStops(), stderrSent: make(chan struct{}), stdioDone: make(chan struct{}),
	}
	unbidden := make(chan os.Signal, 1)
	signal.Notify(unbidden, syscall.SIGTERM)
	if err := errors.Join(l.adoptEnvironment(), l.serveSocket(), l.adoptStdio()); err != nil {
		return sayLastWords(codeFailed, err)
	}
	var spawning sync.Mutex
	go l.obey(&spawning)
	code, err = supervise(l.socket, client.Command.Argv, l.stops)
	spawning.Lock() // For good: no shell may outlive the farewell.
	survivors := killDescendants()
	sayLastWords(code, errors.Join(err, survivors))
	if survivors == nil {
		l.part(link.Farewell{Code: code, Unbidden: len(unbidden) > 0})
	}
	return code
}

// accept returns a client, or else the code to exit with.
func accept(sealPatience string) (*link.Client, int, error) {
	patience, badPatience := time.ParseDuration(sealPatience)
	invitation, err := link.ParseInvitation(os.Getenv(link.InvitationVariable))
	if err := errors.Join(badPatience, err); err != nil {
		return nil, codeFailed, err
	}
	switch err := invitation.AwaitSeal(patience); {
	case errors.Is(err, link.ErrOpen):
		if invitation.Ticket != "" {
			_ = invitation.Refuse() // The exit code says the same, only later.
		}
		return nil, CodeNetworkOpen, err
	case err != nil:
		return nil, CodeUnreachable, err
	case invitation.Ticket == "":
		return nil, 0, nil
	}
	client, err := invitation.Accept()
	return client, CodeUnreachable, err
}

func (l *linked) adoptEnvironment() (err error) {
	for _, entry := range os.Environ() {
		// The kubelet tells every pod where the API server is.
		if name, _, _ := strings.Cut(entry, "="); name == link.InvitationVariable || strings.HasPrefix(name, "KUBERNETES_") {
			err = errors.Join(err, os.Unsetenv(name))
		}
	}
	for _, entry := range l.Command.Env {
		name, value, _ := strings.Cut(entry, "=")
		err = errors.Join(err, os.Setenv(name, value))
	}
	return err
}

func (l *linked) serveSocket() error {
	listener, err := net.Listen("unix", l.socket)
	if err == nil {
		go relayAll(listener, func() (halfCloser, error) { return l.DialGateway() })
	}
	return err
}

// adoptStdio puts pipes in the place of the shim's own stdio, which would land in the node's logs.
func (l *linked) adoptStdio() error {
	var ours [3]*os.File
	for fd := range ours {
		theirs, mine, err := os.Pipe()
		if err != nil {
			return err
		}
		if fd != syscall.Stdin {
			theirs, mine = mine, theirs
		}
		ours[fd] = mine
		if err := errors.Join(unix.Dup3(int(theirs.Fd()), fd, 0), theirs.Close()); err != nil {
			return err
		}
	}
	// The supervisor learns of a failed copy from the link's end.
	go func() {
		defer close(l.stdioDone)
		_, _ = io.Copy(ours[syscall.Stdin], l.Stdio)
		_, _ = io.Copy(io.Discard, l.Stdio)
	}()
	go func() {
		_, _ = io.Copy(l.Stdio, ours[syscall.Stdout])
		_ = l.Stdio.CloseWrite()
	}()
	go func() {
		defer close(l.stderrSent)
		_, _ = io.Copy(l.Client, ours[syscall.Stderr])
	}()
	return nil
}

// obey ends the run with the link.
func (l *linked) obey(spawning *sync.Mutex) {
	for {
		order, err := l.NextOrder()
		switch {
		case err != nil:
			l.stops <- KillSignal
			return
		case order.Shell:
			go func() {
				if err := l.openShell(spawning); err != nil {
					fmt.Fprintln(os.Stderr, "hubkeeper shim: no shell:", err)
				}
			}()
		default:
			l.stops <- order.Signal
		}
	}
}

func (l *linked) openShell(spawning *sync.Mutex) error {
	operator, err := l.DialShell()
	if err != nil {
		return err
	}
	defer operator.Close()
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	mine, theirs := os.NewFile(uintptr(pair[0]), "shell"), os.NewFile(uintptr(pair[1]), "shell")
	spawning.Lock()
	_, err = spawn(append([]string{os.Args[0]}, ShellArgs(l.socket)...), &syscall.ProcAttr{
		Env: os.Environ(), Files: []uintptr{theirs.Fd(), theirs.Fd(), uintptr(syscall.Stderr)},
	})
	spawning.Unlock()
	server, connErr := net.FileConn(mine)
	if err := errors.Join(err, connErr, mine.Close(), theirs.Close()); err != nil {
		return err
	}
	defer server.Close()
	join(operator, server.(halfCloser))
	return nil
}

// part says farewell after the last diagnostics, and stays until stdout has arrived.
func (l *linked) part(farewell link.Farewell) {
	_ = errors.Join(os.Stdin.Close(), os.Stdout.Close(), os.Stderr.Close()) // They are the pipes' last open ends.
	parted := make(chan struct{})
	go func() {
		defer close(parted)
		<-l.stderrSent
		if l.Leave(farewell) == nil {
			<-l.stdioDone
		}
	}()
	select {
	case <-parted:
	case <-time.After(partingTimeout):
	}
}
