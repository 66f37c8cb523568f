package gateway

import (
	"bytes"
	"net/http"
)

// maskingWriter keeps secrets out of a response's headers, early hints and body. In the body it overwrites them with as
// many asterisks, so that lengths and ranges stay right.
type maskingWriter struct {
	http.ResponseWriter
	secrets []string
	// pending is an ending that could be the start of a secret. Nothing else is held back, so a stream is not delayed.
	pending []byte
}

func (w *maskingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *maskingWriter) WriteHeader(status int) {
	w.maskHeader()
	w.ResponseWriter.WriteHeader(status)
}

func (w *maskingWriter) maskHeader() {
	for _, values := range w.Header() {
		for i, value := range values {
			values[i] = redact(value, w.secrets...)
		}
	}
}

func (w *maskingWriter) Write(p []byte) (int, error) {
	w.pending = append(w.pending, p...)
	text := w.pending
	for _, secret := range w.secrets {
		if bytes.Contains(text, []byte(secret)) {
			text = bytes.ReplaceAll(text, []byte(secret), bytes.Repeat([]byte("*"), len(secret)))
		}
	}
	held := 0
	for _, secret := range w.secrets {
		for length := min(len(secret)-1, len(text)); length > held; length-- {
			if string(text[len(text)-length:]) == secret[:length] {
				held = length
			}
		}
	}
	_, err := w.ResponseWriter.Write(text[:len(text)-held])
	w.pending = append(w.pending[:0], text[len(text)-held:]...)
	return len(p), err
}

// finish ends the body, and masks the trailers.
func (w *maskingWriter) finish() {
	w.maskHeader()
	if len(w.pending) > 0 {
		_, _ = w.ResponseWriter.Write(w.pending) // A run that has gone needs no answer.
	}
}
