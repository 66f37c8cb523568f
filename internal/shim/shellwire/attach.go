package shellwire

import (
	"errors"
	"fmt"
	"io"
)

// ErrCut means that the stream ended before the command did.
var ErrCut = errors.New("the shell was cut off")

// Attach runs a command to its end, on the operator's streams. A read of stdin may still be pending when it returns.
func (c *Conn) Attach(start Start, stdin io.Reader, stdout, stderr io.Writer, resizes <-chan Size) (Exit, error) {
	if err := c.Send(Frame{Start: &start}); err != nil {
		return Exit{}, fmt.Errorf("cannot send the command: %w", err)
	}
	taken, done := make(chan struct{}, 1), make(chan struct{})
	defer close(done)
	go c.feed(stdin, taken, done)
	go c.resize(resizes, done)
	for {
		frame, err := c.Receive()
		switch {
		case err != nil:
			return Exit{}, ErrCut
		case frame.Exit != nil:
			return *frame.Exit, nil
		case frame.Taken && len(taken) == 0:
			taken <- struct{}{}
		case frame.Stdout != nil:
			_, err = stdout.Write(frame.Stdout)
		case frame.Stderr != nil:
			_, err = stderr.Write(frame.Stderr)
		}
		if err != nil {
			return Exit{}, err
		}
	}
}

func (c *Conn) feed(stdin io.Reader, taken, done <-chan struct{}) {
	Chunks(stdin, func(chunk []byte) error {
		if err := c.Send(Frame{Stdin: chunk}); err != nil {
			return err
		}
		select {
		case <-taken:
			return nil
		case <-done:
			return ErrCut
		}
	})
	_ = c.Send(Frame{StdinEnd: true}) // Attach sees a broken stream too.
}

func (c *Conn) resize(resizes <-chan Size, done <-chan struct{}) {
	for {
		select {
		case size := <-resizes:
			_ = c.Send(Frame{Resize: &size}) // Attach sees a broken stream too.
		case <-done:
			return
		}
	}
}
