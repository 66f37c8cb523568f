package e2e

import (
	"bufio"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/term"

	"hubkeeper/internal/api"
	"hubkeeper/internal/client"
	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/store"
	"hubkeeper/internal/tail"
)

func TestShellSeesWhatTheAgentSees(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, obey(nil), "HUBKEEPER_READ_TOKEN=only-to-look", "HUBKEEPER_MAX_CONTAINERS=1")
	const look = `echo $(id -un) $PWD $HOME $ANTHROPIC_API_KEY $(cat /tmp/note)`
	seen := h.Reply("ops", "run echo kept >/tmp/note; "+look)

	t.Run("without a terminal", func(t *testing.T) {
		assert.Equal(t, hubtest.Output{Stdout: seen + "\npiped", Stderr: "it's $text\n", Status: 3},
			h.Run("piped", "shell", "ops", "--", "sh", "-c", look+`; cat; echo "$0" >&2; exit 3`, "it's $text"))
		missing := h.Run("", "shell", "ops", "--", "no-such-program")
		assert.Equal(t, 127, missing.Status)
		assert.Contains(t, missing.Stderr, `cannot run "no-such-program"`)
		assert.Regexp(t, `lever.*shell`, h.OK("events"))
	})

	t.Run("on a terminal", func(t *testing.T) {
		keys, tty, err := pty.Open()
		require.NoError(t, err)
		defer keys.Close()
		defer tty.Close()
		require.NoError(t, pty.Setsize(tty, &pty.Winsize{Rows: 30, Cols: 100}))
		before, err := term.GetState(int(tty.Fd()))
		require.NoError(t, err)
		command := h.Command(t.Context(), "shell", "ops")
		command.Stdin, command.Stdout, command.Stderr = tty, tty, tty
		command.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
		require.NoError(t, command.Start())
		var screen tail.Buffer
		go func() { _, _ = bufio.NewReader(keys).WriteTo(&screen) }()
		typeUntil := func(typed, shown string) {
			_, err := keys.WriteString(typed)
			require.NoError(t, err)
			hubtest.Eventually(t, "the terminal to show "+shown, func() bool { return strings.Contains(screen.String(), shown) })
		}
		typeUntil("", "agent@hubkeeper:/workspace$")
		typeUntil("sh -c 'while stty size; do sleep 0.1; done'\r", "30 100")
		require.NoError(t, pty.Setsize(tty, &pty.Winsize{Rows: 40, Cols: 120}))
		typeUntil("", "40 120")
		typeUntil("\x03", "^C")
		typeUntil("echo status=$?; exit 5\r", "status=130")
		assert.EqualError(t, command.Wait(), "exit status 5")
		after, err := term.GetState(int(tty.Fd()))
		require.NoError(t, err)
		assert.Equal(t, before, after)
	})

	t.Run("it wakes a sleeper, in another's slot, and the agent carries on there", func(t *testing.T) {
		h.Reply("other", "hello")
		h.OK("shell", "ops", "--", "sh", "-c", "echo from the shell >/tmp/note")
		assert.Equal(t, store.Idle, h.Show("ops").State)
		assert.Equal(t, "from the shell", h.Reply("ops", "run cat /tmp/note"))
		assert.Equal(t, 1, h.Show("ops").Session.Generation)
	})

	t.Run("refusals", func(t *testing.T) {
		assert.Contains(t, h.Run("", "shell", "nobody").Stderr, `no conversation is named "nobody"`)
		reader := client.At(h.Env["HUBKEEPER_LISTEN"], "only-to-look")
		defer reader.Close()
		_, err := reader.Shell(t.Context(), "ops")
		assert.Equal(t, &client.Refusal{Status: http.StatusForbidden, Text: "this token is read-only"}, err)

		h.OK("drain")
		assert.Contains(t, h.Run("", "shell", "other").Stderr, "this host is draining")
	})
}

func TestOpenShellOutlastsTheIdleCeilingButNotAStop(t *testing.T) {
	t.Parallel()
	h := eitherCLI.start(t, obey(nil))
	h.Reply("ops", "hello")
	h.OK("stop", "ops")
	h.Apply("agents:\n  brief:\n    idle_ceiling: 1s\n")
	_, err := h.API.Assign(t.Context(), "ops", "brief")
	require.NoError(t, err)

	assert.Equal(t, "awake\n", h.OK("shell", "ops", "--", "sh", "-c", "sleep 2; echo awake"))
	h.Until("ops", func(c api.Conversation) bool { return c.State == store.Asleep })

	var stderr strings.Builder
	command := h.Command(t.Context(), "shell", "ops", "--", "sh", "-c", "echo open; sleep 600")
	command.Stderr = &stderr
	stdout, err := command.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	_, err = bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)
	h.OK("stop", "ops")
	assert.EqualError(t, command.Wait(), "exit status 1")
	assert.Contains(t, stderr.String(), "the shell was cut off")
}
