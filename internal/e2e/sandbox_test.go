package e2e

import (
	"bytes"
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/scripted"
)

func TestSandboxHoldsNoKeyAndTextStaysText(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, func(ctx context.Context, r *scripted.Request) scripted.Reply {
		if r.Prompt == "break the reply" {
			return scripted.Reply{RawText: `"before\u0000between\ud83dafter"`}
		}
		return obey(nil)(ctx, r)
	})

	t.Run("no process has the key, and none is root", func(t *testing.T) {
		// The brackets keep the pattern from finding itself in the command line.
		count := func(pattern string) string {
			return `$({ env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null; } | tr '\0' '\n' | grep -c '[` + pattern[:1] + `]` + pattern[1:] + `')`
		}
		found := h.Reply("ops", "run echo uid=$(id -u) keys="+count(scripted.Key)+" tokens="+count(hubtest.Token)+" homes="+count("HOME=/home/agent"))
		assert.Regexp(t, `^uid=[1-9]\d* keys=0 tokens=0 homes=([2-9]|\d\d)`, found)
		assert.Equal(t, scripted.Key, h.Model.Requests()[0].Key)
	})

	t.Run("commands and file references", func(t *testing.T) {
		before := h.Show("ops")
		require.NoError(t, os.WriteFile(filepath.Join(before.Workspace, "notes.txt"), []byte("file-content"), 0o644))
		for _, text := range []string{"/clear", "read @notes.txt"} {
			assert.Equal(t, "You said: "+text, h.Reply("ops", text))
		}
		assert.Empty(t, requestsHolding(h, "file-content"))
		assert.Equal(t, before.Session.ID, h.Show("ops").Session.ID)
	})

	t.Run("NUL and half an emoji", func(t *testing.T) {
		const mended = "before\uFFFDbetween\uFFFDafter"
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost,
			"http://"+h.Env["HUBKEEPER_LISTEN"]+"/v1/conversations/ops/messages?wait=60s", strings.NewReader(`{"text":"before\u0000between\ud83dafter"}`))
		require.NoError(t, err)
		request.Header.Set("Authorization", "Bearer "+hubtest.Token)
		request.Close = true
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		var body bytes.Buffer
		_, err = body.ReadFrom(response.Body)
		require.NoError(t, err)
		assert.Contains(t, body.String(), "You said: "+mended)
		assert.Equal(t, mended, h.Reply("ops", "break the reply"))
		assert.Equal(t, "You said: still there", h.Reply("ops", "still there"))
	})

	t.Run("the log", func(t *testing.T) {
		assert.Contains(t, h.Log.String(), "container started")
		for _, secret := range []string{scripted.Key, hubtest.Token, "still there", "notes.txt", "between", "uid="} {
			assert.NotContains(t, h.Log.String(), secret)
		}
	})
}
