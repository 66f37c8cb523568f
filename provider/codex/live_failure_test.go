package codex

import (
	"context"
	"os"
	"os/exec"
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

func TestLiveClassifiesWhatTheAPIRefuses(t *testing.T) {
	refusals := map[string]struct {
		reply scripted.Reply
		class provider.FailureClass
	}{
		"quota":      {scripted.Fail(429, "insufficient_quota", "You exceeded your current quota"), provider.Billing},
		"hard limit": {scripted.Fail(400, "billing_hard_limit_reached", "Billing hard limit has been reached"), provider.Billing},
		"rate":       {scripted.Fail(429, "rate_limit_exceeded", "Slow down"), provider.RateLimited},
		"model":      {scripted.Fail(404, "model_not_found", "No such model"), provider.Rejected},
		"parameter":  {scripted.Fail(400, "unsupported_parameter", "Unsupported parameter: 'verbosity'"), provider.Rejected},
		"image":      {scripted.Fail(400, "invalid_value", "The image data you provided does not represent a valid image"), provider.Poisoned},
		"item":       {scripted.Fail(400, "invalid_value", "Invalid 'input[3].content[1].image_url'."), provider.Poisoned},
		"reasoning":  {scripted.Fail(400, "invalid_encrypted_content", "The encrypted content could not be verified."), provider.Poisoned},
		"tool name":  {scripted.Fail(400, "invalid_function_parameters", "Invalid schema for function 'mcp__billing__get_quota'"), provider.Rejected},
		"cyber":      {scripted.Fail(400, "cyber_policy", "This was flagged"), provider.Declined},
		"bio":        {scripted.Fail(400, "bio_policy", "This content was flagged for possible biological risk."), provider.Declined},
		"prompt":     {scripted.Fail(200, "invalid_prompt", "Invalid prompt: your prompt was flagged as potentially violating our usage policy."), provider.Declined},
		"misaligned": {scripted.Fail(403, "misalignment_policy_violation", "This was blocked"), provider.Declined},
		"hook":       {scripted.Fail(403, "inference_hook_denied", "This was denied"), provider.Declined},
	}
	bed := newLiveBed(t, func(ctx context.Context, r *scripted.Request) scripted.Reply {
		if refusal, known := refusals[r.Prompt]; known {
			return refusal.reply
		}
		return scripted.Echo(ctx, r)
	})
	run := bed.start()
	for prompt, refusal := range refusals {
		failure := liveFailure(t, run.ask(prompt))
		assert.Equal(t, refusal.class, failure.Class, "%s: %s", prompt, failure.Detail)
		assert.NotContains(t, failure.Detail, `"error"`, prompt)
	}
	assert.Equal(t, "You said: hello", run.ask("hello").Reply)
}

// The CLI words all of these as a broken stream, and retries each for some seconds.
func TestLiveClassifiesWhatEndsAStream(t *testing.T) {
	for class, reply := range map[provider.FailureClass]scripted.Reply{
		provider.Poisoned:    scripted.Fail(200, "invalid_image", "Invalid image."),
		provider.Declined:    {Text: "First,", Declined: true},
		provider.Unavailable: scripted.Fail(200, "server_error", "An error occurred"),
	} {
		t.Run(string(class), func(t *testing.T) {
			run := newLiveBed(t, func(context.Context, *scripted.Request) scripted.Reply { return reply }).start()
			failure := liveFailure(t, run.ask("hello"))
			assert.Equal(t, class, failure.Class, failure.Detail)
			assert.Equal(t, class.Outage(), slices.ContainsFunc(run.seen, func(event provider.Event) bool {
				_, retrying := event.(provider.Retrying)
				return retrying
			}), "only an outage is reported as one")
		})
	}
}

func TestLiveReportsRetriesByClass(t *testing.T) {
	var status atomic.Int32
	bed := newLiveBed(t, func(context.Context, *scripted.Request) scripted.Reply {
		if status := status.Swap(0); status != 0 {
			return scripted.Fail(int(status), "error", "not now")
		}
		return scripted.Say("now")
	})
	run := bed.start()
	for code, class := range map[int32]provider.FailureClass{401: provider.KeyRefused, 402: provider.Billing, 500: provider.Unavailable, 503: provider.Unavailable} {
		status.Store(code)
		run.send("hello")
		retry := liveAwait[provider.Retrying](run)
		assert.Equal(t, provider.Retrying{Attempt: 1, Failure: provider.Failure{Class: class, Detail: retry.Failure.Detail}}, retry, code)
		assert.NotContains(t, retry.Failure.Detail, bed.model.URL())
		assert.Equal(t, "now", liveAwait[provider.Result](run).Reply)
	}
}

func TestLiveGivesUpOnAnUnreachableAPI(t *testing.T) {
	bed := newLiveBed(t, scripted.Echo)
	bed.model.Close()
	assert.Equal(t, provider.Unavailable, liveFailure(t, bed.converse("hello")).Class)
}

func TestLiveRefusesInputPastTheLimit(t *testing.T) {
	bed := newLiveBed(t, func(context.Context, *scripted.Request) scripted.Reply { return scripted.Say("read") })
	run := bed.start()
	longest := strings.Repeat("é", liveMaxInput)
	failure := liveFailure(t, run.ask(longest+"!"))
	assert.Equal(t, provider.Refused, failure.Class)
	assert.Contains(t, failure.Detail, "1048577 characters, past Codex's input limit of 1048576")
	assert.Equal(t, "read", run.ask(longest).Reply)
}

func TestLiveReportsAMissingSession(t *testing.T) {
	bed := newLiveBed(t, scripted.Echo)
	bed.converse("hello")
	name, whole := bed.rolloutPath(), bed.rollout()
	_, rest, _ := strings.Cut(whole, "\n")
	for damage, content := range map[string]string{"a torn first line": whole[:100] + "\n" + rest, "only a torn line": whole[:100], "empty": ""} {
		bed.write(name, content)
		failure := liveFailure(t, bed.converse("hello"))
		assert.Equal(t, provider.SessionMissing, failure.Class, "%s: %s", damage, failure.Detail)
	}
	require.NoError(t, bed.options.HomeFiles.Remove(name))
	assert.Equal(t, provider.SessionMissing, liveFailure(t, bed.converse("hello")).Class)
	bed.options.SessionID = uuid.NewString()
	assert.Equal(t, provider.SessionMissing, liveFailure(t, bed.converse("hello")).Class)
}

func TestLiveWaitsForAThreadThatAnotherProcessHolds(t *testing.T) {
	bed := newLiveBed(t, scripted.Echo)
	holder := bed.start()
	holder.ask("mine")
	bed.options.SessionID = holder.ID()
	run := bed.start()
	failure := liveFailure(t, run.ask("hello"))
	assert.Equal(t, provider.SessionHeld, failure.Class)
	assert.Contains(t, failure.Detail, "end the other Codex")
	holder.stop()
	assert.Equal(t, "You said: hello", run.ask("hello").Reply)
}

func TestLiveResumesAnArchivedThread(t *testing.T) {
	bed := newLiveBed(t, scripted.Echo)
	bed.converse("the first words")
	_, err := bed.request("thread/archive", bed.options.SessionID)
	require.NoError(t, err)
	assert.Equal(t, "You said: again", bed.converse("again").Reply)
	assert.Contains(t, bed.lastBody(), "the first words")
}

func TestLiveResumesInACopyOfTheHome(t *testing.T) {
	bed := newLiveBed(t, scripted.Echo)
	bed.options.Title = "Tides"
	bed.converse("the first words")
	original, before := filepath.Join(bed.options.Home, bed.rolloutPath()), bed.rollout()
	home := liveDir(t)
	require.NoError(t, exec.Command("cp", "-a", bed.options.Home+"/.", home).Run())
	bed.useHome(home)
	assert.Equal(t, "You said: again", bed.converse("again").Reply)
	assert.Contains(t, bed.lastBody(), "the first words")
	assert.Contains(t, bed.rollout(), "You said: again")
	assert.Equal(t, "Tides", bed.nameOf(bed.options.SessionID))
	after, err := os.ReadFile(original)
	require.NoError(t, err)
	assert.Equal(t, before, string(after))
}

// The supervisor answers Interrupted with a new launch.
func TestLiveRecoversFromDamageBesideTheRollout(t *testing.T) {
	bed := newLiveBed(t, scripted.Echo)
	bed.converse("the first words")
	files := bed.options.HomeFiles
	tear := func(database string) {
		names, err := filepath.Glob(filepath.Join(bed.options.Home, homeDir, database+"_*.sqlite*"))
		require.NoError(t, err)
		require.NotEmpty(t, names)
		for _, name := range names {
			require.NoError(t, os.Truncate(name, 5000))
		}
	}
	for damage, do := range map[string]func(){
		"lost databases": func() { require.NoError(t, liveDropDatabases(files)) },
		"a torn state":   func() { tear("state") },
		"a torn history": func() { tear("thread_history") },
		"a stale row": func() {
			name := bed.rolloutPath()
			require.NoError(t, files.Rename(name, path.Join(sessionsDir, path.Base(name))))
		},
		"broken settings": func() { bed.write(liveConfigFile, "this is = = not TOML") },
	} {
		do()
		result := bed.converse(damage)
		if result.Failure != nil {
			assert.Equal(t, provider.Interrupted, result.Failure.Class, "%s: %s", damage, result.Failure.Detail)
			result = bed.converse(damage)
		}
		require.Equal(t, "You said: "+damage, result.Reply, "%+v", result.Failure)
		assert.Contains(t, bed.lastBody(), "the first words")
	}
}
