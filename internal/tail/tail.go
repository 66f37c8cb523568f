// Package tail keeps the end of a child's diagnostics.
package tail

import (
	"strings"
	"sync"
)

// Limit is how many bytes a Buffer keeps.
const Limit = 16 << 10

// Buffer is a writer that never blocks or grows. Its zero value is ready, and it is safe for concurrent use.
type Buffer struct {
	mu   sync.Mutex
	kept []byte
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.kept = append(b.kept, p[max(0, len(p)-Limit):]...)
	b.kept = b.kept[max(0, len(b.kept)-Limit):]
	return len(p), nil
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return string(b.kept)
}

// LastLine is usually the one that says why a program gave up.
func (b *Buffer) LastLine() string {
	text := strings.TrimSpace(b.String())
	return text[strings.LastIndexByte(text, '\n')+1:]
}
