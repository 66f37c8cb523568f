package codex

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"hubkeeper/provider"
	"hubkeeper/provider/internal/jsonl"
)

const (
	threadA = "01a2e105-0000-7000-8000-00000000000a"
	threadB = "01a2e105-0000-7000-8000-00000000000b"
	threadC = "01a2e105-0000-7000-8000-00000000000c"
	noon    = "2027-01-02T12:00:00.000Z"
)

func jsonText(text string) string {
	encoded, _ := json.Marshal(text, jsonl.Lenient)
	return string(encoded)
}

func wrapped(kind, members string) string {
	return `{"timestamp":"` + noon + `","type":"` + kind + `","payload":{` + members + "}}\n"
}

func metaLine(id, more string) string {
	return wrapped("session_meta", `"id":"`+id+`","timestamp":"`+noon+`"`+more)
}

func eventLine(kind, more string) string { return wrapped("event_msg", `"type":"`+kind+`"`+more) }

func itemLine(kind, more string) string {
	return eventLine("item_completed", `,"item":{"type":"`+kind+`"`+more+`}`)
}

func promptLine(id, text string) string {
	return itemLine("UserMessage", `,"client_id":"`+id+`","content":[{"type":"text","text":`+jsonText(text)+`}]`)
}

func answerLine(phase, text string) string {
	return itemLine("AgentMessage", `,"phase":"`+phase+`","content":[{"type":"Text","text":`+jsonText(text)+`}]`)
}

func modelLine(role, source, text string) string {
	if source != "" {
		source = `,"internal_chat_message_metadata_passthrough":{"content_item_kinds":["` + source + `"]}`
	}
	return wrapped("response_item", `"type":"message","role":"`+role+`","content":[{"type":"input_text","text":`+jsonText(text)+`}]`+source)
}

func callLine(id, name, arguments string) string {
	return wrapped("response_item", `"type":"function_call","call_id":"`+id+`","name":"`+name+`","arguments":`+jsonText(arguments))
}

func customLine(id, name, input string) string {
	return wrapped("response_item", `"type":"custom_tool_call","call_id":"`+id+`","name":"`+name+`","input":`+jsonText(input))
}

func outputLine(id, output string) string {
	return wrapped("response_item", `"type":"function_call_output","call_id":"`+id+`","output":`+output)
}

var startLine = eventLine("task_started", "")

func doneLine(reply string) string {
	return eventLine("task_complete", `,"last_agent_message":`+jsonText(reply))
}

func turnLines(text string) string {
	return startLine + promptLine("id-"+text, text) + answerLine("final_answer", "re "+text) + doneLine("re "+text)
}

func rolloutOf(lines ...string) provider.Transcript {
	text := strings.Join(lines, "")
	return Provider{}.Read(strings.NewReader(text), int64(len(text)))
}

// retell puts each entry on a line. It leaves out a result that says nothing.
func retell(t require.TestingT, transcript provider.Transcript) (told []string, skipped provider.Skipped) {
	skipped, err := transcript.Entries(func(e *provider.Entry) error {
		line := [...]string{"user ", "agent ", "call ", "result ", "summary ", "hand-off "}[e.Kind] + e.Text + strings.Repeat("🖼", e.Images)
		if e.Kind == provider.ToolCall {
			line += strings.TrimSpace(e.Tool.Name + " " + e.Tool.Subject)
		}
		for _, mark := range []struct {
			set  bool
			text string
		}{
			{e.Joined, " (joined)"}, {e.Failed, "failed"}, {e.Tool.File != "" && !e.Tool.Writes, " <" + e.Tool.File},
			{e.Tool.Writes, " >" + e.Tool.File}, {e.Tool.Todos != nil, fmt.Sprint(" ", e.Tool.Todos)},
		} {
			if mark.set {
				line += mark.text
			}
		}
		if line != "result " {
			told = append(told, line)
		}
		return nil
	})
	require.NoError(t, err)
	return told, skipped
}

func TestEachFormatTellsItsConversationOnce(t *testing.T) {
	t.Parallel()
	const patch = "*** Begin Patch\n*** Update File: a.go\n@@\n+*** Add File: no\n*** Add File: b.go\n+x\n*** End Patch"
	said := func(kind, text string) string { return eventLine(kind, `,"message":`+jsonText(text)) }
	bare := func(line string) string {
		return line[strings.Index(line, `"payload":`)+len(`"payload":`):len(line)-2] + "\n"
	}
	undo := func(turns int) string { return eventLine("thread_rolled_back", fmt.Sprint(`,"num_turns":`, turns)) }
	for name, c := range map[string]struct{ lines, want []string }{
		"paginated": {[]string{
			metaLine(threadA, ""), modelLine("developer", "", "rules"), modelLine("user", "environments.environment_context", "cwd"),
			modelLine("user", "unknown", "so far"), startLine, modelLine("user", "user.text", "go"),
			itemLine("UserMessage", `,"content":[{"type":"text","text":"go"},{"type":"image","image_url":"data:"},{"type":"local_image","path":"a"}]`),
			customLine("c1", "exec", `await tools.update_plan({plan:[{step:"a \"b\"",status:"completed"},{"step":"c","status":"pending"}]})`),
			itemLine("CommandExecution", `,"command":["/bin/bash","-lc","cat x"],"parsed_cmd":[{"type":"read","path":"x"}],"status":"completed"`),
			itemLine("FileChange", `,"changes":{"/w/a":{"type":"add"},"/w/b":{"type":"update","move_path":"/w/c"}},"status":"completed"`),
			itemLine("FileChange", `,"changes":{"/w/d":{"type":"add"}},"status":"failed"`),
			itemLine("ImageView", `,"path":"file:///w/a%20b.png"`), itemLine("McpToolCall", `,"server":"s","tool":"t","arguments":{"query":"q"}`),
			outputLine("c1", `[{"type":"input_text","text":"Script completed"},{"type":"input_image","image_url":"data:"}]`),
			promptLine("2", "<environment_context> is what I typed"), itemLine("Reasoning", `,"summary_text":["hm"]`),
			answerLine("final_answer", "done"), modelLine("assistant", "unknown", "done"), doneLine("done"),
			modelLine("user", "unknown", "a late injection"),
			wrapped("compacted", `"message":"Another language model wrote:\nall of it"`), wrapped("compacted", `"message":""`),
			startLine, promptLine("3", "again"), callLine("c2", "exec_command", `{"cmd":"sleep 99"}`),
		}, []string{
			"hand-off so far", "user go🖼🖼", `call update_plan [{a "b" true} {c false}]`, "call exec_command cat x <x",
			"call apply_patch /w/a >/w/a", "call apply_patch /w/c >/w/c", "call apply_patch /w/d", "result failed",
			"call view_image /w/a b.png </w/a b.png", "call mcp__s__t q", "result 🖼", "user <environment_context> is what I typed (joined)",
			"agent done", "summary all of it", "user again", "call exec_command sleep 99",
		}},
		"events": {[]string{
			metaLine(threadA, ""), eventLine("user_message", `,"message":"cwd","kind":"environment_context"`), modelLine("user", "", "go"),
			eventLine("user_message", `,"message":"# Context from my IDE setup:\ntabs\n## My request for Codex:\ngo","images":["data:"]`),
			callLine("c1", "shell", `{"command":["bash","-lc","make"]}`), customLine("c2", "apply_patch", patch),
			outputLine("c1", jsonText("Exit code: 2\nWall time: 1s")), outputLine("c2", jsonText("Exit code: 0\nExit code: 1")),
			callLine("c3", "update_plan", `{"plan":[{"step":"a","status":"in_progress"}]}`), outputLine("c3", `"Plan updated"`),
			said("agent_message", "done"), modelLine("assistant", "", "done"), said("user_message", "more"),
		}, []string{
			"user go🖼", "call shell make", "result failed", "call apply_patch a.go >a.go", "call apply_patch b.go >b.go",
			"call update_plan [{a false}]", "agent done", "user more",
		}},
		"rolled back": {[]string{
			metaLine(threadA, ""), said("user_message", "1"), said("user_message", "2"), said("user_message", "3"), said("agent_message", "re 3"),
			undo(1), said("user_message", "4"), undo(2), said("user_message", "5"), undo(0),
		}, []string{"user 1", "user 5"}},
		"bare": {[]string{
			`{"id":"` + threadA + `","timestamp":"` + noon + `","instructions":null}` + "\n", `{"record_type":"state"}` + "\n",
			bare(modelLine("user", "", "<environment_context>\n</environment_context>")), bare(modelLine("user", "", "go")),
			bare(callLine("c1", "shell", `{"command":["apply_patch",`+jsonText(patch)+`]}`)),
			bare(outputLine("c1", jsonText(`{"output":"no","metadata":{"exit_code":1,"duration_seconds":0.1}}`))), bare(modelLine("assistant", "", "done")),
		}, []string{"user go", "call apply_patch a.go", "call apply_patch b.go", "result failed", "agent done"}},
	} {
		transcript := rolloutOf(c.lines...)
		told, skipped := retell(t, transcript)
		assert.Equal(t, c.want, told, name)
		assert.Zero(t, skipped, name)
		assert.True(t, Provider{}.Recognises(transcript, transcript.Size()), name)
		id, err := Provider{}.Identify(transcript, transcript.Size())
		require.NoError(t, err, name)
		assert.Equal(t, threadA, id, name)
		started, err := transcript.Started()
		require.NoError(t, err)
		assert.Equal(t, time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC), started, name)
	}
}

func TestAnEndingSaysHowFarItsPromptGot(t *testing.T) {
	t.Parallel()
	asked, final := startLine+promptLine("p", "go"), answerLine("final_answer", "yes")
	finished, unfinished := provider.Ending{Progress: provider.Finished, Reply: "yes"}, provider.Ending{Progress: provider.Unfinished}
	for name, c := range map[string]struct {
		lines string
		want  provider.Ending
	}{
		"absent":                     {turnLines("p"), provider.Ending{}},
		"unanswered":                 {asked, unfinished},
		"answered":                   {asked + final + doneLine("yes") + turnLines("next"), finished},
		"answered with nothing":      {asked + eventLine("task_complete", `,"last_agent_message":null`), provider.Ending{Progress: provider.Finished}},
		"killed after its answer":    {asked + final, finished},
		"killed after a remark":      {asked + answerLine("commentary", "hm") + turnLines("next"), unfinished},
		"killed after a part":        {asked + answerLine("partial_answer", "so far"), unfinished},
		"killed after its last part": {asked + answerLine("partial_answer", "well,") + final, provider.Ending{Progress: provider.Finished, Reply: "well,\n\nyes"}},
		"only a part":                {asked + answerLine("partial_answer", "yes") + eventLine("task_complete", `,"last_agent_message":null`), finished},
		"killed after a later steer": {asked + final + promptLine("s", "also"), unfinished},
		"failed":                     {asked + eventLine("task_complete", `,"error":{"message":"no"}`) + turnLines("next"), unfinished},
		"aborted":                    {asked + eventLine("turn_aborted", "") + turnLines("next"), unfinished},
		"steered":                    {asked + promptLine("s", "also") + final + doneLine("yes"), finished},
		"a steer":                    {startLine + promptLine("o", "go") + promptLine("p", "also") + final + doneLine("yes"), finished},
		"a steer that went unheard":  {startLine + promptLine("o", "go") + final + promptLine("p", "also") + doneLine("yes"), unfinished},
	} {
		got, err := rolloutOf(metaLine(threadA, ""), c.lines).Ending("p")
		require.NoError(t, err)
		assert.Equal(t, c.want, got, name)
	}
}

func TestOnlyAWholeHeaderAndAMessageAreResumable(t *testing.T) {
	t.Parallel()
	meta := metaLine(threadA, "")
	check := func(text string, recognised, resumable bool) {
		t.Helper()
		transcript := rolloutOf(text)
		assert.Equal(t, recognised, Provider{}.Recognises(transcript, transcript.Size()), text)
		got, err := transcript.Resumable()
		require.NoError(t, err)
		assert.Equal(t, resumable, got, text)
		if _, err := (Provider{}).Identify(transcript, transcript.Size()); !resumable {
			assert.ErrorIs(t, err, provider.ErrNotTranscript, text)
		}
	}
	check("", false, false)
	check(`{"type":"user","uuid":"u","timestamp":"`+noon+`","message":{"role":"user","content":"hello"}}`, false, false)
	check(meta+modelLine("developer", "", "rules")+modelLine("user", "", "<environment_context>"), true, false)
	check(meta+modelLine("user", "unknown", "a hand-off"), true, true)
	check(metaLine("../../x", "")+turnLines("go"), true, false)
	for cut := 1; cut < len(meta)-1; cut++ {
		check(meta[:cut]+"\n"+turnLines("go"), true, false)
		check(meta[:cut], cut >= len(`{"timestamp"`), false)
	}
}

func TestHugeLinesKeepTheirMessageOrAreCounted(t *testing.T) {
	t.Parallel()
	essay := strings.Repeat("é\"", 200_000)
	transcript := rolloutOf(metaLine(threadA, ""), startLine,
		itemLine("UserMessage", `,"client_id":"p","content":[{"type":"image","image_url":"`+strings.Repeat("A", 20<<20)+`"},{"type":"text","text":"look"}]`),
		eventLine("token_count", `,"rows":[`+strings.Repeat("1,", jsonl.LineLimit/2)+`1]`), answerLine("final_answer", essay), doneLine(essay))
	told, skipped := retell(t, transcript)
	assert.True(t, len(told) == 2 && told[0] == "user look🖼" && told[1] == "agent "+essay)
	assert.Equal(t, provider.Skipped{Oversized: 1}, skipped)
	ending, err := transcript.Ending("p")
	require.NoError(t, err)
	assert.True(t, ending.Reply == essay)
}

func TestDamageLosesOnlyItsOwnLine(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		lines, want, torn := []string{metaLine(threadA, "")}, []string(nil), 0
		for _, text := range rapid.SliceOfN(rapid.String(), 1, 12).Draw(t, "texts") {
			line := promptLine("p", text)
			if rapid.Bool().Draw(t, "torn") {
				line = line[:rapid.IntRange(1, len(line)-2).Draw(t, "at")] + "\n"
				torn++
			} else {
				want = append(want, "user "+text)
			}
			lines = append(lines, line)
		}
		told, skipped := retell(t, rolloutOf(lines...))
		require.Equal(t, want, told)
		require.Equal(t, provider.Skipped{Corrupt: torn}, skipped)
	})
}
