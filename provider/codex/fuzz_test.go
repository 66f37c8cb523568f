package codex

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/provider"
)

func FuzzRollout(f *testing.F) {
	meta := metaLine(threadA, "")
	f.Add(meta + turnLines("go") + eventLine("thread_rolled_back", `,"num_turns":1`) + wrapped("compacted", `"message":"so far"`))
	f.Add(meta + startLine + promptLine("p", "go") + answerLine(partialPhase, "well") + eventLine("turn_aborted", ""))
	f.Add(meta + callLine("c", "update_plan", `{"plan":[{"step":"a","status":"completed"}]}`) + outputLine("c", `"Exit code: 1"`))
	f.Add(meta + customLine("c", "apply_patch", "*** Add File: a\n") + customLine("d", scriptTool, `tools.update_plan({plan:[{step:"a",status:"pending"}]})`))
	f.Add(meta + itemLine("CommandExecution", `,"command":["sh","-c","ls"],"parsed_cmd":[{"type":"read","path":"a"}]`) +
		itemLine("FileChange", `,"changes":{"a":{}}`) + itemLine("McpToolCall", `,"server":"s","tool":"t","arguments":{"url":"u"}`))
	f.Add(metaLine(threadB, `,"history_base":{"thread_id":"`+threadA+`","end_byte_offset":9}`) + modelLine("user", "unknown", "a hand-off"))
	f.Add(`{"id":"` + threadA + `","timestamp":"` + noon + `","thread_name":"Tides"}` + "\n" + `{"type":"message","role":"user","content":[{"text":"\ud83d"}]}`)
	f.Fuzz(func(t *testing.T, file string) {
		rollout := rolloutOf(file)
		told, _ := retell(t, rollout)
		for _, entry := range told {
			require.True(t, utf8.ValidString(entry), "%q", entry)
		}
		ending, err := rollout.Ending("p")
		require.NoError(t, err)
		require.True(t, ending.Progress == provider.Finished || ending.Reply == "")
		_, err = rollout.Started()
		require.NoError(t, err)
		if _, err := (Provider{}).Identify(rollout, rollout.Size()); err == nil {
			require.True(t, Provider{}.Recognises(rollout, rollout.Size()))
		}
		name, _, err := nameIn(rollout, rollout.Size(), threadA)
		require.NoError(t, err)
		require.True(t, utf8.ValidString(name) && len(name) <= nameLimit)
	})
}

// The bubble fails the test if the session blocks, or if a goroutine outlives the output.
func FuzzLiveOutput(f *testing.F) {
	notice := func(method, members string) string {
		return fmt.Sprintf(`{"method":%q,"params":{"threadId":%q,"turnId":"u1",%s}}`+"\n", method, liveWireThread, members)
	}
	const command = `"item":{"type":"commandExecution","id":"c","processId":"1","command":"ls"}`
	completed := notice("turn/completed", `"turn":{"id":"u1","status":"completed"}`)
	f.Add(notice("item/started", command) + completed + notice("item/completed", command))
	f.Add(notice("item/completed", `"item":{"type":"agentMessage","phase":"partial_answer","text":"a"}`) + completed + completed)
	f.Add(notice("error", `"willRetry":true,"error":{"message":"Reconnecting","codexErrorInfo":{"x":{"httpStatusCode":503}}}`))
	f.Add(notice("item/started", `"item":{"type":"sleep","id":"s","durationMs":1e300}`) + notice("turn/started", `"turn":{"id":"u2"}`))
	f.Add(`{"id":3,"error":{"message":"no"}}` + "\n" + `{"id":4,"result":{}}` + "\n" + `{"id":"x","method":"item/tool/call","params":{"tool":"refuse"}}`)
	f.Fuzz(func(t *testing.T, output string) {
		synctest.Test(t, func(t *testing.T) {
			w := newLiveWire(t, liveToolbox{})
			steer := w.steer("go left")
			w.expect("turn/steer")
			go func() {
				_, err := io.Copy(w.output, strings.NewReader(output))
				w.output.CloseWithError(err)
			}()
			var settled []string
			for event := range w.Events() {
				if result, ok := event.(provider.Result); ok {
					settled = append(settled, result.PromptIDs...)
					assert.True(t, utf8.ValidString(result.Reply))
				}
			}
			assert.Contains(t, [][]string{nil, {w.opener}, {w.opener, steer}}, settled, "each prompt is settled once, and in order")
		})
	})
}
