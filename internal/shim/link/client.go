package link

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

// Client is the shim's end of a link.
type Client struct {
	Command Command
	Stdio   *Conn

	invitation Invitation
	key        string
	control    *frames
}

// Accept spends the ticket.
func (i Invitation) Accept() (*Client, error) {
	conn, err := i.dial(forControl, i.Ticket)
	if err != nil {
		return nil, err
	}
	c := &Client{invitation: i, control: newFrames(conn)}
	var first welcome
	if err = errors.Join(conn.SetReadDeadline(time.Now().Add(greetingTimeout)), c.control.receive(&first)); err == nil {
		c.Command, c.key = first.Command, first.Key
		c.Stdio, err = i.dial(forStdio, c.key)
	}
	if err = errors.Join(err, conn.SetReadDeadline(time.Time{})); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	go func() {
		for c.control.send(report{}) == nil {
			time.Sleep(time.Duration(first.PulseMillis) * time.Millisecond)
		}
	}()
	return c, nil
}

// Refuse spends the ticket to tell the supervisor of ErrOpen.
func (i Invitation) Refuse() error {
	conn, err := i.dial(forRefusal, i.Ticket)
	if err != nil {
		return err
	}
	return conn.Close()
}

func (i Invitation) dial(why purpose, secret string) (*Conn, error) {
	secured, err := tls.DialWithDialer(&net.Dialer{Timeout: greetingTimeout}, "tcp", i.Gate.String(), &tls.Config{
		MinVersion: tls.VersionTLS13,
		// The fingerprint stands in for a chain of trust.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if fingerprint(state.PeerCertificates[0].Raw) != i.Fingerprint {
				return errors.New("it is not the supervisor that started this run")
			}
			return nil
		},
	})
	if err != nil {
		return nil, fmt.Errorf("link to %s: %w", i.Gate, err)
	}
	conn := &Conn{Conn: secured}
	_ = conn.SetDeadline(time.Now().Add(greetingTimeout)) // It fails only on a closed connection, and so does what follows.
	if _, err = conn.Write(append([]byte{byte(why)}, secret...)); err == nil {
		_, err = io.ReadFull(conn, make([]byte, 1))
	}
	if err = errors.Join(err, conn.SetDeadline(time.Time{})); err != nil {
		return nil, errors.Join(fmt.Errorf("the supervisor at %s does not expect this run: %w", i.Gate, err), conn.Close())
	}
	return conn, nil
}

// DialGateway returns a connection to the run's gateway.
func (c *Client) DialGateway() (*Conn, error) { return c.invitation.dial(forGateway, c.key) }

// DialShell answers an Order for a shell.
func (c *Client) DialShell() (*Conn, error) { return c.invitation.dial(forShell, c.key) }

// NextOrder waits for one. After an error the link is lost.
func (c *Client) NextOrder() (order Order, err error) {
	err = c.control.receive(&order)
	return order, err
}

// Write passes on the run's diagnostics.
func (c *Client) Write(p []byte) (int, error) { return len(p), c.control.send(report{Stderr: p}) }

// Leave says the last word.
func (c *Client) Leave(farewell Farewell) error { return c.control.send(report{Farewell: &farewell}) }
