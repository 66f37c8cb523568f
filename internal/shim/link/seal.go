package link

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// canaries are several, so that one lost packet does not look like a policy.
	canaries = 3
	// leastPasses are the checks in a row that a seal must pass.
	leastPasses = 2
	// leastWait is the shortest time that canaries get, and the shortest pause between two rounds.
	leastWait = 5 * time.Millisecond
	// leastKnock is short because a network that is still being set up drops packets, and the kernel resends only after a second.
	leastKnock = 100 * time.Millisecond
)

// ErrOpen means that the sandbox could still reach the canary when patience ran out.
var ErrOpen = errors.New("the sandbox's network is open")

// AwaitSeal returns once the gate is in reach and the canary is not. A network policy may take hold only some time after a pod starts.
func (i Invitation) AwaitSeal(patience time.Duration) error { return awaitSeal(patience, i.checkSeal) }

// awaitSeal takes no single pass for proof. An open network gets hundreds of checks, and would pass one by chance,
// so the longer it has been seen open, the longer it must then stay closed.
func awaitSeal(patience time.Duration, check func(timeout time.Duration) error) error {
	began, passes, openUntil := time.Now(), 0, time.Duration(0)
	for {
		err := check(leastKnock + time.Since(began)/10)
		waited := time.Since(began)
		if err == nil {
			if passes++; passes >= leastPasses && waited-openUntil >= openUntil/20 {
				return nil
			}
			continue
		}
		if waited >= patience {
			return err
		}
		if passes = 0; errors.Is(err, ErrOpen) {
			openUntil = waited
		}
		time.Sleep(leastWait + waited/50)
	}
}

// checkSeal sends the canaries between two knocks at the gate. All take one path, so silence then means that they were stopped.
func (i Invitation) checkSeal(timeout time.Duration) error {
	if _, err := knock(i.Gate, timeout); err != nil {
		return err
	}
	var sockets []int
	for range canaries {
		socket, err := beginConnect(i.Canary)
		if err != nil {
			return err
		}
		defer unix.Close(socket)
		sockets = append(sockets, socket)
	}
	roundTrip, err := knock(i.Gate, timeout)
	if err != nil {
		return err
	}
	time.Sleep(max(leastWait, 3*roundTrip))
	if slices.ContainsFunc(sockets, hasConnected) {
		return ErrOpen
	}
	return nil
}

func knock(address netip.AddrPort, timeout time.Duration) (roundTrip time.Duration, _ error) {
	began := time.Now()
	conn, err := net.DialTimeout("tcp", address.String(), timeout)
	if err != nil {
		return 0, fmt.Errorf("reach the supervisor: %w", err)
	}
	return time.Since(began), conn.Close()
}

// beginConnect leaves the connecting to the kernel. A net.Dialer on a busy machine can time out on a connection that was made.
func beginConnect(address netip.AddrPort) (socket int, err error) {
	family, to := unix.AF_INET6, unix.Sockaddr(&unix.SockaddrInet6{Addr: address.Addr().As16(), Port: int(address.Port())})
	if address.Addr().Is4() {
		family, to = unix.AF_INET, &unix.SockaddrInet4{Addr: address.Addr().As4(), Port: int(address.Port())}
	}
	if socket, err = unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0); err == nil {
		_ = unix.Connect(socket, to) // A refusal is one of the ways in which a policy holds.
	}
	return socket, err
}

func hasConnected(socket int) bool {
	_, err := unix.Getpeername(socket)
	return err == nil
}
