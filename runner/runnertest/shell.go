package runnertest

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/shim/shellwire"
	"hubkeeper/runner"
)

// shell starts a script beside the job. wait returns once it has ended or been cut off.
func (j *Job) shell(script string, stdin io.Reader) (stream io.Closer, stdout *bufio.Reader, wait func() (shellwire.Exit, error)) {
	opened, err := j.Shell(j.rig.Ctx)
	require.NoError(j.rig.t, err)
	output, sink := io.Pipe()
	j.rig.t.Cleanup(func() { _, _ = opened.Close(), output.Close() })
	var exit shellwire.Exit
	ended := make(chan error, 1)
	go func() {
		var err error
		exit, err = shellwire.New(opened, opened).Attach(shellwire.Start{Argv: []string{"bash", "-c", script}}, stdin, sink, io.Discard, nil)
		ended <- err
		_ = sink.Close()
	}()
	return opened, bufio.NewReader(output), func() (shellwire.Exit, error) {
		err := <-ended
		return exit, err
	}
}

func shellStandsBesideTheCLI(t *testing.T, rig *Rig) {
	const look = `echo $(id -u) $PWD $HOME $(cat conversations/1.md) $(curl -sS "$GATEWAY/hello") $(grep -E 'CapEff|NoNewPrivs' /proc/self/status)`
	rig.Put("archive/1.md", "history\n")
	job := rig.Job(look + `; read`)
	job.Routes.HandleFunc("/hello", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "gateway") })
	seen := job.Start().Line()
	require.Contains(t, seen, "history gateway")

	input := strings.Repeat("é\x00\xff\r\n", 100_000)
	_, stdout, wait := job.shell(look+`; echo apart >&2; cat; exit 9`, strings.NewReader(input))
	output, err := io.ReadAll(stdout)
	require.NoError(t, err)
	first, rest, _ := strings.Cut(string(output), "\n")
	assert.Equal(t, seen, first)
	assert.True(t, rest == input, "the input came back changed")
	exit, err := wait()
	require.NoError(t, err)
	assert.Equal(t, shellwire.Exit{Code: 9}, exit)
}

func closedShellLeavesNoProcess(t *testing.T, rig *Rig) {
	job := rig.Job(`touch held; echo ready; read; flock held echo free`).Start()
	job.Line()
	// Every process of the shell holds the lock, and none reads the input that keeps coming.
	stream, stdout, wait := job.shell(`exec 9<held; flock 9; trap '' HUP TERM; (setsid sleep 600 &); echo locked; sleep 600`,
		strings.NewReader(strings.Repeat("unread", 1<<20)))
	line, err := stdout.ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, "locked\n", line)
	require.NoError(t, stream.Close())
	_, err = wait()
	require.ErrorIs(t, err, shellwire.ErrCut)
	job.Say("")
	assert.Equal(t, "free\n", job.Output())
}

func shellEndsWithItsRun(t *testing.T, rig *Rig) {
	job := rig.Job(`echo ready; read`).Start()
	job.Line()
	_, stdout, wait := job.shell(`echo open; sleep 600`, strings.NewReader(""))
	_, err := stdout.ReadString('\n')
	require.NoError(t, err)
	job.Say("")
	job.Output()
	exit, err := wait()
	assert.True(t, err != nil || exit.Code != 0, "the shell must not seem to have succeeded")
	require.NoError(t, rig.Runner.Remove(rig.Ctx, job.Spec.RunID))
	assert.Equal(t, runner.Dead, rig.Runner.State(rig.Ctx, job.Spec.RunID))
}
