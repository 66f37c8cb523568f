package bench

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/sample"
	"hubkeeper/internal/testbed"
	"hubkeeper/internal/transcripts"
	"hubkeeper/provider"
)

// offline prepares the binary to run with no settings.
func offline(b *testing.B, args ...string) *exec.Cmd {
	cmd := exec.Command(testbed.Binary(b), args...)
	cmd.Env, cmd.Stderr = []string{}, os.Stderr
	return cmd
}

// hubSession is like that of a hub that has run for nine days.
func hubSession(seed uint64, bytes int64) sample.Spec {
	const span = 9 * 24 * time.Hour
	return sample.Spec{Seed: seed, Bytes: bytes, Started: time.Now().Add(-span), Span: span, ImageShare: 0.55, Title: "Release checklist", Tag: "release"}
}

func BenchmarkTranscriptsList(b *testing.B) {
	config := b.TempDir()
	corpus, err := sample.Corpus(config, 971, 755e6)
	require.NoError(b, err)
	syscall.Sync() // Writing the corpus back must not be charged to either side.
	var (
		listing []byte
		seen    map[string]testbed.SDKSession
	)
	took := interleave(7,
		func() time.Duration {
			return timed(func() {
				listing, err = offline(b, "transcripts", "ls", config, "--json").Output()
				require.NoError(b, err)
			})
		},
		func() (took time.Duration) {
			seen, took = testbed.SDKSessions(b, config)
			return took
		})

	var sessions []transcripts.Session
	require.NoError(b, json.Unmarshal(listing, &sessions))
	listed := map[string]testbed.SDKSession{}
	for _, session := range sessions {
		listed[session.ID] = testbed.SDKSession{ID: session.ID, Title: session.Title, Tag: session.Tag}
	}
	misnamed := func(names map[string]testbed.SDKSession) figure {
		wrong := figure{unit: "wrong"}
		for _, session := range corpus {
			if names[session.ID] != (testbed.SDKSession{ID: session.ID, Title: session.Title, Tag: session.Tag}) {
				wrong.value++
			}
		}
		return wrong
	}
	require.NoError(b, offline(b, "transcripts", "repair", config).Run())
	repaired, _ := testbed.SDKSessions(b, config)
	report(b,
		row{work: "List 971 sessions, against listSessions", ours: took[0].percentile(50), baseline: took[1].percentile(50), maxRatio: 1.0 / 6},
		row{work: "Sessions' names, listed", ours: misnamed(listed), baseline: misnamed(seen)},
		row{work: "Sessions' names in the SDK, after repair", ours: misnamed(repaired), baseline: misnamed(seen)},
	)
	require.Zero(b, misnamed(listed).value+misnamed(repaired).value)
}

const parseWhole = `const began = performance.now();
const entries = (await Bun.file(process.env.FILE).text()).split("\n").filter(Boolean).map(line => JSON.parse(line));
console.log(performance.now() - began, entries.length);`

func bunParser(b *testing.B, path string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(testbed.JudgesDir(b), "node_modules", ".bin", "bun"), "-e", parseWhole)
	cmd.Dir = b.TempDir()
	cmd.Env, cmd.Stderr = []string{"HOME=" + cmd.Dir, "FILE=" + path, "DO_NOT_TRACK=1"}, os.Stderr
	return cmd
}

// parseUnderBun leaves Bun's start-up out.
func parseUnderBun(b *testing.B, path string) time.Duration {
	output, err := bunParser(b, path).Output()
	require.NoError(b, err)
	elapsed, err := time.ParseDuration(strings.Fields(string(output))[0] + "ms")
	require.NoError(b, err)
	return elapsed
}

func BenchmarkTranscriptsExport(b *testing.B) { benchmarkExport(b, provider.Claude, "Export") }

func BenchmarkTranscriptsExportCodex(b *testing.B) {
	benchmarkExport(b, provider.Codex, "Codex: export")
}

func benchmarkExport(b *testing.B, writer provider.Name, work string) {
	store := func(spec sample.Spec) sample.Stored {
		spec.Provider = writer
		session, err := sample.Store(b.TempDir(), "-workspace", spec)
		require.NoError(b, err)
		return session
	}
	small, large := store(hubSession(1, 28<<20)), store(hubSession(2, 280<<20))
	syscall.Sync()
	run := func(args ...string) func() time.Duration {
		return func() time.Duration { return timed(func() { require.NoError(b, offline(b, args...).Run()) }) }
	}
	took := interleave(11, run("version"), run("transcripts", "export", small.Path), run("transcripts", "export", large.Path),
		func() time.Duration { return parseUnderBun(b, small.Path) })
	lessStartUp := func(t timings) figure { return figure{t.percentile(50).value - took[0].percentile(50).value, "ms"} }
	report(b,
		row{work: work + " 28 MB, against parsing it under Bun", ours: lessStartUp(took[1]), baseline: took[3].percentile(50), maxRatio: 0.5},
		row{work: work + " 280 MB, against 28 MB", ours: lessStartUp(took[2]), baseline: lessStartUp(took[1]), maxRatio: 10},
		row{work: work + " 28 MB, peak resident", ours: exportPeak(b, small), limit: megabytes(48e6)},
		row{work: work + " 280 MB, peak resident", ours: exportPeak(b, large), limit: megabytes(48e6)},
	)
}

// exportPeak reads the process's own high-water mark, since the one that wait reports starts from its parent's.
// It does so when only the last of the output is left to copy, which is more than a pipe holds.
func exportPeak(b *testing.B, session sample.Stored) figure {
	const unread = 256 << 10
	markdown, err := offline(b, "transcripts", "export", session.Path).Output()
	require.NoError(b, err)
	require.True(b, strings.Contains(string(markdown), session.LastAnswer))

	cmd := offline(b, "transcripts", "export", session.Path)
	output, err := cmd.StdoutPipe()
	require.NoError(b, err)
	require.NoError(b, cmd.Start())
	_, err = io.CopyN(io.Discard, output, int64(len(markdown)-unread))
	require.NoError(b, err)
	_, peak, _ := strings.Cut(hubtest.ReadFile(b, fmt.Sprintf("/proc/%d/status", cmd.Process.Pid)), "VmHWM:")
	kibibytes, err := strconv.ParseInt(strings.Fields(peak)[0], 10, 64)
	require.NoError(b, err)
	_, err = io.Copy(io.Discard, output)
	require.NoError(b, err)
	require.NoError(b, cmd.Wait())
	return megabytes(kibibytes << 10)
}
