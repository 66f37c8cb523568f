// Package progress shows long work on one line of a terminal, and leaves no trace of it.
package progress

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"hubkeeper/internal/plaintext"
)

// interval is the time between redraws. Work that takes less shows nothing.
const interval = 200 * time.Millisecond

const clearLine = "\r\x1b[K"

// Line is work in progress. Its methods are safe for concurrent use.
type Line struct {
	done, total, bytes atomic.Int64
	stop               func()
}

// Start draws on out, if that is a terminal, until Stop. The line has the time taken, and a count once a total is set.
func Start(out *os.File, label string) *Line {
	line := &Line{stop: func() {}}
	if !term.IsTerminal(int(out.Fd())) {
		return line
	}
	stopping := make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() { line.draw(out, plaintext.Line(label), stopping) })
	line.stop = sync.OnceFunc(func() {
		close(stopping)
		drawing.Wait()
	})
	return line
}

// Expect sets how many steps the work has.
func (l *Line) Expect(total int) { l.total.Store(int64(total)) }

// Step counts one as done.
func (l *Line) Step() { l.done.Add(1) }

// Write counts bytes as moved, and keeps none.
func (l *Line) Write(p []byte) (int, error) {
	l.bytes.Add(int64(len(p)))
	return len(p), nil
}

// Stop clears the line. It is safe to repeat.
func (l *Line) Stop() { l.stop() }

func (l *Line) draw(out *os.File, label string, stopping <-chan struct{}) {
	began, ticker := time.Now(), time.NewTicker(interval)
	defer ticker.Stop()
	for drawn := false; ; drawn = true {
		select {
		case <-stopping:
			if drawn {
				fmt.Fprint(out, clearLine)
			}
			return
		case <-ticker.C:
		}
		text := label
		if total := l.total.Load(); total > 0 {
			text += fmt.Sprintf(": %d of %d", l.done.Load(), total)
		}
		if moved := l.bytes.Load(); moved > 0 {
			text += ", " + humanize.IBytes(uint64(moved))
		}
		text += fmt.Sprintf(" (%.1f s)", time.Since(began).Seconds())
		// A line that wraps cannot be drawn over.
		if width, _, err := term.GetSize(int(out.Fd())); err == nil && width > 0 {
			text = plaintext.Cut(text, width-1)
		}
		fmt.Fprint(out, clearLine+text)
	}
}
