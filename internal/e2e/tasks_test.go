package e2e

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/envelope"
	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/scripted"
)

const untilBuilt = "until rm built; do sleep 0.02; done"

var buildInBackground = scripted.Reply{Tool: "Bash", Input: map[string]any{"command": untilBuilt, "description": untilBuilt, "run_in_background": true}}

// builder starts a background task when it is asked to build, and answers any news of it with onNews.
func builder(onNews scripted.Script) scripted.Script {
	return func(ctx context.Context, r *scripted.Request) scripted.Reply {
		switch {
		case r.AfterTool:
			return scripted.Say("started")
		case r.Prompt == "build":
			return buildInBackground
		case r.Prompt == "", strings.Contains(r.Prompt, untilBuilt):
			return onNews(ctx, r)
		}
		return scripted.Echo(ctx, r)
	}
}

func saying(text string) scripted.Script {
	return func(context.Context, *scripted.Request) scripted.Reply { return scripted.Say(text) }
}

func finishBuild(t *testing.T, h *hubtest.Hub) {
	require.NoError(t, os.WriteFile(filepath.Join(h.Show("ops").Workspace, "built"), nil, 0o644))
}

// awaitPosts returns every post, as its kind and text, once there are at least count.
func awaitPosts(t *testing.T, h *hubtest.Hub, count int) (posts []string) {
	t.Helper()
	hubtest.Eventually(t, "the posts", func() bool {
		posts = hubValue[[]string](t, h.Env["DATABASE_URL"], `SELECT ARRAY(SELECT kind || ': ' || text FROM posts ORDER BY seq)`)
		return len(posts) >= count
	})
	return posts
}

func TestContractABackgroundTaskIsReportedOnce(t *testing.T) {
	t.Parallel()
	eachProvider(t, func(t *testing.T, p vendor) {
		h := p.start(t, builder(saying("built")))
		h.Reply("ops", "build")
		finishBuild(t, h)
		awaitPosts(t, h, 1)
		h.Sleep("ops")
		posts := awaitPosts(t, h, 1)
		require.Len(t, posts, 1)
		assert.Regexp(t, `^(unprompted|reply): built$`, posts[0])
	})
}

func TestContractATaskThatARestartCutsOffIsTakenUpOnce(t *testing.T) {
	t.Parallel()
	eachProvider(t, func(t *testing.T, p vendor) {
		h := p.prepare(t, builder(func(_ context.Context, r *scripted.Request) scripted.Reply {
			if r.Prompt == "" {
				return scripted.Say(envelope.NothingToSay)
			}
			return buildInBackground
		}))
		supervisor := h.Spawn()
		h.Reply("ops", "build")
		require.NoError(t, supervisor.Signal(syscall.SIGTERM))
		<-supervisor.Exited
		supervisor = h.Spawn()
		assert.Equal(t, []string{"reply: started"}, awaitPosts(t, h, 1))

		supervisor.Crash(t)
		h.Spawn()
		assert.Regexp(t, `^notice: .*cut off.*`+untilBuilt, awaitPosts(t, h, 2)[1])
		assert.Equal(t, 1, hubValue[int](t, h.Env["DATABASE_URL"], `SELECT count(*) FROM messages WHERE source = 'task'`))
	})
}

func TestAReportThatACrashCutsOffIsAskedForAgain(t *testing.T) {
	t.Parallel()
	reporting := make(chan struct{}, 1)
	h := hubtest.New(t, builder(func(ctx context.Context, r *scripted.Request) scripted.Reply {
		if r.Prompt == "" {
			select {
			case reporting <- struct{}{}:
			default:
			}
			<-ctx.Done()
		}
		return scripted.Say("built")
	}))
	supervisor := h.Spawn()
	h.Reply("ops", "build")
	finishBuild(t, h)
	hubtest.Eventually(t, "the CLI to begin a turn", func() bool { return len(reporting) > 0 })
	supervisor.Crash(t)
	h.Spawn()
	assert.Equal(t, []string{"reply: built"}, awaitPosts(t, h, 1))
}

func TestATaskThatAnOperatorStopsIsAnnouncedAndLeftStopped(t *testing.T) {
	t.Parallel()
	h := eitherCLI.start(t, builder(saying("built")))
	h.Reply("ops", "build")
	h.Sleep("ops")
	posts := awaitPosts(t, h, 1)
	require.Len(t, posts, 1)
	assert.Regexp(t, `^notice: .*cut off \(an operator asked\).*`+untilBuilt, posts[0])
	assert.Equal(t, "build", hubValue[string](t, h.Env["DATABASE_URL"], `SELECT string_agg(text, ' ') FROM messages`))
}
