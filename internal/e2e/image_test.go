package e2e

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"image"
	"image/color"
	_ "image/png"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/testbed"
)

// packGreeter writes a package whose one program prints its version.
func packGreeter(t *testing.T, deb string, version int) {
	root := testbed.Dir(t)
	for name, content := range map[string]string{
		"DEBIAN/control":  fmt.Sprintf("Package: greeter\nVersion: %d\nArchitecture: all\nMaintainer: hubkeeper\nDepends: jq\nDescription: a test\n", version),
		"usr/bin/greeter": fmt.Sprintf("#!/bin/sh\necho greeter %d\n", version),
	} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(root, name), []byte(content), 0o755))
	}
	require.NoError(t, os.Chmod(root, 0o755))
	output, err := exec.CommandContext(t.Context(), "dpkg-deb", "--root-owner-group", "--build", root, deb).CombinedOutput()
	require.NoError(t, err, string(output))
}

func TestAgentsPackagesAreBuiltAndTakenUpAtTheNextWake(t *testing.T) {
	t.Parallel()
	h := eitherCLI.start(t, obey(nil))
	name, deb := "a"+strings.ToLower(rand.Text()[:10]), filepath.Join(t.TempDir(), "it's a $(package).deb")
	packGreeter(t, deb, 1)
	h.Apply(fmt.Sprintf("agents:\n  %s:\n    packages: [jq, %q]\n", name, deb))
	agent, err := h.API.Agent(t.Context(), name)
	require.NoError(t, err)
	build := func() {
		h.OK("image", "build", name)
		id, err := exec.CommandContext(t.Context(), "docker", "images", "-q", agent.Image).Output()
		require.NoError(t, err)
		t.Cleanup(func() {
			_ = exec.CommandContext(context.WithoutCancel(t.Context()), "docker", "rmi", strings.TrimSpace(string(id))).Run() // Only disk space is at stake.
		})
	}
	h.Reply("ops", "hello")
	h.OK("stop", "ops")
	_, err = h.API.Assign(t.Context(), "ops", name)
	require.NoError(t, err)

	assert.Contains(t, h.Run("", "shell", "ops").Stderr, "run `hubkeeper image build "+name+"`")
	assert.Contains(t, h.Run("", "image", "build", "default").Stderr, "declares no packages")
	build()
	assert.Equal(t, "greeter 1", h.Reply("ops", "run greeter"))
	packGreeter(t, deb, 2)
	build()
	assert.Equal(t, "greeter 1", h.Reply("ops", "run greeter"))
	h.OK("stop", "ops")
	assert.Equal(t, "greeter 2", h.Reply("ops", "run greeter"))
	h.OK("stop", "ops")
}

func TestChromiumTakesAScreenshotThatTheAgentReads(t *testing.T) {
	t.Parallel()
	const shoot = `echo '<body style="background:#00f"><h1>Hello</h1>' >page.html
chromium --headless --no-sandbox --disable-gpu --disable-background-networking --disable-component-update --disable-sync --no-first-run \
  --no-proxy-server --window-size=640,480 --screenshot=shot.png page.html 2>chromium.log || cat chromium.log
echo $(grep -E '^(CapEff|NoNewPrivs|Seccomp):' /proc/self/status)`
	h := hubtest.Start(t, func(ctx context.Context, r *scripted.Request) scripted.Reply {
		if r.Prompt == "look" && !r.AfterTool {
			return scripted.Reply{Tool: "Read", Input: map[string]any{"file_path": "/workspace/shot.png"}}
		}
		return obey(nil)(ctx, r)
	}, "HUBKEEPER_IMAGE="+testbed.BrowserImage(t))
	require.Equal(t, "CapEff: 0000000000000000 NoNewPrivs: 1 Seccomp: 2", h.Reply("ops", "run "+shoot))
	h.Reply("ops", "look")

	requests := requestsHolding(h, `"type":"image"`)
	require.NotEmpty(t, requests)
	data := regexp.MustCompile(`"data":"([A-Za-z0-9+/=]+)"`).FindSubmatch(requests[0].Body)
	require.NotNil(t, data)
	shot, _, err := image.Decode(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(data[1])))
	require.NoError(t, err)
	assert.Equal(t, 640, shot.Bounds().Dx())
	assert.Equal(t, color.RGBA{B: 255, A: 255}, color.RGBAModel.Convert(shot.At(320, 200)))
}
