// Package wire has what the live protocols share. The agent can write to its CLI's output too, so all that is kept of that is bounded.
package wire

import (
	"time"

	"hubkeeper/internal/plaintext"
)

const (
	// MaxListed bounds the open tool calls and the background tasks that are reported.
	MaxListed = 1024
	// MaxID bounds an id, in bytes.
	MaxID = 256
	// MaxDetail bounds, in bytes, the CLI's words that are passed on.
	MaxDetail = 500
	// MaxDuration keeps a declared time from overflowing.
	MaxDuration = 24 * time.Hour

	// MethodNotFound is JSON-RPC's error code.
	MethodNotFound = -32601
	// Unattended answers a CLI that asks for a person.
	Unattended = "this session runs unattended: nobody can answer"
)

// OneLine makes text safe for a log line, a terminal or a notice.
func OneLine(text string) string { return plaintext.Line(plaintext.Cut(text, MaxDetail)) }

// Duration reads a time that was declared in milliseconds.
func Duration(ms float64) time.Duration {
	if ms > 0 {
		return time.Duration(min(ms*float64(time.Millisecond), float64(MaxDuration)))
	}
	return 0
}
