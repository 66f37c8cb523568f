package hubtest

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"hubkeeper/internal/sample"
	"hubkeeper/internal/testbed"
)

// Sample generates a transcript.
func Sample(t testing.TB, spec sample.Spec) ([]byte, sample.Facts) {
	t.Helper()
	var transcript bytes.Buffer
	facts, err := sample.Session(&transcript, spec)
	require.NoError(t, err)
	return transcript.Bytes(), facts
}

// Import makes a transcript the conversation's session.
func (h *Hub) Import(name string, transcript []byte) {
	h.t.Helper()
	_, err := h.API.Import(h.t.Context(), name, bytes.NewReader(transcript))
	require.NoError(h.t, err)
}

// Sleep stops a conversation's container.
func (h *Hub) Sleep(name string) {
	h.t.Helper()
	_, err := h.API.Stop(h.t.Context(), name)
	require.NoError(h.t, err)
}

// ConfigDir is the conversation's Claude config folder on the host.
func (h *Hub) ConfigDir(name string) string {
	return filepath.Join(h.Show(name).Folder, "home", ".claude")
}

// SeenBySDK is the conversation's current session as the vendor's SDK lists it.
func (h *Hub) SeenBySDK(name string) testbed.SDKSession {
	h.t.Helper()
	sessions, _ := testbed.SDKSessions(h.t, h.ConfigDir(name))
	id := h.Show(name).Session.ID
	require.Contains(h.t, sessions, id)
	return sessions[id]
}

// RequestFor returns the body of the newest model request that was made for a prompt.
func (h *Hub) RequestFor(prompt string) string {
	h.t.Helper()
	body := ""
	for _, request := range h.Model.Requests() {
		if request.Prompt == prompt {
			body = string(request.Body)
		}
	}
	require.NotEmpty(h.t, body, "the model was never asked %q", prompt)
	return body
}

// ReadFile returns a file's text.
func ReadFile(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}
