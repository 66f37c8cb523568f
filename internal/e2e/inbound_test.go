package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/channel"
	"hubkeeper/internal/channel/channeltest"
	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/testdb"
)

func TestApprovalsAndRoutesAreKeptFromAPruneAndThroughABackup(t *testing.T) {
	t.Parallel()
	h, dir := hubtest.Start(t, scripted.Echo), t.TempDir()
	h.Apply("agents:\n  coder: {}\n")
	h.OK("allow", "telegram:7")
	h.OK("allow", "add", "slack:U1")
	h.OK("allow", "rm", "slack:U1")
	h.OK("route", "add", "telegram:-100/7", "ops")
	h.OK("route", "add", "slack", "--each", "thread", "--agent", "coder")
	h.OK("route", "add", "telegram", "gone")
	h.OK("route", "rm", "telegram")
	h.OK("route", "default", "gone", "webhook:")
	assert.Contains(t, h.Run("", "route", "add", "telegram").Stderr, "either a conversation")
	assert.Regexp(t, `slack +\(one for each thread\) +coder\ntelegram:-100/7 +ops +default\n`, h.OK("route", "ls"))

	agents := filepath.Join(dir, "agents.yaml")
	require.NoError(t, os.WriteFile(agents, []byte("agents:\n  other: {}\n"), 0o600))
	assert.Contains(t, h.Run("", "agents", "apply", "--prune", agents).Stderr, "routes still name coder (slack)")

	backup, restored := filepath.Join(dir, "backup"), hubtest.New(t, scripted.Echo, hubtest.EmptyDatabase(t))
	h.OK("backup", backup)
	restored.OK("restore", backup)
	restored.Serve()
	assert.JSONEq(t, `{
		"routes": [{"place":"slack","each":"thread","agent":"coder"}, {"place":"telegram:-100/7","conversation":"ops","agent":"default"}],
		"defaults": [{"conversation":"gone","destination":"webhook:"}, {"conversation":"ops","destination":"telegram:-100/7"}]}`,
		restored.OK("route", "ls", "--json"))
	assert.Regexp(t, `^SENDER.*\ntelegram:7 +allowed .*\n$`, restored.OK("allow", "ls"))
}

func TestStatusAndDoctorShowAStrangerAndARevokedToken(t *testing.T) {
	eachChannel(t, chatChannels, func(t *testing.T, c hubtest.Channel) {
		h := hubtest.Start(t, scripted.Echo, c.Settings()...)
		c.Receiver.(channeltest.Service).Say(channeltest.Said{At: c.Open(channeltest.Direct), Person: 7, Name: "Eve\x1b[2J", Text: "hi"})
		stranger, name := h.Stranger().Sender, string(c.Name)
		assert.Regexp(t, "Asking +`hubkeeper allow "+stranger+"` approves \"Eve\\[2J\"", h.OK("status"))
		hubtest.Eventually(t, "a live listener", func() bool { return strings.Contains(h.OK("status"), name+" last alive") })
		assert.Regexp(t, `ok +`+name+` +the service takes the token`, h.Run("", "doctor").Stdout)
		assert.Equal(t, 1, c.Record().MostListeners())
		assert.NotContains(t, h.Log.String(), "the listener failed")

		c.Revoke()
		hubtest.Eventually(t, "trouble", func() bool { return strings.Contains(h.Run("", "status").Stdout, "The "+name+" token is refused") })
		assert.Equal(t, 2, h.Run("", "status").Status)
		report := h.Run("", "doctor").Stdout
		assert.Regexp(t, `(?s)fault +daemon +it reports: The `+name+` token is refused.*fault +`+name+` +the token is refused`, report)
		for _, secret := range c.Secrets() {
			assert.NotContains(t, report, secret)
		}
	})
}

func TestHalfASlackConfigurationStopsStartUpWithTheCause(t *testing.T) {
	t.Parallel()
	h := hubtest.New(t, scripted.Echo, hubtest.NewChannel(t, channel.Slack).Settings()...)
	delete(h.Env, "SLACK_APP_TOKEN")
	refused := h.Run("", "serve")
	assert.NotZero(t, refused.Status)
	assert.Contains(t, refused.Stderr, "SLACK_APP_TOKEN is not set")
	assert.Regexp(t, `fault +channels +SLACK_APP_TOKEN is not set`, h.Run("", "doctor").Stdout)
}

func TestARestoredCopyLeavesItsChannelsAloneUntilItIsResumed(t *testing.T) {
	t.Parallel()
	c := hubtest.NewChannel(t, channel.Telegram)
	direct := c.Open(channeltest.Direct)
	original, backup := hubtest.NewOnStandIn(t), filepath.Join(t.TempDir(), "backup")
	original.Serve()
	original.OK("route", "add", "telegram:"+direct.Chat, "ops")
	testdb.Exec(t, original.Env["DATABASE_URL"], `INSERT INTO posts (id, conversation_id, kind, destination, text, pending)
		SELECT gen_random_uuid(), id, 'notice', default_destination, 'unsent', true FROM conversations`)
	original.OK("backup", backup)

	c.Receiver.(channeltest.Service).Say(channeltest.Said{At: direct, Person: 7, Text: "for the original"})
	restored := hubtest.NewOnStandIn(t, append(c.Settings(), hubtest.EmptyDatabase(t))...)
	restored.OK("restore", backup)
	restored.Serve()
	restored.OK("resume", "ops")
	assert.Contains(t, restored.Run("", "status").Stdout, "neither listens")
	lanes, err := testdb.Open(t, restored.Env["DATABASE_URL"]).Lanes(t.Context(), "any")
	require.NoError(t, err)
	assert.Empty(t, lanes)
	assert.Zero(t, c.Record().MostListeners())
	assert.Empty(t, c.Record().Deliveries(direct.Chat))

	restored.OK("resume")
	restored.OK("pause")
	assert.NotContains(t, restored.Run("", "status").Stdout, "neither listens", "an ordinary pause holds no channel")
	assert.Equal(t, "telegram:7", restored.Stranger().Sender)
	c.Record().AwaitDelivery(t, direct.Chat, holding("unsent"))
}
