package claude

import (
	"context"
	"fmt"
	"path"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"

	"hubkeeper/provider"
	"hubkeeper/provider/internal/jsonl"
	"hubkeeper/provider/internal/sessionfile"
)

// liveSettings outrank any settings file that the agent can write. Left alone, the CLI deletes
// transcripts after 30 days, and asks the vendor about every domain before it fetches a page.
const liveSettings = `{"cleanupPeriodDays":36500,"skipWebFetchPreflight":true}`

// liveTimers are the CLI's own ways to schedule work. They die with the process, so the agent is not offered them.
const liveTimers = "CronCreate,CronDelete,CronList,ScheduleWakeup"

// Start launches the CLI on a new or resumed session.
func (Provider) Start(ctx context.Context, options provider.Options, launch provider.Launcher) (provider.Session, error) {
	id, flag := options.SessionID, "--resume"
	if id == "" {
		id, flag = uuid.NewString(), "--session-id"
	}
	// The CLI would take anything else for a path, a title or a flag.
	if !sessionfile.IsID(id) {
		return nil, fmt.Errorf("cannot resume session %q: its id is not a UUID", id)
	}
	command := liveCommand(options, flag, id)
	if len(options.MCPServers) > 0 {
		servers, err := liveMCPConfig(options.MCPServers)
		if err != nil {
			return nil, err
		}
		command.Argv = append(command.Argv, "--mcp-config", servers)
	}
	stdio, err := launch(ctx, command)
	if err != nil {
		return nil, err
	}
	return startLiveSession(ctx, stdio, id, options), nil
}

func liveCommand(options provider.Options, sessionFlag, sessionID string) provider.Command {
	disallowed := liveTimers
	if options.NoHostedTools {
		disallowed += ",WebSearch"
	}
	argv := []string{
		"claude", "-p", "--verbose",
		"--input-format", "stream-json",
		"--output-format", "stream-json",
		"--include-partial-messages",
		"--disallowedTools=" + disallowed,
		"--permission-mode", "bypassPermissions",
		"--settings", liveSettings,
		// Otherwise a session keeps the instructions that it was first started with.
		"--system-prompt-snapshot", "off",
		sessionFlag, sessionID,
	}
	if options.Model != "" {
		argv = append(argv, "--model="+options.Model)
	}
	return provider.Command{Argv: argv, Env: []string{
		"CLAUDE_CONFIG_DIR=" + path.Join(options.Home, configDir),
		"ANTHROPIC_BASE_URL=" + options.GatewayURL,
		"ANTHROPIC_API_KEY=" + options.GatewayKey,
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
		"DISABLE_AUTOUPDATER=1",
		// A to-do list is what carries a plan across a rotation, and headless the CLI offers none by default.
		"CLAUDE_CODE_ENABLE_TODO_TOOLS=1",
	}}
}

// SkillsDir implements provider.Live.
func (Provider) SkillsDir() string { return path.Join(configDir, "skills") }

// liveMCPConfig may stand on a command line: it holds placeholders, never secrets.
func liveMCPConfig(servers map[string]provider.MCPServer) (string, error) {
	configs := wireObject{}
	for name, server := range servers {
		configs[name] = wireObject{"type": "stdio", "command": server.Command, "args": server.Args, "env": server.Env}
		if server.URL != "" {
			configs[name] = wireObject{"type": "http", "url": server.URL, "headers": server.Headers}
		}
	}
	encoded, err := json.Marshal(wireObject{"mcpServers": configs}, jsonl.Lenient)
	return string(encoded), err
}
