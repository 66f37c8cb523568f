package testbed

import (
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"
)

// SDKSession is a session as the vendor's Agent SDK lists it.
type SDKSession struct {
	ID    string `json:"sessionId"`
	Title string `json:"customTitle"`
	Tag   string `json:"tag"`
}

// SDK runs JavaScript with the vendor's Agent SDK bound to `sdk`, on a Claude config folder, and returns what it printed.
func SDK(t testing.TB, configDir, script string, args ...string) []byte {
	t.Helper()
	const prelude = `import * as sdk from "@anthropic-ai/claude-agent-sdk"; const args = process.argv.slice(1);`
	cmd := exec.CommandContext(t.Context(), "node", append([]string{"--input-type=module", "-e", prelude + script, "--"}, args...)...)
	cmd.Dir, cmd.Stderr = JudgesDir(t), t.Output()
	cmd.Env = []string{"HOME=" + filepath.Join(t.TempDir(), "home"), "CLAUDE_CONFIG_DIR=" + configDir}
	output, err := cmd.Output()
	require.NoError(t, err)
	return output
}

// SDKSessions returns what listSessions finds, by id, and how long the call alone took.
func SDKSessions(t testing.TB, configDir string) (map[string]SDKSession, time.Duration) {
	t.Helper()
	var listing struct {
		Sessions []SDKSession `json:"sessions"`
		Millis   float64      `json:"millis"`
	}
	require.NoError(t, json.Unmarshal(SDK(t, configDir, `
		const began = performance.now(), sessions = await sdk.listSessions(), millis = performance.now() - began;
		console.log(JSON.stringify({millis, sessions: sessions.map(({sessionId, customTitle, tag}) => ({sessionId, customTitle, tag}))}));`), &listing))
	byID := map[string]SDKSession{}
	for _, session := range listing.Sessions {
		byID[session.ID] = session
	}
	return byID, time.Duration(listing.Millis * float64(time.Millisecond))
}
