package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"hubkeeper/internal/channel"
	"hubkeeper/internal/channel/channeltest"
	"hubkeeper/internal/channel/slack/slacktest"
	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/scripted"
)

func TestSlackMessagesOfALongDowntimeAreAnsweredOnceAndInOrder(t *testing.T) {
	t.Parallel()
	c := hubtest.NewChannel(t, channel.Slack)
	server := c.Receiver.(*slacktest.Server)
	h := hubtest.NewOnStandIn(t, c.Settings()...)
	first := h.Spawn()
	line := h.Lines(c, channeltest.Direct)[0]
	marks := []string{chaosMark(0, 0), chaosMark(0, 1), chaosMark(0, 2), chaosMark(0, 3)}
	line.Say(marks[0])
	c.Record().AwaitDelivery(t, line.Chat, holding(marks[0]))
	first.Crash(t)

	line.Say(marks[1])
	line.Say(marks[2])
	server.GiveUp()
	server.Withhold("channels:read")
	line.Say(marks[3])
	h.Spawn()
	c.Record().AwaitDelivery(t, line.Chat, holding(marks[3]))
	assert.Equal(t, marks, marksIn(h.Ran(line.Conversation)))
	hubtest.Eventually(t, "status to name the scope", func() bool { return strings.Contains(h.Run("", "status").Stdout, "the scope channels:read") })
	assert.Equal(t, len(marks), hubValue[int](t, h.Env["DATABASE_URL"], `SELECT count(*) FROM messages`), "what was said as a stranger was replayed")

	backup, restored := filepath.Join(t.TempDir(), "backup"), hubtest.New(t, scripted.Echo, hubtest.EmptyDatabase(t))
	h.OK("backup", backup)
	restored.OK("restore", backup)
	assert.True(t, hubValue[bool](t, restored.Env["DATABASE_URL"], `
		SELECT replay_from > (SELECT max(created_at) FROM messages) AND gap LIKE '%restore%' FROM chat_bookmarks`))
}
