package link

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/netip"
	"sync"
	"time"
)

const (
	// maxGreetings bounds the connections from one address that have shown no secret yet. An agent can reach the gate too.
	maxGreetings = 256
	// acceptPause lets descriptors come free after a failed accept.
	acceptPause = 10 * time.Millisecond
	// canaryHold keeps a canary's connection open for the shim to find. The shim closes it sooner.
	canaryHold = time.Minute
)

// Server takes the links of one supervisor's runs. Its certificate lives and dies with it.
type Server struct {
	tls         *tls.Config
	fingerprint string
	ctx         context.Context
	cancel      context.CancelFunc
	loops       sync.WaitGroup

	mu           sync.Mutex
	gate, canary netip.AddrPort
	listening    bool
	// bySecret holds each link under its ticket, and then under its key.
	bySecret  map[string]*Link
	greetings map[netip.Addr]int
}

// NewServer returns a server that does not listen yet. Shims reach it at the addresses that it listens on.
func NewServer(gate, canary netip.AddrPort) (*Server, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	if err != nil {
		return nil, err
	}
	s := &Server{
		gate: gate, canary: canary, fingerprint: fingerprint(certificate), bySecret: map[string]*Link{}, greetings: map[netip.Addr]int{},
		tls: &tls.Config{
			MinVersion: tls.VersionTLS13, SessionTicketsDisabled: true,
			Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		},
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s, nil
}

// Listen opens both ports or neither. It is safe to repeat.
func (s *Server) Listen() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listening {
		return nil
	}
	// The canary opens first and closes last: a gate without one would pass any network as sealed.
	canary, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(s.canary))
	if err != nil {
		return err
	}
	gate, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(s.gate))
	if err != nil {
		return errors.Join(err, canary.Close())
	}
	s.gate, s.canary, s.listening = addressOf(gate.Addr()), addressOf(canary.Addr()), true
	s.loops.Go(func() { s.accept(gate, s.greet) })
	s.loops.Go(func() { s.accept(canary, holdCanary) })
	context.AfterFunc(s.ctx, func() { _, _ = gate.Close(), canary.Close() })
	return nil
}

func addressOf(address net.Addr) netip.AddrPort {
	found := address.(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(found.Addr().Unmap(), found.Port())
}

// Invitation returns one with no ticket.
func (s *Server) Invitation() Invitation {
	s.mu.Lock()
	defer s.mu.Unlock()
	return Invitation{Gate: s.gate, Canary: s.canary, Fingerprint: s.fingerprint}
}

// Close stops listening. Links that are up stay up.
func (s *Server) Close() {
	s.cancel()
	s.loops.Wait()
}

// accept closes each connection that greet has not kept.
func (s *Server) accept(listener *net.TCPListener, greet func(*net.TCPConn) (kept bool)) {
	for {
		conn, err := listener.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(acceptPause)
			continue
		}
		s.loops.Go(func() {
			peer, drop := addressOf(conn.RemoteAddr()).Addr(), func() { _ = conn.Close() }
			defer s.countGreeting(peer, -1)
			defer context.AfterFunc(s.ctx, drop)()
			if s.countGreeting(peer, 1) > maxGreetings || !greet(conn) {
				drop()
			}
		})
	}
}

func (s *Server) countGreeting(peer netip.Addr, change int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	count := s.greetings[peer] + change
	if s.greetings[peer] = count; count == 0 {
		delete(s.greetings, peer)
	}
	return count
}

func holdCanary(conn *net.TCPConn) bool {
	_ = conn.SetDeadline(time.Now().Add(canaryHold)) // It fails only on a closed connection.
	_, _ = conn.Read(make([]byte, 1))
	return false
}

func (s *Server) greet(raw *net.TCPConn) bool {
	conn := &Conn{Conn: tls.Server(raw, s.tls)}
	_ = conn.SetDeadline(time.Now().Add(greetingTimeout)) // It fails only on a closed connection, and so does what follows.
	opening := make([]byte, 1+secretLength)
	if _, err := io.ReadFull(conn, opening); err != nil {
		return false
	}
	why := purpose(opening[0])
	link := s.admit(why, string(opening[1:]))
	if link == nil || !link.track(conn) {
		return false
	}
	link.take(why, conn)
	return true
}

// admit returns the link that a secret opens for a purpose, or nil.
func (s *Server) admit(why purpose, secret string) *Link {
	s.mu.Lock()
	defer s.mu.Unlock()
	link, spendsTicket := s.bySecret[secret], why == forControl || why == forRefusal
	if link == nil || spendsTicket != (secret == link.Invitation.Ticket) {
		return nil
	}
	if spendsTicket {
		delete(s.bySecret, secret)
		s.bySecret[link.key] = link
	}
	return link
}

func (s *Server) forget(link *Link) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.bySecret, link.Invitation.Ticket)
	delete(s.bySecret, link.key)
}
