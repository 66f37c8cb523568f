package shim

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync"
	"time"

	"hubkeeper/runner"
)

// LeasePath is where the gateway serves a run's Lease. The response is a stream of beats,
// each a line that holds the milliseconds that remain.
const LeasePath = "/hubkeeper/lease"

// firstBeatTimeout ends a shim whose supervisor froze before it granted anything.
const firstBeatTimeout = 30 * time.Second

var (
	errLeaseRanOut = errors.New("it ran out")
	errLeaseClosed = errors.New("the supervisor closed the connection")
)

// Lease is the supervisor's permission for one run to live. Requests only ever read it,
// so an agent that finds LeasePath can neither prolong nor disturb it.
type Lease struct {
	mu      sync.Mutex
	until   time.Time
	changed chan struct{}
}

// NewLease returns a lease that grants nothing yet: a shim waits for the first Extend.
func NewLease() *Lease { return &Lease{changed: make(chan struct{})} }

// Extend lets the run live until the given time, and never blocks. The latest call counts,
// so a time in the past ends the run.
func (l *Lease) Extend(until time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.until = until
	close(l.changed)
	l.changed = make(chan struct{})
}

func (l *Lease) current() (until time.Time, changed <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.until, l.changed
}

// ServeHTTP streams beats until the request's context ends. A shim ends its run when the stream does.
func (l *Lease) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet {
		w.Header().Set("Allow", http.MethodGet)
		http.Error(w, "the lease can only be read", http.StatusMethodNotAllowed)
		return
	}
	stream := http.NewResponseController(w)
	for {
		until, changed := l.current()
		if !until.IsZero() {
			// The stream outlasts any write timeout of the server's. Without deadlines there is none to lift.
			_ = stream.SetWriteDeadline(time.Time{})
			if _, err := fmt.Fprintln(w, max(0, time.Until(until).Milliseconds())); err != nil || stream.Flush() != nil {
				return
			}
		}
		select {
		case <-changed:
		case <-r.Context().Done():
			return
		}
	}
}

// holdLease calls held at the first beat that grants any time, and returns why the lease ended.
func holdLease(socket string, held func()) error {
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(firstBeatTimeout)); err != nil {
		return err
	}
	request, err := http.NewRequest(http.MethodGet, runner.GatewayURL+LeasePath, nil)
	if err != nil {
		return err
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), request) //nolint:bodyclose // Closing would wait for the endless body; conn is closed instead.
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the gateway answered %s", response.Status)
	}
	held = sync.OnceFunc(held)
	beats := bufio.NewScanner(response.Body)
	for beats.Scan() {
		remaining, err := strconv.ParseInt(beats.Text(), 10, 64)
		if err != nil {
			return fmt.Errorf("unreadable beat: %w", err)
		}
		if remaining <= 0 {
			return errLeaseRanOut
		}
		if err := conn.SetReadDeadline(time.Now().Add(time.Duration(remaining) * time.Millisecond)); err != nil {
			return err
		}
		held()
	}
	if errors.Is(beats.Err(), os.ErrDeadlineExceeded) {
		return errLeaseRanOut
	}
	return errLeaseClosed
}
