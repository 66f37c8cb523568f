package link

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"maps"
	"net"
	"sync"
	"syscall"
	"time"
)

const pulsesPerSilence = 5

var errOver = fmt.Errorf("the run has ended: %w", io.ErrClosedPipe)

// Link is the supervisor's end of one run's link. Read, Write, Signal and Shell are for a link that has come Up.
type Link struct {
	Invitation Invitation

	server  *Server
	key     string
	command Command
	stderr  io.Writer
	silence time.Duration
	gateway *listener
	shells  chan *Conn
	// up is closed once control and stdio are set, and over once outcome is.
	up, over chan struct{}
	reading  sync.WaitGroup

	// stdout is held while stdio is read. tail is what was still unread at the farewell.
	stdout sync.Mutex
	tail   bytes.Buffer

	mu      sync.Mutex
	conns   map[*Conn]bool
	control *frames
	stdio   *Conn
	outcome *Outcome
}

// Outcome is how a link ended.
type Outcome struct {
	At time.Time
	// Farewell is nil unless the shim said it.
	Farewell *Farewell
	// WasUp is false for a shim that has started no CLI, and now never can.
	WasUp bool
	// Open means that the shim refused to start, because of ErrOpen.
	Open bool
}

// Expect makes ready for one shim. Its link is lost once it has been silent for the given time.
func (s *Server) Expect(command Command, stderr io.Writer, silence time.Duration) *Link {
	l := &Link{
		Invitation: s.Invitation(), server: s, key: rand.Text(), command: command, stderr: cmp.Or(stderr, io.Discard), silence: silence,
		shells: make(chan *Conn), up: make(chan struct{}), over: make(chan struct{}), conns: map[*Conn]bool{},
	}
	l.Invitation.Ticket, l.gateway = rand.Text(), newListener(net.TCPAddrFromAddrPort(l.Invitation.Gate))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.bySecret[l.Invitation.Ticket] = l
	return l
}

// Gateway yields the connections that the shim relays. It closes with the link.
func (l *Link) Gateway() net.Listener { return l.gateway }

// Up is closed once the shim has linked.
func (l *Link) Up() <-chan struct{} { return l.up }

// Over is closed once there is an Outcome.
func (l *Link) Over() <-chan struct{} { return l.over }

// Outcome is nil while the link lasts.
func (l *Link) Outcome() *Outcome {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.outcome
}

// track makes a connection end with the link, unless that is over.
func (l *Link) track(conn *Conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.outcome != nil {
		return false
	}
	l.conns[conn] = true
	conn.closed = func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.conns, conn)
	}
	return true
}

// take puts a connection to its purpose.
func (l *Link) take(why purpose, conn *Conn) {
	// Under the lock, so that a shim that goes on at once finds its connection in place.
	l.mu.Lock()
	_, err := conn.Write([]byte{byte(why)})
	usable := err == nil && conn.SetDeadline(time.Time{}) == nil && l.outcome == nil
	switch {
	case usable && why == forControl:
		l.control = newFrames(conn)
		l.reading.Go(l.follow)
	case usable && why == forStdio && l.stdio == nil:
		l.stdio = conn
		close(l.up)
	}
	placed := usable && (why == forControl || l.stdio == conn)
	l.mu.Unlock()

	switch {
	case placed:
	case why == forControl, why == forRefusal:
		l.end(Outcome{Open: why == forRefusal})
	case usable && why == forGateway && l.gateway.offer(conn):
	case usable && why == forShell && l.offerShell(conn):
	default:
		_ = conn.Close()
	}
}

func (l *Link) offerShell(conn *Conn) bool {
	select {
	case l.shells <- conn:
		return true
	case <-l.over:
	case <-time.After(time.Second): // Whoever asked has left.
	}
	return false
}

// follow reads the shim's reports until its farewell, or until it is lost.
func (l *Link) follow() {
	var last report
	err := l.control.send(welcome{Command: l.command, Key: l.key, PulseMillis: l.silence.Milliseconds() / pulsesPerSilence})
	for err == nil && last.Farewell == nil {
		last = report{}
		_ = l.control.SetReadDeadline(time.Now().Add(l.silence)) // It fails only on a closed connection, and so does the read.
		if err = l.control.receive(&last); len(last.Stderr) > 0 {
			_, _ = l.stderr.Write(last.Stderr)
		}
	}
	if err != nil {
		last.Farewell = nil
	}
	l.end(Outcome{Farewell: last.Farewell})
	if l.Outcome().WasUp {
		l.keepTail()
	}
}

// keepTail takes in the rest of stdout, because a shim that has said farewell does not wait for a slow reader.
// Its run is dead, so that is no more than a pipe and two sockets hold.
func (l *Link) keepTail() {
	l.stdout.Lock()
	defer l.stdout.Unlock()
	_, _ = l.tail.ReadFrom(l.stdio) // A lost stream ends like a finished one.
	_ = l.stdio.Close()             // The shim waits for this, so that its exit cuts nothing off.
}

// end cuts the shim off from its gateway, and so from its lease. After a farewell, the rest of stdout can still be read.
func (l *Link) end(outcome Outcome) {
	l.server.forget(l)
	l.mu.Lock()
	first, conns := l.outcome == nil, maps.Clone(l.conns)
	if first {
		outcome.At, outcome.WasUp = time.Now(), l.stdio != nil
		l.outcome = &outcome
	}
	if outcome.Farewell != nil && l.stdio != nil {
		delete(conns, l.stdio)
		_, _ = l.stdio.SetWriteDeadline(outcome.At), l.stdio.SetReadDeadline(outcome.At.Add(l.silence)) // It may be closed already.
	}
	l.mu.Unlock()
	for conn := range conns {
		_ = conn.Close()
	}
	_ = l.gateway.Close()
	if first {
		close(l.over)
	}
}

// Close ends the link, which ends its run if the shim hears of it. It is safe to repeat.
func (l *Link) Close() error {
	l.end(Outcome{})
	l.reading.Wait()
	return nil
}

// Read drains the CLI's stdout. A lost stream ends like a finished one.
func (l *Link) Read(p []byte) (int, error) {
	l.stdout.Lock()
	defer l.stdout.Unlock()
	if l.tail.Len() > 0 {
		return l.tail.Read(p)
	}
	n, err := l.stdio.Read(p)
	if err != nil {
		err = io.EOF
	}
	return n, err
}

// Write feeds the CLI's stdin.
func (l *Link) Write(p []byte) (int, error) {
	n, err := l.stdio.Write(p)
	if err != nil {
		err = errOver // The cause may be end's deadline, which would read as a timeout.
	}
	return n, err
}

// Signal passes a signal to the shim. A link that cannot carry it is over, or soon will be.
func (l *Link) Signal(signal syscall.Signal) { _ = l.control.send(Order{Signal: signal}) }

// Shell returns the stdio of a new shell server.
func (l *Link) Shell(ctx context.Context) (io.ReadWriteCloser, error) {
	if l.control.send(Order{Shell: true}) != nil {
		return nil, errOver
	}
	select {
	case conn := <-l.shells:
		return conn, nil
	case <-l.over:
		return nil, errOver
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
