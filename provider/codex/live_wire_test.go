package codex

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/agentfs"
	"hubkeeper/provider"
	"hubkeeper/provider/internal/pipe"
)

const liveWireThread = "01900000-0000-7000-8000-000000000001"

// liveWire plays the CLI, for the orders of events that the real one cannot be made to produce.
type liveWire struct {
	*liveRun
	asked  *rpcClient
	output *io.PipeWriter
	opener string
}

// newLiveWire returns a session in the turn "u1".
func newLiveWire(t *testing.T, tools provider.Toolbox) *liveWire {
	files, err := agentfs.Open(t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { _ = files.Close() })
	stdin, input := io.Pipe()
	stdout, output := io.Pipe()
	w := &liveWire{asked: &rpcClient{output: pipe.NewReader(stdin)}, output: output}
	w.liveRun = liveStart(t, provider.Options{SessionID: liveWireThread, HomeFiles: files, Tools: tools},
		func(context.Context, provider.Command) (io.ReadWriter, error) { return liveStdio{stdout, input}, nil },
		func() { _, _ = stdin.Close(), output.Close() })
	w.say(`{"id":%s,"result":{"thread":{"id":%q}}}`, w.expect("thread/resume").ID, liveWireThread)
	w.opener = w.send("open")
	w.expect("turn/start")
	w.notify("turn/started", `"turn":{"id":"u1"}`)
	w.consume(w.opener)
	liveAwait[provider.Consumed](w.liveRun)
	return w
}

// expect reads up to a request, or with no method a response.
func (w *liveWire) expect(method string) rpcMessage {
	for {
		message, err := w.asked.read()
		require.NoError(w.t, err)
		if message.Method == method {
			return message
		}
	}
}

func (w *liveWire) say(format string, args ...any) {
	_, err := fmt.Fprintf(w.output, format+"\n", args...)
	require.NoError(w.t, err)
}

func (w *liveWire) notify(method, members string) {
	w.say(`{"method":%q,"params":{"threadId":%q,%s}}`, method, liveWireThread, members)
}

func (w *liveWire) consume(promptID string) {
	w.notify("item/completed", `"item":{"type":"userMessage","clientId":"`+promptID+`"}`)
}

func (w *liveWire) answer(text string) {
	w.notify("item/completed", `"item":{"type":"agentMessage","phase":"final_answer","text":"`+text+`"}`)
}

func (w *liveWire) complete(turnID, status string) {
	w.notify("turn/completed", `"turn":{"id":"`+turnID+`","status":"`+status+`"}`)
}

func (w *liveWire) result() provider.Result { return liveAwait[provider.Result](w.liveRun) }

func TestWireInterruptDropsASteerThatIsNotConsumed(t *testing.T) {
	for _, response := range []string{`"result":{}`, `"error":{"message":"no active turn to steer"}`} {
		for _, respondsFirst := range []bool{true, false} {
			w := newLiveWire(t, nil)
			steer := w.steer("go left")
			request := w.expect("turn/steer")
			w.Interrupt()
			w.expect("turn/interrupt")
			if respondsFirst {
				w.say(`{"id":%s,%s}`, request.ID, response)
			}
			w.complete("u1", "interrupted")
			w.say(`{"id":%s,%s}`, request.ID, response)
			assert.ElementsMatch(t, []provider.Result{
				{PromptIDs: []string{w.opener}, Failure: liveInterrupted()}, {PromptIDs: []string{steer}, Failure: liveInterrupted()},
			}, []provider.Result{w.result(), w.result()})
		}
	}
}

func TestWireSteerThatClosesATurnIsStillAnswered(t *testing.T) {
	w := newLiveWire(t, nil)
	steer := w.steer("go left")
	w.say(`{"id":%s,"result":{}}`, w.expect("turn/steer").ID)
	w.answer("opened")
	w.consume(steer)
	w.complete("u1", "completed")
	assert.JSONEq(t, `{"threadId":"`+liveWireThread+`","input":[]}`, string(w.expect("turn/start").Params))
	w.notify("turn/started", `"turn":{"id":"u2"}`)
	w.answer("went left")
	w.complete("u2", "completed")
	assert.Equal(t, provider.Result{PromptIDs: []string{w.opener, steer}, Reply: "opened\n\nwent left"}, w.result())
}

func TestWireJoinsPartialAnswersButNotRemarks(t *testing.T) {
	for phases, want := range map[string]string{
		"partial_answer":                                        "0",
		"partial_answer commentary":                             "0\n\n1", // A turn's last words count, whatever their phase.
		"partial_answer commentary final_answer":                "0\n\n2",
		"commentary partial_answer partial_answer final_answer": "1\n\n2\n\n3",
	} {
		w := newLiveWire(t, nil)
		rollout, last := metaLine(threadA, "")+startLine+promptLine("p", "go"), ""
		for i, phase := range strings.Fields(phases) {
			last = strconv.Itoa(i)
			w.notify("item/completed", `"item":{"type":"agentMessage","phase":"`+phase+`","text":"`+last+`"}`)
			rollout += answerLine(phase, last)
		}
		w.complete("u1", "completed")
		assert.Equal(t, want, w.result().Reply, phases)
		ending, err := rolloutOf(rollout, doneLine(last)).Ending("p")
		require.NoError(t, err)
		assert.Equal(t, provider.Ending{Progress: provider.Finished, Reply: want}, ending, phases)
	}
}

func TestWirePassesOverWhatItCannotUse(t *testing.T) {
	w := newLiveWire(t, nil)
	w.answer("kept")
	w.answer(strings.Repeat("x", pipe.MaxLine))
	for _, line := range []string{"", "not JSON", "[]", `{"id":999,"result":{}}`, `{"method":"item/completed","params":7}`,
		`{"method":"turn/completed","params":{"threadId":"another","turn":{"id":"u1","status":"failed"}}}`} {
		w.say("%s", line)
	}
	w.say(`{"id":0,"method":"item/tool/requestUserInput","params":{}}`)
	assert.True(t, w.expect("").Error.says("unattended"))
	w.complete("u1", "completed")
	assert.Equal(t, provider.Result{PromptIDs: []string{w.opener}, Reply: "kept"}, w.result())
}

func TestWireRunsToolCallsSideBySide(t *testing.T) {
	w := newLiveWire(t, liveToolbox{make(chan string)})
	for id := range 2 {
		w.say(`{"id":%d,"method":"item/tool/call","params":{"tool":"meet","arguments":{}}}`, id)
	}
	assert.Contains(t, string(w.expect("").Result)+string(w.expect("").Result), "met {}")
}
