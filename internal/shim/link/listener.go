package link

import (
	"net"
	"sync"
)

// listener yields the connections that it is offered.
type listener struct {
	address net.Addr
	offered chan net.Conn
	closed  chan struct{}
	once    sync.Once
}

func newListener(address net.Addr) *listener {
	return &listener{address: address, offered: make(chan net.Conn), closed: make(chan struct{})}
}

func (l *listener) offer(conn net.Conn) (taken bool) {
	select {
	case l.offered <- conn:
		return true
	case <-l.closed:
		return false
	}
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.offered:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *listener) Addr() net.Addr { return l.address }
