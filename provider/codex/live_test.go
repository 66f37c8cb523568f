package codex

import (
	"bytes"
	"context"
	"encoding/base64"
	"image"
	"image/png"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/scripted"
	"hubkeeper/provider"
)

func TestLiveAnswersAndResumesWithANewSetUp(t *testing.T) {
	bed := newLiveBed(t, scripted.Echo)
	bed.options.Instructions, bed.options.Model = "Speak like a lighthouse keeper.", "gpt-5.5"
	bed.write(path.Join(Provider{}.SkillsDir(), "tides", "SKILL.md"), "---\nname: tides\ndescription: Reads tide tables\n---\nLook seaward.")
	run := bed.start()
	liveAwait[provider.Ready](run)
	bed.options.SessionID = run.ID()
	require.NoError(t, uuid.Validate(run.ID()))
	assert.Empty(t, bed.model.Requests(), "ready needs no prompt")

	first := run.ask("the first words")
	assert.Equal(t, []provider.Event{
		provider.Ready{}, provider.Consumed{PromptID: first.PromptIDs[0]}, provider.Text{Text: first.Reply}, provider.Output{},
		provider.Result{PromptIDs: first.PromptIDs, Reply: "You said: the first words"},
	}, run.seen)
	assert.Equal(t, run.ID(), bed.model.Requests()[0].SessionID)
	for _, told := range []string{"lighthouse keeper", `"model":"gpt-5.5"`, "Reads tide tables"} {
		assert.Contains(t, bed.lastBody(), told)
	}
	run.stop()
	transcript, err := Provider{}.Open(bed.options.HomeFiles, run.ID())
	require.NoError(t, err)
	defer transcript.Close()
	ending, err := transcript.Ending(first.PromptIDs[0])
	require.NoError(t, err)
	assert.Equal(t, provider.Ending{Progress: provider.Finished, Reply: first.Reply}, ending)

	bed.options.Instructions, bed.options.Model = "Speak like a harbour pilot.", ""
	assert.Equal(t, "You said: again", bed.converse("again").Reply)
	assert.Equal(t, run.ID(), bed.options.SessionID)
	assert.Contains(t, bed.lastBody(), "the first words")
	assert.Contains(t, bed.lastBody(), "harbour pilot")
	assert.NotContains(t, bed.lastBody(), `"model":"gpt-5.5"`)
	workspace, err := os.ReadDir(bed.options.Workspace)
	require.NoError(t, err)
	assert.Empty(t, workspace)
}

func TestLiveTextStaysText(t *testing.T) {
	bed := newLiveBed(t, scripted.Echo)
	bed.write("notes.txt", "contents-of-the-file")
	run := bed.start()
	for _, text := range []string{"remember this", "/clear", "/compact", "!echo hi", "see @" + bed.options.Home + "/notes.txt", "nul\x00 and\n\"lines\"\u2028."} {
		assert.Equal(t, "You said: "+text, run.ask(text).Reply)
	}
	assert.Equal(t, "You said: bad \uFFFD byte", run.ask("bad \xff byte").Reply)
	assert.Contains(t, bed.lastBody(), "remember this")
	assert.NotContains(t, bed.lastBody(), "contents-of-the-file")
}

func TestLiveInstructionsAndHandOffOutliveACompaction(t *testing.T) {
	var full atomic.Bool
	bed := newLiveBed(t, func(context.Context, *scripted.Request) scripted.Reply {
		if full.CompareAndSwap(false, true) {
			return scripted.Fail(400, "context_length_exceeded", "too long")
		}
		return scripted.Say("noted")
	})
	bed.options.Instructions = "Speak like a lighthouse keeper."
	bed.options.SessionID = bed.seed(provider.Seed{ID: uuid.NewString(), HandOff: "the tide turns at six"})
	bed.options.Instructions = "Speak like a harbour pilot."
	run := bed.start()
	assert.Equal(t, provider.Poisoned, liveFailure(t, run.ask("the last straw")).Class)
	assert.Nil(t, run.ask("go on").Failure)
	assert.Contains(t, run.seen, provider.Compacted{})
	assert.Contains(t, bed.lastBody(), "harbour pilot")
	assert.Contains(t, bed.lastBody(), "the tide turns at six")
	assert.NotContains(t, bed.lastBody(), "lighthouse keeper")
}

func TestLiveInterruptEndsTheTurnAndItsCommand(t *testing.T) {
	hung := make(chan struct{}, 1)
	bed := newLiveBed(t, func(ctx context.Context, r *scripted.Request) scripted.Reply {
		switch r.Prompt {
		case "hang":
			hung <- struct{}{}
			<-ctx.Done()
		case "hang at once":
			<-ctx.Done()
		case "sleep":
			return scripted.Bash("echo $$ > ~/pid.new; mv ~/pid.new ~/pid; exec sleep 600")
		}
		return scripted.Echo(ctx, r)
	})
	run := bed.start()
	var pid []byte
	for _, moment := range []struct {
		prompt string
		reach  func()
	}{
		{"hang at once", func() {}},
		{"hang", func() { <-hung }},
		{"hang at once", func() {}},
		{"sleep", func() {
			liveAwait[provider.ToolStarted](run)
			require.Eventually(t, func() bool { pid, _ = bed.options.HomeFiles.ReadFile("pid"); return pid != nil }, livePatience, livePoll)
		}},
	} {
		id := run.send(moment.prompt)
		moment.reach()
		run.Interrupt()
		assert.Equal(t, provider.Result{PromptIDs: []string{id}, Failure: liveInterrupted()}, liveAwait[provider.Result](run), moment.prompt)
	}
	assert.Eventually(t, func() bool {
		_, err := os.Stat("/proc/" + strings.TrimSpace(string(pid)))
		return err != nil
	}, livePatience, livePoll)
	assert.Equal(t, "You said: still there?", run.ask("still there?").Reply)
	assert.NotContains(t, run.seen, provider.BackgroundTasks{})
}

func TestLiveReportsCommandsAndKeepsTheKeyFromThem(t *testing.T) {
	const command = `echo "$DEPLOY_TOKEN,$HUBKEEPER_GATEWAY_KEY,$PATH"`
	bed := newLiveBed(t, func(_ context.Context, r *scripted.Request) scripted.Reply {
		if r.AfterTool {
			return scripted.Say(r.ToolResult)
		}
		return scripted.Bash(command)
	})
	bed.options.Env = []string{"DEPLOY_TOKEN=placeholder", "PATH=/opt/tools:/usr/bin:/bin"}
	bed.write(liveConfigFile, `approval_policy = "on-request"
sandbox_mode = "read-only"
model_provider = "openai"
features.shell_snapshot = true
agents.enabled = true
shell_environment_policy.exclude = []
`)
	run := bed.start()
	id := run.send("look")
	tool := liveAwait[provider.ToolStarted](run)
	reply := liveAwait[provider.Result](run).Reply
	assert.Regexp(t, `^placeholder,,.*/opt/tools:`, reply)
	assert.Equal(t, []provider.Event{
		provider.Ready{}, provider.Consumed{PromptID: id}, provider.Output{},
		provider.ToolStarted{ID: tool.ID, Name: commandTool, Subject: command, Yields: true}, provider.ToolEnded{ID: tool.ID},
		provider.Text{Text: reply}, provider.Output{}, provider.Result{PromptIDs: []string{id}, Reply: reply},
	}, run.seen)
	assert.NotContains(t, bed.lastBody(), "spawn_agent")
	assert.NotContains(t, bed.lastBody(), `"name":"request_user_input`, "its question would pass for an answer")
	run.stop()
	require.NoError(t, filepath.WalkDir(bed.options.Home, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(name)
		assert.False(t, bytes.Contains(content, []byte(scripted.Key)), "%s has the key", name)
		return err
	}))
}

func TestLiveFollowsACommandThatOutlivesItsTurn(t *testing.T) {
	bed := newLiveBed(t, func(ctx context.Context, r *scripted.Request) scripted.Reply {
		switch {
		case r.Prompt == "hang":
			<-ctx.Done()
		case r.AfterTool:
			return scripted.Say("started")
		}
		return scripted.Reply{Tool: "Bash", Input: map[string]any{"command": liveUntilReleased, "run_in_background": true}}
	})
	run := bed.start()
	assert.Equal(t, "started", run.ask("build").Reply)
	assert.Contains(t, run.seen, provider.BackgroundTasks{Tasks: []string{liveUntilReleased}})

	run.send("hang")
	liveAwait[provider.Consumed](run)
	run.Interrupt()
	liveAwait[provider.Result](run)
	bed.release()
	assert.Equal(t, provider.BackgroundTasks{Untold: true}, liveAwait[provider.BackgroundTasks](run))
	assert.Equal(t, provider.Result{}, liveAwait[provider.Result](run))
	assert.NoFileExists(t, filepath.Join(bed.options.Home, "released"), "another turn's interrupt leaves it running")
}

func TestLiveStoresAnImageOnce(t *testing.T) {
	bed := newLiveBed(t, scripted.Echo)
	var picture bytes.Buffer
	require.NoError(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 40, 30))))
	run := bed.start()
	run.Send(provider.Prompt{ID: uuid.NewString(), Text: "look", Images: []provider.Image{{MediaType: "image/png", Data: picture.Bytes()}}})
	require.Nil(t, liveAwait[provider.Result](run).Failure)
	run.stop()
	bed.options.SessionID = run.ID()
	encoded := base64.StdEncoding.EncodeToString(picture.Bytes())
	assert.Equal(t, 1, strings.Count(bed.lastBody(), encoded))
	assert.Equal(t, 1, strings.Count(bed.rollout(), encoded))
	assert.NoDirExists(t, filepath.Join(bed.options.Home, liveImagesDir))
}

func TestLiveSetsTheTitleOnlyIfItDiffers(t *testing.T) {
	bed := newLiveBed(t, scripted.Echo)
	for _, step := range []struct {
		title   string
		renames bool
	}{{"Tides", true}, {"Tides", false}, {"", false}, {"Currents", true}} {
		bed.options.Title = step.title
		run := bed.start()
		run.ask("hello")
		run.stop()
		bed.options.SessionID = run.ID()
		assert.Equal(t, step.renames, slices.Contains(run.seen, provider.Event(provider.Renamed{})), "%+v", step)
	}
	assert.Equal(t, "Currents", bed.nameOf(bed.options.SessionID))
}

func TestLiveKeepsEachPartOfAnAnswer(t *testing.T) {
	bed := newLiveBed(t, func(_ context.Context, r *scripted.Request) scripted.Reply {
		if r.AfterTool {
			return scripted.Say("The second half.")
		}
		reply := scripted.Bash("true")
		reply.Text, reply.Partial = "The first half.", true
		return reply
	})
	const whole = "The first half.\n\nThe second half."
	result := bed.converse("hello")
	assert.Equal(t, whole, result.Reply)
	ending, err := rolloutOf(bed.rollout()).Ending(result.PromptIDs[0])
	require.NoError(t, err)
	assert.Equal(t, provider.Ending{Progress: provider.Finished, Reply: whole}, ending)
}
