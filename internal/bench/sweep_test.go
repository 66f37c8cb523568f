package bench

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"hubkeeper/internal/api"
	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/sample"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/store"
	"hubkeeper/internal/testbed"
	"hubkeeper/internal/testdb"
	"hubkeeper/provider"
)

// The sweep counts processor time, which other load disturbs less than it does the clock. PostgreSQL's and the CLIs' is left out.

const usualBytes = 3 << 20

// sweepSeed is new in each run, so that nothing can be tuned to it.
var sweepSeed = rand.Uint64()

var shapes = []string{"text", "images", "tiny", "huge"}

// servedShapes shares the shapes out for the part that needs a hub, which takes ten seconds for each.
var servedShapes = map[provider.Name][]string{provider.Claude: {"text", "huge"}, provider.Codex: {"images", "tiny"}}

func shapedSession(b *testing.B, writer provider.Name, shape string, bytes int) (home string, _ sample.Stored) {
	spec := hubSession(sweepSeed, int64(bytes))
	spec.Provider, spec.ImageShare = writer, 0
	switch shape {
	case "text":
		spec.ProseBytes = 4 << 10
	case "images":
		spec.ImageShare = 0.9
	case "tiny":
		spec.ProseBytes = 1
	case "huge":
		spec.ProseBytes = bytes
		if writer == provider.Codex {
			spec.ProseBytes /= 3 // It stores each answer three times.
		}
	}
	home = b.TempDir()
	session, err := sample.Store(home, "-workspace", spec)
	require.NoError(b, err)
	return home, session
}

// usage is what a piece of work took: the time of all our processes, and the peak of the largest.
type usage struct {
	cpu  time.Duration
	peak int64
}

// highWater is 0 for a process that has ended.
func highWater(pid int) (bytes int64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, _ = fmt.Sscan(rest, &bytes)
	return bytes << 10
}

// usageOf samples the command's peak, since the one that wait reports starts from its parent's.
func usageOf(b *testing.B, cmd *exec.Cmd) (used usage) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	require.NoError(b, cmd.Start())
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case <-time.After(5 * time.Millisecond):
			used.peak = max(used.peak, highWater(cmd.Process.Pid))
		case err := <-ended:
			require.NoError(b, err, "%s: %s", cmd.Args, &stderr)
			used.cpu = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
			return used
		}
	}
}

// metered is a serving hub.
type metered struct {
	*hubtest.Hub
	b   *testing.B
	pid int
}

func spawnMetered(b *testing.B, script scripted.Script, writer provider.Name) metered {
	hub := hubtest.New(b, script, "HUBKEEPER_PROVIDER="+string(writer))
	return metered{hub, b, hub.Spawn().Pid}
}

func (m metered) cpu() time.Duration {
	var spent unix.Timespec
	require.NoError(m.b, unix.ClockGettime(int32(^m.pid<<3|2), &spent)) // The id that clock_getcpuclockid gives.
	return time.Duration(spent.Nano())
}

// during is the supervisor's usage.
func (m metered) during(work func()) usage {
	const resetPeak = "5"
	require.NoError(m.b, os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", m.pid), []byte(resetPeak), 0))
	before := m.cpu()
	work()
	return usage{m.cpu() - before, highWater(m.pid)}
}

func (m metered) command(args ...string) usage {
	var own usage
	cmd := m.Command(m.b.Context(), args...)
	cmd.Stdout = io.Discard
	served := m.during(func() { own = usageOf(m.b, cmd) })
	return usage{own.cpu + served.cpu, max(own.peak, served.peak)}
}

func (m metered) page(path string) usage {
	visitor := consoleVisitor(m.b, m.Hub)
	return m.during(func() { visit(m.b, visitor, m.Hub, path) })
}

// backUpAndRestore restores into an installation of its own.
func (m metered) backUpAndRestore() (backup, restore usage) {
	file := filepath.Join(m.b.TempDir(), "hub.tar.zst")
	backup = m.command("backup", file)
	return backup, usageOf(m.b, hubtest.New(m.b, scripted.Echo, hubtest.EmptyDatabase(m.b)).Command(m.b.Context(), "restore", file))
}

// sweep collects each feature's usage, on each input, at the usual size and at ten times that.
type sweep struct {
	features []string
	results  map[string][]scaled
}

type scaled struct {
	input        string
	usual, large usage
}

type noteUsage func(feature string, used usage)

func (s *sweep) run(b *testing.B, input string, work func(b *testing.B, scale int, note noteUsage)) {
	b.Run(input, func(b *testing.B) {
		b.ReportMetric(0, "ns/op")
		usual := map[string]usage{}
		work(b, 1, func(feature string, used usage) { usual[feature] = used })
		work(b, 10, func(feature string, used usage) {
			if s.results[feature] == nil {
				s.features = append(s.features, feature)
			}
			s.results[feature] = append(s.results[feature], scaled{input, usual[feature], used})
			if testing.Verbose() {
				b.Logf("%-20s %10s %10s %9s %9s", feature, millis(usual[feature].cpu), millis(used.cpu), megabytes(usual[feature].peak), megabytes(used.peak))
			}
		})
	})
}

// rows give each feature's costliest input, and the highest peak of all.
func (s *sweep) rows() (rows []row) {
	var highest row
	for _, feature := range s.features {
		var costliest scaled
		for _, result := range s.results[feature] {
			if result.large.cpu >= costliest.large.cpu {
				costliest = result
			}
			if peak := megabytes(result.large.peak); peak.value > highest.ours.value {
				highest = row{work: fmt.Sprintf("10x, top peak: %s, %s", feature, result.input), ours: peak, baseline: megabytes(result.usual.peak), maxRatio: 10}
			}
		}
		rows = append(rows, row{
			work: fmt.Sprintf("10x, CPU: %s, %s", feature, costliest.input),
			ours: millis(costliest.large.cpu), baseline: millis(costliest.usual.cpu), maxRatio: 10,
		})
	}
	return append(rows, highest)
}

func BenchmarkSweep(b *testing.B) {
	b.Log("seed", sweepSeed)
	s := sweep{results: map[string][]scaled{}}
	for _, writer := range []provider.Name{provider.Claude, provider.Codex} {
		for _, shape := range shapes {
			s.run(b, fmt.Sprint(writer, "-", shape), func(b *testing.B, scale int, note noteUsage) {
				home, session := shapedSession(b, writer, shape, scale*usualBytes)
				note("transcripts ls", usageOf(b, offline(b, "transcripts", "ls", home)))
				note("transcripts export", usageOf(b, offline(b, "transcripts", "export", session.Path)))
				if slices.Contains(servedShapes[writer], shape) {
					sweepSession(b, writer, session, note)
				}
			})
		}
		s.run(b, string(writer), func(b *testing.B, scale int, note noteUsage) { sweepMessages(b, writer, scale*80_000, note) })
	}
	// The index sees entries, whichever provider wrote them. It is the slowest by far, so it gets a tenth of the size.
	for _, shape := range []string{"text", "tiny", "huge"} {
		s.run(b, "3MB-"+shape, func(b *testing.B, scale int, note noteUsage) {
			sweepIndexing(b, shape, scale*usualBytes/10, note)
		})
	}
	s.run(b, "workspace", sweepWorkspace)
	report(b, s.rows()...)
}

// sweepSession follows one session through its life.
func sweepSession(b *testing.B, writer provider.Name, session sample.Stored, note noteUsage) {
	hub := spawnMetered(b, scripted.Echo, writer)
	// Indexing has rows of its own, and must not be charged to these.
	testdb.Exec(b, hub.Env["DATABASE_URL"], `ALTER TABLE search_generations ALTER retry_at SET DEFAULT now() + interval '1 day'`)
	note("import", hub.command("import", "ops", session.Path))
	note("rotate, compress", hub.during(func() {
		hub.OK("rotate", "ops")
		hub.Until("ops", func(c api.Conversation) bool { return len(c.Archives) > 0 && c.Archives[0].StoredBytes > 0 })
	}))
	note("archive cat", hub.command("archive", "cat", "ops", "1"))
	note("archive verify", hub.command("archive", "verify"))
	note("archive page", hub.page("/console/c/ops/archives/1"))
	note("export", hub.command("export", "ops", filepath.Join(b.TempDir(), "ops")))
	backup, restore := hub.backUpAndRestore()
	note("backup", backup)
	note("restore", restore)
	note("archive restore", hub.command("archive", "restore", "ops", "1"))
	note("fork", hub.command("fork", "ops", "copy"))
}

// sweepIndexing leaves the work to the loop, as searching for its end would interrupt it.
func sweepIndexing(b *testing.B, shape string, bytes int, note noteUsage) {
	_, session := shapedSession(b, provider.Claude, shape, bytes)
	hub := spawnMetered(b, scripted.Echo, provider.Claude)
	database := testdb.Open(b, hub.Env["DATABASE_URL"])
	hub.OK("import", "ops", session.Path)
	note("search indexing", hub.during(func() {
		testdb.Exec(b, hub.Env["DATABASE_URL"], `UPDATE search_generations SET changed_at = now() - interval '1 hour'`)
		hubtest.Eventually(b, "the index", func() bool {
			behind, err := database.GenerationsBehind(b.Context(), store.SearchScope{}, 0, 1)
			require.NoError(b, err)
			return len(behind) == 0
		})
	}))
	require.Contains(b, hub.OK("search", "checklist"), "ops")
}

func sweepMessages(b *testing.B, writer provider.Name, bytes int, note noteUsage) {
	text := strings.Repeat("Is it <b>ready</b>?\n", bytes/20) + "Well?"
	hub := spawnMetered(b, func(context.Context, *scripted.Request) scripted.Reply { return scripted.Say(text) }, writer)
	note("message and reply", hub.during(func() { require.Len(b, hub.Reply("ops", text), len(text)) }))
	note("conversation page", hub.page("/console/c/ops"))
	note("whole message page", hub.page("/console/c/ops?whole&cursor=2"))
}

// sweepWorkspace has one large file of random bytes, and many small ones.
func sweepWorkspace(b *testing.B, scale int, note noteUsage) {
	workspace, noise := testbed.Dir(b), make([]byte, scale*5<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // It cannot fail.
	require.NoError(b, os.WriteFile(filepath.Join(workspace, "large"), noise, 0o600))
	for i := range scale * 200 {
		require.NoError(b, os.WriteFile(filepath.Join(workspace, fmt.Sprint(i)), noise[i<<10:][:1<<10], 0o600))
	}
	_, session := shapedSession(b, provider.Claude, "tiny", 1)
	hub := spawnMetered(b, scripted.Echo, provider.Claude)
	note("import files", hub.command("import", "ops", session.Path, "--workspace", workspace))
	backup, restore := hub.backUpAndRestore()
	note("back up files", backup)
	note("restore files", restore)
}

// BenchmarkExportShapes takes the least of a few runs, and leaves start-up out on both sides.
func BenchmarkExportShapes(b *testing.B) {
	var rows []row
	for _, writer := range []provider.Name{provider.Claude, provider.Codex} {
		for _, shape := range []string{"text", "tiny", "huge"} {
			_, session := shapedSession(b, writer, shape, 10*usualBytes)
			run := func(args ...string) func() time.Duration {
				return func() time.Duration { return usageOf(b, offline(b, args...)).cpu }
			}
			took := interleave(3, run("version"), run("transcripts", "export", session.Path),
				func() time.Duration { return usageOf(b, bunParser(b, os.DevNull)).cpu },
				func() time.Duration { return usageOf(b, bunParser(b, session.Path)).cpu })
			rows = append(rows, row{
				work: fmt.Sprintf("Export 30 MB, CPU against Bun: %s-%s", writer, shape),
				ours: millis(slices.Min(took[1]) - slices.Min(took[0])), baseline: millis(slices.Min(took[3]) - slices.Min(took[2])), maxRatio: 0.5,
			})
		}
	}
	report(b, rows...)
}
