// Package shellwire is what an operator's terminal and a shell in a sandbox say to each other: frames, as lines of JSON.
// The supervisor between them only passes bytes on.
package shellwire

import (
	"bufio"
	"cmp"
	"io"
	"sync"

	"github.com/go-json-experiment/json"
)

// Protocol names this one in an Upgrade header.
const Protocol = "hubkeeper-shell"

const (
	chunkBytes    = 32 << 10
	maxFrameBytes = 1 << 20
)

// Frame is one message. Each sets one field.
type Frame struct {
	// Start is the operator's first frame.
	Start  *Start `json:"start,omitzero"`
	Resize *Size  `json:"resize,omitzero"`
	// Stdin is answered by Taken, and the next must wait for that. So a command that reads nothing cannot hide a hang-up.
	Stdin    []byte `json:"stdin,omitzero"`
	StdinEnd bool   `json:"stdin_end,omitzero"`

	Taken  bool   `json:"taken,omitzero"`
	Stdout []byte `json:"stdout,omitzero"`
	Stderr []byte `json:"stderr,omitzero"`
	// Exit is the sandbox's last frame.
	Exit *Exit `json:"exit,omitzero"`
}

// Start says what to run. With a Size, it gets a terminal of the kind Term.
type Start struct {
	Argv []string `json:"argv"`
	Size *Size    `json:"size,omitzero"`
	Term string   `json:"term,omitzero"`
}

// Size is a terminal's, in characters.
type Size struct {
	Rows    uint16 `json:"rows"`
	Columns uint16 `json:"columns"`
}

// Exit is the command's status. Error says why it could not run.
type Exit struct {
	Code  int    `json:"code"`
	Error string `json:"error,omitzero"`
}

// Conn carries frames. Any goroutine may send, and one may receive.
type Conn struct {
	lines *bufio.Scanner

	mu sync.Mutex
	w  io.Writer
}

// New returns a Conn on a stream's two directions.
func New(r io.Reader, w io.Writer) *Conn {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxFrameBytes)
	return &Conn{lines: lines, w: w}
}

// Send writes a frame.
func (c *Conn) Send(frame Frame) error {
	line, err := json.Marshal(frame)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	_, err = c.w.Write(append(line, '\n'))
	return err
}

// Receive returns the next frame, or io.EOF.
func (c *Conn) Receive() (frame Frame, err error) {
	if !c.lines.Scan() {
		return frame, cmp.Or(c.lines.Err(), io.EOF)
	}
	err = json.Unmarshal(c.lines.Bytes(), &frame)
	return frame, err
}

// Chunks passes what r yields to send, until either fails or r ends.
func Chunks(r io.Reader, send func([]byte) error) {
	chunk := make([]byte, chunkBytes)
	for {
		n, err := r.Read(chunk)
		if n > 0 && send(chunk[:n]) != nil || err != nil {
			return
		}
	}
}
