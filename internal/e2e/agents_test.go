package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/api"
	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/runstate"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/store"
	"hubkeeper/internal/testbed"
)

// agentFiles writes files that the sandbox's user can reach, and returns their folder.
func agentFiles(t *testing.T, files map[string]string) string {
	dir := testbed.Dir(t)
	for name, text := range files {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.Chmod(filepath.Dir(path), 0o777))
		require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
	}
	return dir
}

func latestCall(h *hubtest.Hub) *scripted.Request {
	requests := h.Model.Requests()
	return requests[len(requests)-1]
}

func awaitAgentNotice(t *testing.T, h *hubtest.Hub, id, about string) {
	hubtest.Eventually(t, "a notice about "+about, func() bool {
		message, err := h.API.Message(t.Context(), id, 0)
		require.NoError(t, err)
		return strings.Contains(message.Notice, about)
	})
}

func TestAgentChangesApplyByTheNextTurnOfAWarmSession(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, scripted.Echo, "ANTHROPIC_API_KEY=the-default-key")
	const text = "agents:\n  dev:\n    model: %s\n    instructions: %s\n    key: {file: key}\n"
	dir := agentFiles(t, map[string]string{"key": scripted.Key + "\n", "agents.yaml": fmt.Sprintf(text, "first-model", "Speak of otters.")})
	file := filepath.Join(dir, "agents.yaml")
	assert.Contains(t, h.OK("agents", "apply", file), "dev: added\n  + model: first-model\n")
	assert.Equal(t, "You said: remember plums\n", h.OK("send", "--agent=dev", "ops", "remember plums"))
	assert.Contains(t, string(latestCall(h).Body), "Speak of otters.")
	assert.Contains(t, string(latestCall(h).Body), `"model":"first-model"`)
	session := h.Show("ops").Session.ID

	require.NoError(t, os.WriteFile(file, fmt.Appendf(nil, text, "second-model", "Speak of herons."), 0o600))
	assert.Contains(t, h.OK("agents", "apply", "--dry-run", file), "dev: changed\n  - model: first-model\n  + model: second-model\n")
	assert.Contains(t, h.Run(h.OK("agents", "export"), "agents", "apply", "-").Stdout, "dev: unchanged")
	h.Reply("ops", "same run")
	require.Len(t, h.Show("ops").Runs, 1)

	h.OK("agents", "apply", file)
	h.Reply("ops", "and now")
	body := string(latestCall(h).Body)
	for _, wanted := range []string{"Speak of herons.", `"model":"second-model"`, "remember plums"} {
		assert.Contains(t, body, wanted)
	}
	assert.NotContains(t, body, "otters")
	assert.Equal(t, session, h.Show("ops").Session.ID)
	assert.Equal(t, runstate.Reconfigured, h.Show("ops").Runs[1].StopReason)
	assert.Contains(t, h.OK("events"), "changed dev")

	require.NoError(t, os.WriteFile(filepath.Join(dir, "key"), []byte("a-replaced-key"), 0o600))
	h.Post("ops", "with the new key")
	hubtest.Eventually(t, "the replaced key", func() bool { return latestCall(h).Key == "a-replaced-key" })
	assert.False(t, slices.ContainsFunc(h.Model.Requests(), func(r *scripted.Request) bool { return r.Key == "the-default-key" }))
	assert.NotContains(t, h.OK("agents", "export")+h.OK("agents", "ls", "--json"), "a-replaced-key")
}

// tinyMCPServer lists one tool, which is named by a variable.
const tinyMCPServer = `while read -r line; do
  [[ $line =~ \"id\":([0-9]+) ]] || continue
  case $line in
    *'"initialize"'*) body='"result":{"protocolVersion":"2024-11-05","capabilities":{"tools":{}},"serverInfo":{"name":"tides","version":"1"}}' ;;
    *tools/list*) body='"result":{"tools":[{"name":"at_'$PORT_NAME'","description":"High water.","inputSchema":{"type":"object"}}]}' ;;
    *) body='"error":{"code":-32601,"message":"no such method"}' ;;
  esac
  echo '{"jsonrpc":"2.0","id":'${BASH_REMATCH[1]}','$body'}'
done
`

func TestAgentHasItsServersSkillsMountsAndLimits(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, obey(nil), "PROXY_TOKEN="+scripted.Key)
	dir := agentFiles(t, map[string]string{
		"tools/mcp.sh": tinyMCPServer, "out/.keep": "",
		"knots/SKILL.md": "---\nname: knots\ndescription: Ties a bowline on request.\n---\nMake a loop.\n",
		"agents.yaml": `agents:
  sailor:
    env: {SHIP: Heron}
    auth_token: {env: PROXY_TOKEN}
    shm: 32m
    skills: [knots]
    mcp_servers:
      tides: {command: bash, args: [/mnt/tools/mcp.sh], env: {PORT_NAME: Falmouth}}
    mounts:
      - {source: tools, target: /mnt/tools}
      - {source: out, target: /workspace/out, writable: true}
`,
	})
	h.OK("agents", "apply", filepath.Join(dir, "agents.yaml"))
	reply := h.ReplyAs("sailor", "sea", "run touch /mnt/tools/x; echo $SHIP > out/ship; df -m --output=size /dev/shm")
	assert.Regexp(t, `Read-only file system(?s:.*)\s32\b`, reply)
	written, err := os.ReadFile(filepath.Join(dir, "out/ship"))
	require.NoError(t, err)
	assert.Equal(t, "Heron\n", string(written))
	for _, wanted := range []string{"mcp__tides__at_Falmouth", "Ties a bowline on request."} {
		assert.True(t, strings.Contains(string(latestCall(h).Body), wanted), wanted)
	}

	assert.Regexp(t, `\nsea .* sailor `, h.OK("ls"))
	assert.Regexp(t, `\nsailor +1 `, h.OK("agents", "ls"))
	assert.Contains(t, h.Run("", "send", "--agent=nobody", "new", "hi").Stderr, `no agent is named "nobody"`)
	assert.Contains(t, h.Run("hi\n", "chat", "--agent=default", "sea").Stderr, "has another agent, sailor")
	assert.Contains(t, h.Run("", "agents", "assign", "sea", "nobody").Stderr, `no agent is named "nobody"`)
	assert.Contains(t, h.Run("agents: {}", "agents", "apply", "--prune", "-").Stderr, "conversations still use sailor")
	assert.Regexp(t, `:2: agents.a.mdoel: unknown field; the nearest is model\n.*:2: agents.a.pids: .*\nhubkeeper: nothing was applied\n$`,
		h.Run("agents:\n  a: {mdoel: x, pids: many}", "agents", "apply", "-").Stderr)

	require.NoError(t, os.RemoveAll(filepath.Join(dir, "tools")))
	held := h.Post("sea", "run ls /mnt/tools")
	awaitAgentNotice(t, h, held, "agents.sailor.mounts[0].source")
	h.OK("agents", "assign", "sea", "default")
	assert.Regexp(t, `Agent +default`, h.OK("show", "sea"))
	assert.Contains(t, h.Ending(held).Reply, "No such file")
	assert.Contains(t, h.Run("agents: {}", "agents", "apply", "--prune", "-").Stdout, "sailor: removed")
}

func TestAgentHasItsOwnCapsCeilingAndBudget(t *testing.T) {
	t.Parallel()
	h := eitherCLI.start(t, scripted.Echo, "HUBKEEPER_MODEL=claude-sonnet-4-6")
	h.Apply("agents:\n  brief: {rotate_bytes: 100}\n  thrifty: {daily_budget_usd: 0.000001}\n  drowsy: {idle_ceiling: 3s}")
	h.ReplyAs("drowsy", "drowsy", "one")
	h.ReplyAs("thrifty", "thrifty", "one")
	held := h.Post("thrifty", "two")
	h.ReplyAs("brief", "brief", "one")
	h.Reply("brief", "two")
	assert.Greater(t, h.Show("brief").Session.Generation, 1)
	h.Until("drowsy", func(c api.Conversation) bool {
		return c.State == store.Asleep && c.Runs[0].StopReason == runstate.IdleCeiling
	})

	awaitAgentNotice(t, h, held, "budget")
	h.Apply("agents:\n  thrifty: {daily_budget_usd: 5}")
	assert.Equal(t, "You said: two", h.Ending(held).Reply)
	assert.Equal(t, 1, h.Show("thrifty").Session.Generation)
}

func TestWithdrawnAccessDoesNotWaitForTheNextTurn(t *testing.T) {
	t.Parallel()
	h := eitherCLI.start(t, scripted.Echo)
	h.Apply("agents: {web: {}, other: {}}")
	h.ReplyAs("web", "ops", "hello")
	h.ReplyAs("other", "bystander", "hello")
	h.Apply("agents: {web: {egress: none}, other: {daily_budget_usd: 5}}")
	stopped := h.Until("ops", func(c api.Conversation) bool { return c.Runs[0].EndedAt != nil })
	assert.Equal(t, runstate.Reconfigured, stopped.Runs[0].StopReason)
	assert.Empty(t, h.Show("bystander").Runs[0].StopReason)
}
