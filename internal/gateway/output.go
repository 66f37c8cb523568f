package gateway

import (
	"bytes"
	"io"
	"net/http"
	"strings"
)

// lineHead is enough of a line to hold an event's name.
const lineHead = 32

// watchOutput has seen called for each read of a successful completion that holds model output.
func watchOutput(response *http.Response, seen func()) {
	holdsOutput := func(chunk []byte) bool { return len(bytes.TrimSpace(chunk)) > 0 }
	if strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		holdsOutput = new(eventScanner).holdsOutput
	}
	response.Body = &watchedBody{response.Body, holdsOutput, seen}
}

type watchedBody struct {
	io.ReadCloser
	holdsOutput func(chunk []byte) bool
	seen        func()
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if b.holdsOutput(p[:n]) {
		b.seen()
	}
	return n, err
}

// eventScanner finds content events in a stream of server-sent events, wherever its chunks are cut.
type eventScanner struct{ head []byte }

func (s *eventScanner) holdsOutput(chunk []byte) bool {
	found := false
	for line := range bytes.Lines(chunk) {
		s.head = append(s.head, line[:min(len(line), lineHead-len(s.head))]...)
		if line[len(line)-1] != '\n' {
			break
		}
		name, isEvent := bytes.CutPrefix(s.head, []byte("event:"))
		found = found || isEvent && bytes.HasPrefix(bytes.TrimSpace(name), []byte("content_block_"))
		s.head = s.head[:0]
	}
	return found
}
