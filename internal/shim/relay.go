package shim

import (
	"errors"
	"io"
	"net"
	"time"
)

// acceptPause lets descriptors come free after a failed accept.
const acceptPause = 10 * time.Millisecond

// startRelay returns a loopback URL that leads to the gateway's socket.
func startRelay(socket string) (string, error) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return "", err
	}
	go relayAll(listener, dialSocket(socket))
	return "http://" + listener.Addr().String(), nil
}

func dialSocket(socket string) func() (halfCloser, error) {
	return func() (halfCloser, error) { return net.DialUnix("unix", nil, &net.UnixAddr{Name: socket, Net: "unix"}) }
}

// relayAll joins each connection to a newly dialled one.
func relayAll(listener net.Listener, dial func() (halfCloser, error)) {
	for {
		client, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(acceptPause)
			continue
		}
		go func() {
			defer client.Close()
			if gateway, err := dial(); err == nil {
				defer gateway.Close()
				join(client.(halfCloser), gateway)
			}
		}()
	}
}

// join returns once both directions have ended.
func join(a, b halfCloser) {
	sent := make(chan struct{})
	go func() {
		pour(b, a)
		close(sent)
	}()
	pour(a, b)
	<-sent
}

type halfCloser interface {
	io.ReadWriteCloser
	CloseRead() error
	CloseWrite() error
}

// pour copies one direction and then ends only that one, so an answer still arrives after its request was cut off.
// The peers learn of a failure from the closing.
func pour(to, from halfCloser) {
	_, _ = io.Copy(to, from)
	_ = to.CloseWrite()
	_ = from.CloseRead()
}
