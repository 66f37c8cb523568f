// Package runnertest holds the contract that every runner passes, and the rig on which it runs.
package runnertest

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"hubkeeper/internal/agentfs"
	"hubkeeper/internal/shim"
	"hubkeeper/internal/testbed"
	"hubkeeper/runner"
)

// patience only ends a test that would otherwise hang.
const patience = 2 * time.Minute

// Site is what a runner is opened on.
type Site struct {
	Installation, HostID  string
	DataDir, RunDir, Shim string
}

// Open makes the runner under test.
type Open func(Site) (runner.Runner, error)

// Rig is one installation on one host, with a conversation's folders.
type Rig struct {
	Site
	Runner runner.Runner
	// Ctx ends if the test hangs.
	Ctx context.Context

	t    testing.TB
	open Open
}

// NewRig opens a runner on a site of its own, after any changes. Whatever the test leaves running is removed.
func NewRig(t testing.TB, open Open, changes ...func(*Site)) *Rig {
	t.Helper()
	site := Site{Installation: rand.Text(), HostID: "host-a", DataDir: testbed.Dir(t), RunDir: t.TempDir(), Shim: testbed.Binary(t)}
	data, err := agentfs.Open(site.DataDir)
	require.NoError(t, err)
	defer data.Close()
	for _, folder := range []string{"workspace", "home", "archive"} {
		require.NoError(t, data.MakeDir(folder))
	}
	return (&Rig{Site: site, t: t, open: open}).Sibling(changes...)
}

// Sibling opens another runner on the same site, after any changes.
func (r *Rig) Sibling(changes ...func(*Site)) *Rig {
	r.t.Helper()
	sibling := *r
	for _, change := range changes {
		change(&sibling.Site)
	}
	var err error
	sibling.Runner, err = r.open(sibling.Site)
	require.NoError(r.t, err)
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	sibling.Ctx = ctx
	r.t.Cleanup(func() {
		cancel()
		require.NoError(r.t, sibling.Runner.Close())
	})
	return &sibling
}

// List returns the runner's runs.
func (r *Rig) List() []string {
	r.t.Helper()
	ids, err := r.Runner.List(r.Ctx)
	require.NoError(r.t, err)
	return ids
}

// Job is a bash script as a run, with a gateway that serves its lease.
type Job struct {
	runner.Run
	Spec    runner.Spec
	Lease   *shim.Lease
	Routes  *http.ServeMux
	Gateway *http.Server

	rig    *Rig
	stdout *bufio.Reader
	stderr syncBuffer
	// unserved is closed when the runner has closed the gateway's listener.
	unserved chan struct{}
}

// Job prepares a run, with a lease that outlasts the test.
func (r *Rig) Job(script string) *Job {
	job := &Job{rig: r, Lease: shim.NewLease(), Routes: http.NewServeMux(), unserved: make(chan struct{})}
	job.Lease.Extend(time.Now().Add(time.Hour))
	job.Routes.HandleFunc(shim.LeasePath, func(w http.ResponseWriter, request *http.Request) { job.Lease.ServeHTTP(w, request) })
	job.Gateway = &http.Server{Handler: job.Routes}
	job.Spec = runner.Spec{
		RunID: rand.Text(), Conversation: "ops", Image: testbed.Image(r.t),
		Argv:      []string{"bash", "-c", script},
		Env:       []string{"GATEWAY=" + runner.GatewayURL},
		Workspace: runner.Mount{Source: "workspace", Target: "/workspace"},
		Home:      runner.Mount{Source: "home", Target: "/home/agent"},
		Mounts:    []runner.Mount{{Source: "archive", Target: "/workspace/conversations", ReadOnly: true}},
		Stderr:    &job.stderr,
		Gateway: func(listener net.Listener) {
			go func() {
				defer close(job.unserved)
				_ = job.Gateway.Serve(listener) // It ends only in an error.
			}()
		},
	}
	r.t.Cleanup(func() { _ = job.Gateway.Close() })
	return job
}

// Start starts the job, which must succeed.
func (j *Job) Start() *Job {
	t := j.rig.t
	t.Helper()
	require.NoError(t, j.TryStart(j.rig.Ctx))
	return j
}

// TryStart starts the job.
func (j *Job) TryStart(ctx context.Context) error {
	run, err := j.rig.Runner.Start(ctx, j.Spec)
	if err != nil {
		return err
	}
	j.Run, j.stdout = run, bufio.NewReader(run)
	unhang := context.AfterFunc(j.rig.Ctx, func() { _ = run.Close() })
	j.rig.t.Cleanup(func() {
		unhang()
		require.NoError(j.rig.t, j.rig.Runner.Remove(context.WithoutCancel(j.rig.Ctx), j.Spec.RunID))
		require.NoError(j.rig.t, run.Close())
	})
	return nil
}

// Line returns the next line of stdout.
func (j *Job) Line() string {
	j.rig.t.Helper()
	line, err := j.stdout.ReadString('\n')
	require.NoError(j.rig.t, err, "stderr: %s", j.Stderr())
	return strings.TrimSuffix(line, "\n")
}

// Say writes a line to stdin.
func (j *Job) Say(line string) {
	j.rig.t.Helper()
	_, err := io.WriteString(j, line+"\n")
	require.NoError(j.rig.t, err)
}

// Finish returns the rest of stdout, and how the run ended.
func (j *Job) Finish() (string, runner.Exit) {
	j.rig.t.Helper()
	rest, err := io.ReadAll(j.stdout)
	require.NoError(j.rig.t, err)
	exit, err := j.Wait(j.rig.Ctx)
	require.NoError(j.rig.t, err)
	return string(rest), exit
}

// Output returns the rest of stdout from a run that must succeed.
func (j *Job) Output() string {
	j.rig.t.Helper()
	output, exit := j.Finish()
	require.Equal(j.rig.t, runner.Exit{Reason: runner.Exited}, exit, "stdout: %s\nstderr: %s", output, j.Stderr())
	return output
}

// Stderr returns what the run has written there so far.
func (j *Job) Stderr() string { return j.stderr.String() }

// Path returns a path in the data directory.
func (r *Rig) Path(name string) string { return filepath.Join(r.DataDir, name) }

// Put writes a file in the data directory that anyone can read.
func (r *Rig) Put(name, content string) {
	r.t.Helper()
	require.NoError(r.t, os.WriteFile(r.Path(name), []byte(content), 0o644))
}

// RequireCause fails unless err is a one-line *runner.Error with that cause, whose text holds says.
func RequireCause(t testing.TB, err error, cause runner.Cause, says string) {
	t.Helper()
	var explained *runner.Error
	require.ErrorAs(t, err, &explained)
	require.Equal(t, cause, explained.Cause, err)
	require.Contains(t, err.Error(), says)
	require.NotContains(t, err.Error(), "\n")
}

type syncBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
