// Package link joins a shim to a supervisor on another machine, over TLS. It has both ends of the protocol.
//
// Every connection opens with its purpose and a secret. The first is the control connection: it spends the run's ticket,
// and brings back the command and a key that only the shim's memory ever holds. That key opens the others.
package link

import (
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// InvitationVariable is where a shim finds its Invitation.
const InvitationVariable = "HUBKEEPER_LINK"

const (
	// secretLength is that of rand.Text.
	secretLength = 26
	// greetingTimeout bounds a connection's dial, handshake and opening.
	greetingTimeout = 10 * time.Second
)

// purpose is a connection's first byte. The supervisor repeats it to accept the connection.
type purpose byte

const (
	forControl purpose = 'c'
	// forRefusal spends the ticket to say that the sandbox's network stayed open.
	forRefusal purpose = 'r'
	forStdio   purpose = 'i'
	forGateway purpose = 'g'
	forShell   purpose = 's'
)

// Invitation is all that a sandbox is told before it has linked.
type Invitation struct {
	// Gate must be in the sandbox's reach, and Canary out of it.
	Gate, Canary netip.AddrPort
	// Fingerprint is the SHA-256 of the supervisor's certificate.
	Fingerprint string
	// Ticket is good for one connection. With none, the shim only checks its network.
	Ticket string
}

func (i Invitation) String() string {
	return strings.Join([]string{i.Gate.String(), i.Canary.String(), i.Fingerprint, i.Ticket}, ",")
}

// ParseInvitation undoes String.
func ParseInvitation(text string) (invitation Invitation, err error) {
	fields := strings.Split(text, ",")
	if len(fields) != 4 {
		return invitation, fmt.Errorf("%s holds no invitation; `hubkeeper serve` sets it for you", InvitationVariable)
	}
	invitation.Fingerprint, invitation.Ticket = fields[2], fields[3]
	if invitation.Gate, err = netip.ParseAddrPort(fields[0]); err == nil {
		invitation.Canary, err = netip.ParseAddrPort(fields[1])
	}
	return invitation, err
}

func fingerprint(certificate []byte) string {
	sum := sha256.Sum256(certificate)
	return hex.EncodeToString(sum[:])
}

// Command is what the shim runs. Env is added to the image's own.
type Command struct {
	Argv []string `json:"argv"`
	Env  []string `json:"env"`
}

// welcome is the supervisor's first frame.
type welcome struct {
	Command     Command `json:"command"`
	Key         string  `json:"key"`
	PulseMillis int64   `json:"pulse_ms"`
}

// Order is each of the supervisor's later frames.
type Order struct {
	Signal syscall.Signal `json:"signal,omitzero"`
	// Shell asks for a connection with a shell server behind it.
	Shell bool `json:"shell,omitzero"`
}

// report is a shim's frame. An empty one is a pulse.
type report struct {
	Stderr   []byte    `json:"stderr,omitzero"`
	Farewell *Farewell `json:"farewell,omitzero"`
}

// Farewell is a shim's last word, said once every other process of its run is dead.
type Farewell struct {
	Code int `json:"code"`
	// Unbidden means that someone other than the supervisor told the run to stop.
	Unbidden bool `json:"unbidden,omitzero"`
}

// Conn is one of a link's connections.
type Conn struct {
	*tls.Conn
	closed func()
}

// Close never waits for the peer, as TLS's own would.
func (c *Conn) Close() error {
	if c.closed != nil {
		c.closed()
	}
	return c.NetConn().Close()
}

// CloseWrite ends one direction. TLS's own gives up on a peer that reads nothing for five seconds, which then never sees the end.
func (c *Conn) CloseWrite() error { return c.NetConn().(*net.TCPConn).CloseWrite() }

// CloseRead ends one direction, as on a TCP connection.
func (c *Conn) CloseRead() error { return c.NetConn().(*net.TCPConn).CloseRead() }

// frames carries JSON values. Any goroutine may send, and one may receive.
type frames struct {
	*Conn
	sending  sync.Mutex
	incoming *jsontext.Decoder
}

func newFrames(conn *Conn) *frames { return &frames{Conn: conn, incoming: jsontext.NewDecoder(conn)} }

func (f *frames) send(frame any) error {
	f.sending.Lock()
	defer f.sending.Unlock()
	return json.MarshalWrite(f.Conn, frame, jsontext.AllowInvalidUTF8(true))
}

func (f *frames) receive(frame any) error { return json.UnmarshalDecode(f.incoming, frame) }
