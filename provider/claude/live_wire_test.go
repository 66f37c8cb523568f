package claude

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/provider"
	"hubkeeper/provider/internal/pipe"
	"hubkeeper/provider/internal/wire"
)

const wireSessionID = "0b6f3c1e-8d53-4a0e-9d55-6f1f4f6a7c10"

func wireStart(t *testing.T, stdout io.Reader, stdin io.Writer) provider.Session {
	t.Helper()
	session, err := Provider{}.Start(t.Context(), provider.Options{SessionID: wireSessionID},
		func(context.Context, provider.Command) (io.ReadWriter, error) { return liveStdio{stdout, stdin}, nil })
	require.NoError(t, err)
	return session
}

// wireReplay returns the events after Ready for the given output, with prompts "p" and "q" sent.
// The bubble fails the test if a goroutine outlives the output.
func wireReplay(t *testing.T, lines ...string) (events []provider.Event) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		stdout, cli := io.Pipe()
		session := wireStart(t, stdout, io.Discard)
		session.Send(provider.Prompt{ID: "p"})
		session.Send(provider.Prompt{ID: "q"})
		go func() {
			_, err := io.WriteString(cli, strings.Join(lines, "\n"))
			cli.CloseWithError(err)
		}()
		assert.Equal(t, provider.Ready{}, <-session.Events())
		for event := range session.Events() {
			events = append(events, event)
		}
		session.Send(provider.Prompt{ID: "p"})
		session.Interrupt()
	})
	return events
}

func wireState(prompt, state string) string {
	return `{"type":"command_lifecycle","command_uuid":"` + prompt + `","state":"` + state + `"}`
}

const wireInit = `{"type":"system","subtype":"init","session_id":"` + wireSessionID + `"}`

func TestLiveNoiseOnStdoutLosesNothingElse(t *testing.T) {
	assert.Equal(t, []provider.Event{provider.Result{PromptIDs: []string{"p"}, Reply: "a\uFFFDb\x00c\uFFFD"}}, wireReplay(t,
		"a banner", "", "\x00\xff", "[1]", "null", `{"type":"result"`, `{"type":7}`, `{"type":"from the future"}`,
		`{"type":"tool_progress","heartbeat":true}`,
		`{"type":"user","message":{"content":"plain"}}`,
		`{"type":"result","result":"`+strings.Repeat("x", pipe.MaxLine)+`"}`,
		`{"result":"a\ud83db\u0000c`+"\xff"+`","user_message_uuids":["p"],"type":"result"}`+"\r",
	))
}

func TestLiveReadsLinesPastItsBuffer(t *testing.T) {
	reply := strings.Repeat("x", 3*(64<<10))
	assert.Equal(t, []provider.Event{provider.Result{Reply: reply}}, wireReplay(t, `{"type":"result","result":"`+reply+`"}`))
}

func TestLiveFollowsOnlyAUUID(t *testing.T) {
	const next = "7a1f0a52-3c0b-4f0e-8a57-0d2f3b1c9e44"
	changed := func(id string) string { return strings.Replace(wireInit, wireSessionID, id, 1) }
	assert.Equal(t, []provider.Event{provider.SessionChanged{ID: next}},
		wireReplay(t, wireInit, changed("../../x"), changed("urn:uuid:"+next), changed(""), changed(next), changed(next)))
}

func TestLiveAbsorbedPromptWaitsForTheResult(t *testing.T) {
	p, q := provider.Consumed{PromptID: "p"}, provider.Consumed{PromptID: "q"}
	turn := []string{wireState("p", "started"), wireInit, wireState("q", "started"), wireState("q", "completed")}
	assert.Equal(t, []provider.Event{p, q, provider.Result{PromptIDs: []string{"p", "q"}, Reply: "both"}},
		wireReplay(t, append(turn, `{"type":"result","result":"both","user_message_uuids":["p"]}`, wireState("p", "completed"))...))
	assert.Equal(t, []provider.Event{p, q, liveUnanswered("p"), liveUnanswered("q")},
		wireReplay(t, append(turn, "an unreadable result", wireState("p", "completed"))...))
}

func TestLiveToolsEndWithTheTurnUnlessASubAgentRunsThem(t *testing.T) {
	assert.Equal(t, []provider.Event{
		provider.Output{},
		provider.ToolStarted{ID: "a", Name: "Bash", Timeout: 5 * time.Second},
		provider.ToolStarted{ID: "b", Name: "Other"},
		provider.Output{},
		provider.ToolStarted{ID: "c", Name: "Bash", Timeout: wire.MaxDuration},
		provider.ToolEnded{ID: "a"}, provider.ToolEnded{ID: "b"}, provider.Result{}, provider.ToolEnded{ID: "c"},
	}, wireReplay(t,
		`{"type":"assistant","message":{"content":[{"type":"tool_use","id":"a","name":"Bash","input":{"timeout":"5000"}},`+
			`{"type":"tool_use","id":"b","name":"Other","input":{"timeout":9}}]}}`,
		`{"type":"assistant","parent_tool_use_id":"b","message":{"content":[{"type":"tool_use","id":"c","name":"Bash","input":{"timeout":1e300}}]}}`,
		`{"type":"result"}`,
		`{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"c"},{"type":"tool_result","tool_use_id":"a"}]}}`,
	))
}

func TestLiveAnswersControlRequestsAndNeverBlocksOnStdin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stdout, cli := io.Pipe()
		received, stdin := io.Pipe()
		session := wireStart(t, stdout, stdin)
		session.Send(provider.Prompt{ID: "p", Text: "hello"})
		session.Interrupt()
		_, err := io.WriteString(cli, `{"type":"control_request","request_id":"R","request":{"subtype":"can_use_tool"}}`+"\n")
		require.NoError(t, err)

		lines := bufio.NewScanner(received)
		for _, want := range []string{`"initialize"`, `"hello"`, `"interrupt"`, `"request_id":"R"`} {
			require.True(t, lines.Scan())
			assert.Contains(t, lines.Text(), want)
		}
		require.NoError(t, cli.Close())
	})
}

func TestLiveStartFailures(t *testing.T) {
	errLaunch := errors.New("no engine")
	launch := func(context.Context, provider.Command) (io.ReadWriter, error) { return nil, errLaunch }
	_, err := Provider{}.Start(t.Context(), provider.Options{}, launch)
	assert.Same(t, errLaunch, err)
	_, err = Provider{}.Start(t.Context(), provider.Options{SessionID: "--help"}, launch)
	assert.ErrorContains(t, err, "not a UUID")
}

func FuzzLiveOutput(f *testing.F) {
	f.Add(wireState("p", "started") + "\n" + wireState("q", "started") + "\n" + `{"type":"result","result":"a","user_message_uuids":["p"]}`)
	f.Add(`{"type":"assistant","message":{"content":[{"type":"tool_use","id":"a","name":"Bash","input":{"command":"ls","timeout":"1e99"}}]}}` + "\n" +
		`{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"a"}]}}` + "\n" + wireState("p", "cancelled"))
	f.Add(`{"type":"system","subtype":"api_retry","retry_delay_ms":-5,"error_status":429}` + "\n" + `{"type":"result","is_error":true,"errors":["a\nb"]}`)
	f.Add(`{"type":"system","subtype":"background_tasks_changed","tasks":[{"description":"a"}]}` + "\n" + `{"type":"control_request","request_id":"r","request":7}`)
	f.Fuzz(func(t *testing.T, output string) {
		for _, event := range wireReplay(t, wireInit, output) {
			switch event := event.(type) {
			case provider.ToolStarted:
				assert.True(t, event.Timeout >= 0 && event.Timeout <= wire.MaxDuration)
				assert.NotContains(t, event.Name+event.Subject, "\n")
			case provider.Retrying:
				assert.True(t, event.Delay >= 0 && event.Failure.Class.Outage())
			case provider.Result:
				assert.True(t, utf8.ValidString(event.Reply))
				assert.True(t, event.Failure == nil || event.Reply == "" && len(event.Failure.Detail) <= wire.MaxDetail)
			}
		}
	})
}
