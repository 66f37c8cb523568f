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
	go relayAll(listener, socket)
	return "http://" + listener.Addr().String(), nil
}

// relayAll joins each connection to one of its own to the gateway's socket.
func relayAll(listener *net.TCPListener, socket string) {
	for {
		client, err := listener.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(acceptPause)
			continue
		}
		go relay(client, socket)
	}
}

func relay(client *net.TCPConn, socket string) {
	defer client.Close()
	gateway, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socket, Net: "unix"})
	if err != nil {
		return
	}
	defer gateway.Close()
	sent := make(chan struct{})
	go func() {
		pour(gateway, client)
		close(sent)
	}()
	pour(client, gateway)
	<-sent
}

type halfCloser interface {
	io.ReadWriter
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
