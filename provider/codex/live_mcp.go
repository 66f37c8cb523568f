package codex

import (
	"maps"
	"slices"
	"strings"

	"hubkeeper/internal/lazy"
	"hubkeeper/provider"
)

// liveMCPCallSeconds leaves it to the sweeper to end a call. The CLI's own limit is minutes.
const liveMCPCallSeconds = 24 * 60 * 60

var livePlaceholder = lazy.Regexp(`\$\{[A-Za-z_][A-Za-z0-9_]*\}`)

func liveVariableOf(placeholder string) string { return strings.Trim(placeholder, "${}") }

// liveMCPServers makes up for a CLI that fills in no ${NAME}, and gives a server only the variables that it is told to.
func liveMCPServers(options provider.Options) rpcObject {
	env := map[string]string{"HOME": options.Home}
	for _, pair := range options.Env {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	servers := rpcObject{}
	for name, server := range options.MCPServers {
		config := liveMCPCommand(server, slices.Collect(maps.Keys(env)))
		if server.URL != "" {
			config = liveMCPAddress(server, env)
		}
		config["tool_timeout_sec"] = liveMCPCallSeconds
		servers[name] = config
	}
	return servers
}

func liveMCPAddress(server provider.MCPServer, env map[string]string) rpcObject {
	fill := func(text string) string {
		return livePlaceholder().ReplaceAllStringFunc(text, func(placeholder string) string { return env[liveVariableOf(placeholder)] })
	}
	headers := map[string]string{}
	for name, value := range server.Headers {
		headers[name] = fill(value)
	}
	return rpcObject{"url": fill(server.URL), "http_headers": headers}
}

// liveMCPCommand has a shell fill in the variables, because those of the image are known only in the sandbox.
func liveMCPCommand(server provider.MCPServer, variables []string) rpcObject {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(server.Env)) {
		words = append(words, name+"="+server.Env[name])
	}
	script := "exec env --"
	for _, word := range append(append(words, server.Command), server.Args...) {
		script += " '" + livePlaceholder().ReplaceAllStringFunc(strings.ReplaceAll(word, `'`, `'\''`), func(placeholder string) string {
			variables = append(variables, liveVariableOf(placeholder))
			return `'"` + placeholder + `"'`
		}) + "'"
	}
	slices.Sort(variables)
	return rpcObject{"command": "sh", "args": []string{"-c", script}, "env_vars": slices.Compact(variables)}
}
