package gateway

import (
	"io"
	"net/http"
	"strings"
	"sync"

	"hubkeeper/internal/lazy"
)

const (
	bytesPerToken = 4
	// maxGuessedInput keeps images, which are many bytes and few tokens, from making a guess absurd.
	maxGuessedInput = 200_000
	// requestHead is enough of a request to hold its model, which clients put first.
	requestHead = 512
)

var modelField = lazy.Regexp(`"model"\s*:\s*"([^"\\]+)"`)

// completion follows one request for the meter and the observer, and settles it once, however it ends.
// All its methods run on the request's goroutine.
type completion struct {
	upstream upstream
	request  *sentBody
	output   func()
	settle   func(Outcome)
	settled  bool

	response io.ReadCloser
	reading  reading
}

func (c *completion) end(outcome Outcome) {
	if !c.settled {
		c.settled = true
		c.settle(outcome)
	}
}

// follow reads a successful response on its way to the run.
func (c *completion) follow(response *http.Response) {
	c.reading = reading{dialect: c.upstream.dialect, streamed: strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream")}
	c.response, response.Body = response.Body, c
}

func (c *completion) Read(p []byte) (int, error) {
	n, err := c.response.Read(p)
	if c.reading.feed(p[:n]) {
		c.output()
	}
	if c.reading.ended || err != nil {
		c.finish()
	}
	return n, err
}

func (c *completion) Close() error { return c.response.Close() }

// finish settles with what is known. The API may bill a request whose sender hung up before any response.
func (c *completion) finish() {
	if c.response == nil {
		c.end(Outcome{Usage: c.request.guess()})
		return
	}
	c.end(c.reading.outcome(c.upstream, c.request))
}

// sentBody notes what the transport, on a goroutine of its own, has read of a request.
type sentBody struct {
	io.ReadCloser
	mu    sync.Mutex
	head  []byte
	bytes int64
	whole bool
}

func (b *sentBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.head = append(b.head, p[:min(n, requestHead-len(b.head))]...)
	b.bytes += int64(n)
	b.whole = b.whole || err == io.EOF
	return n, err
}

// guess is the request's input, going by its size. A request that was not sent whole costs nothing.
func (b *sentBody) guess() Usage {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.whole {
		return Usage{}
	}
	usage := Usage{Estimated: true, Tokens: Tokens{Input: min(b.bytes/bytesPerToken, maxGuessedInput)}}
	if match := modelField().FindSubmatch(b.head); match != nil {
		usage.Model = string(match[1])
	}
	return usage
}
