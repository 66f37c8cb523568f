package agent

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"hubkeeper/internal/config"
	"hubkeeper/runner"
)

// host is a folder with the files that agents name, and the settings of a supervisor that lives in it.
type host struct {
	dir      string
	settings config.Config
}

func newHost(t *testing.T) host {
	dir := t.TempDir()
	for _, name := range []string{"keys/dev", "main/key", "data/x/y", "run/x", "engine/x", "docs/sub/x", "knots/SKILL.md", "tool.deb"} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("hunter2\n"), 0o600))
	}
	settings, err := config.Load(config.Environment{
		"HUBKEEPER_DATA_DIR": dir + "/data", "HUBKEEPER_RUN_DIR": dir + "/run", "DOCKER_HOST": "unix://" + dir + "/engine/sock",
		"ANTHROPIC_API_KEY_FILE": dir + "/main/key", "ANTHROPIC_BASE_URL": "https://model.test", "HUBKEEPER_INSTRUCTIONS": "Be kind.", "GIT": "hunter2",
	})
	require.NoError(t, err)
	return host{dir, settings}
}

func (h host) file(text string) File { return File{YAML: text, Path: h.dir + "/agents.yaml"} }

func (h host) agent(t *testing.T, fields string) *Agent {
	specs, err := parse(h.file("agents:\n  dev: "+fields), nil, h.settings)
	require.NoError(t, err)
	return resolve((&findings{}).in("dev"), "dev", specs["dev"], h.settings)
}

const everyField = `agents:
  dev: &dev
    provider: claude
    model: big
    instructions: |
      Écris bien.
      Twice.
    image: registry.test:5000/base:1
    packages: [make, tool.deb]
    base_url: https://proxy.test
    key: {file: keys/dev}
    auth_token: {env: GIT}
    env: {CI: true, N: 010}
    mcp_servers:
      web: {url: "https://mcp.test", headers: {Authorization: "Bearer ${GH_TOKEN}"}}
    skills: [knots]
    mounts: [{source: docs, target: /mnt/docs}]
    memory: 1g
    pids: 99
    shm: 64m
    node_selector: {example.com/pool: agents, gpu: true, spot: ""}
    tolerations: [{key: pool, value: agents, effect: NoSchedule}, {operator: Exists, effect: NoExecute, seconds: 0}]
    runtime_class: gvisor
    rotate_bytes: 1000
    rotate_age_days: 0
    idle_ceiling: 5m
    daily_budget_usd: 2.5
    egress: allow-list
    allow: [Git.test]
    secrets: [{name: GH_TOKEN, env: GIT, hosts: [git.test]}]
  twin: {model: small, <<: *dev}
`

func TestSetFieldsWinAndTheRestAreTheEnvironments(t *testing.T) {
	h := newHost(t)
	specs, err := parse(h.file(everyField), nil, h.settings)
	require.NoError(t, err)
	a := resolve((&findings{}).in("twin"), "twin", specs["twin"], h.settings)
	assert.Equal(t, []string{"small", "registry.test:5000/base:agent-twin", "registry.test:5000/base:1"}, []string{a.Model, a.Image, a.BaseImage})
	assert.Equal(t, []string{"make", h.dir + "/tool.deb"}, a.Packages)
	assert.Equal(t, map[string]string{"CI": "true", "N": "010"}, a.Env)
	assert.Equal(t, []Mount{{Source: h.dir + "/docs", Target: "/mnt/docs"}}, a.Mounts)
	assert.Equal(t, []int64{1 << 30, 99, 64 << 20, 1000}, []int64{a.MemoryBytes, a.Pids, a.ShmBytes, a.RotateBytes})
	assert.Equal(t, []time.Duration{0, 5 * time.Minute}, []time.Duration{a.RotateAge, a.Ceiling})
	assert.Equal(t, Egress{EgressAllowList, []HostPattern{"git.test"}}, a.Egress)
	assert.Equal(t, runner.Placement{
		NodeSelector: map[string]string{"example.com/pool": "agents", "gpu": "true", "spot": ""}, RuntimeClass: "gvisor",
		Tolerations: []runner.Toleration{{Key: "pool", Value: "agents", Effect: "NoSchedule"}, {Operator: "Exists", Effect: "NoExecute", Seconds: new(int64(0))}},
	}, a.Placement)

	assert.Equal(t, "Be kind.", h.agent(t, "").Instructions)
	assert.Equal(t, 14*24*time.Hour, h.agent(t, "{}").RotateAge)
	assert.Empty(t, h.agent(t, `{instructions: ""}`).Instructions)
}

func TestTheDefaultCredentialGoesOnlyToItsOwnAddress(t *testing.T) {
	h := newHost(t)
	for fields, inherits := range map[string]bool{
		"{}": true, "{base_url: 'https://model.test/'}": true,
		"{base_url: 'https://other.test'}": false, "{base_url: 'http://model.test'}": false, "{auth_token: {env: GIT}}": false,
	} {
		assert.Equal(t, inherits, h.agent(t, fields).Key.IsSet(), fields)
	}
}

func TestEachFaultNamesItsLineAndFieldAndNoSecret(t *testing.T) {
	h := newHost(t)
	require.NoError(t, os.Symlink("data/x", h.dir+"/link"))
	t.Chdir(h.dir) // A socket's path must be short.
	socket, err := net.Listen("unix", "other.sock")
	require.NoError(t, err)
	defer socket.Close()
	mount := func(source, target string) string {
		return fmt.Sprintf("mounts: [{source: %s, target: %s}]", source, target)
	}
	for _, row := range [][2]string{
		{"mdoel: x", "mdoel: unknown field; the nearest is model"},
		{"budget: 1", "budget: unknown field; the nearest is daily_budget_usd"},
		{"{model: a, model: b}", "model: is given twice; the first is on line 3"},
		{"provider: other", "provider: takes claude"},
		{"model: [a]", "model: takes text"},
		{"pids: 1.5", "pids: takes a whole number"},
		{"pids: 0", "pids: takes a whole number above 0"},
		{"memory: lots", "memory: takes a size"},
		{"node_selector: {a b: c}", "node_selector.a b: a label's name is"},
		{"node_selector: {Example.com/a: c}", "node_selector.Example.com/a: a label's name is"},
		{"node_selector: {a: " + strings.Repeat("b", 64) + "}", "node_selector.a: takes up to 63"},
		{"tolerations: [{}]", "tolerations[0].key: is missing"},
		{"tolerations: [{key: a/}]", "tolerations[0].key: takes an optional domain"},
		{"tolerations: [{key: a, value: -b}]", "tolerations[0].value: takes up to 63"},
		{"tolerations: [{key: a, operator: exists}]", "tolerations[0].operator: takes Equal or Exists"},
		{"tolerations: [{key: a, operator: Exists, value: b}]", "tolerations[0].value: has no effect"},
		{"tolerations: [{key: a, effect: Never}]", "tolerations[0].effect: takes NoSchedule"},
		{"tolerations: [{key: a, seconds: 5}]", "tolerations[0].seconds: needs `effect: NoExecute`"},
		{"tolerations: [{key: a, tolerationSeconds: 5}]", "tolerations[0].tolerationSeconds: unknown field; the nearest is seconds"},
		{"runtime_class: gVisor", "runtime_class: takes the name of a RuntimeClass"},
		{"idle_ceiling: 30", "idle_ceiling: takes a duration"},
		{"daily_budget_usd: .nan", "daily_budget_usd: takes a number above 0"},
		{"packages: make", "packages: takes a list"},
		{"packages: ['a; b']", "packages[0]: takes one Debian package"},
		{"egress: off", "egress: takes public"},
		{"allow: ['https://me:hunter2@a.test']", "allow[0]: takes a host name"},
		{"key: hunter2", "key: a secret is never written here"},
		{"key: {hunter2}", "key: a secret is never written here"},
		{"key: {value: hunter2}", "key: a secret is never written here"},
		{"key: {env: hunter2}", "key.env: that variable is not set"},
		{"key: {file: hunter2}", "key.file: the supervisor cannot open that path: no such file"},
		{"key: {file: keys}", "key.file: takes a regular file"},
		{"key: {}", "key: needs either file or env"},
		{"base_url: https://me:hunter2@a.test", "base_url: cannot hold a user"},
		{"env: {NPM_TOKEN: hunter2}", "env.NPM_TOKEN: a secret is never written here"},
		{"env: {PGPASSWORD: hunter2}", "env.PGPASSWORD: a secret is never written here"},
		{"env: {SECRET_KEY: hunter2}", "env.SECRET_KEY: a secret is never written here"},
		{"env: {https_proxy: x}", "env.https_proxy: that variable is hubkeeper's"},
		{"instructions: use sk-ant-hunter2hunter2hunter2", "instructions: this looks like a credential"},
		{"instructions: use sk-proj-hunter2hunter2hunter2", "instructions: this looks like a credential"},
		{"secrets: [{name: A, env: GIT}]", "secrets[0].hosts: needs at least one host"},
		{"mcp_servers: {a: {}}", "mcp_servers.a: needs either command"},
		{"skills: [docs]", "skills[0]: takes a folder with a SKILL.md"},
		{"skills: [data]", "skills[0]: would show the agent the data directory"},
		{mount("link", "/a"), "mounts[0].source: would show the agent the data directory"},
		{mount(".", "/a"), "mounts[0].source: would show the agent"},
		{mount("run", "/a"), "mounts[0].source: would show the agent the run directory"},
		{mount("engine", "/a"), "mounts[0].source: would show the agent the Docker socket"},
		{mount("main", "/a"), "mounts[0].source: would show the agent a secret's file"},
		{mount("other.sock", "/a"), "mounts[0].source: takes a folder or a regular file"},
		{mount("docs", "/mnt/../home"), "mounts[0].target: would cover"},
		{mount("docs", "/workspace/conversations/a"), "mounts[0].target: would cover"},
		{mount("docs", "a"), "mounts[0].target: takes an absolute path"},
		{"mounts: [{source: docs, target: /a, writable: true}, {source: docs/sub, target: /b}]", "mounts[1].source: is inside a folder that an agent can write to"},
	} {
		_, err := parse(h.file("agents:\n  dev:\n    "+row[0]), nil, h.settings)
		if assert.ErrorContains(t, err, h.dir+"/agents.yaml:3: agents.dev."+row[1], row[0]) {
			assert.Len(t, err, 1, row[0])
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
}

func TestWhatIsNoAgentsFileIsRefused(t *testing.T) {
	h := newHost(t)
	for text, cause := range map[string]string{
		"":                            ":1: agents: is missing",
		"agent: {}":                   "the nearest is agents",
		"[]":                          ":1: takes a mapping",
		"agents:\n\tdev: {}":          ":2: not valid YAML",
		"agents: {}\n---\nagents: {}": ":2: a second YAML document",
		"agents: {a/b: {}}":           "a name is 1 to 64",
		"agents: &a {<<: *a}":         "aliases written out",
		"agents: {a: {allow: [" + strings.Repeat("a,", maxItems+1) + "]}}": "over the limit of 1000",
		strings.Repeat("#", MaxFileBytes+1):                                "over the limit of 256 KiB",
	} {
		_, err := parse(h.file(text), nil, h.settings)
		assert.ErrorContains(t, err, cause)
	}
	_, err := ReadText("f", strings.NewReader("a\n\xe9"))
	require.ErrorContains(t, err, "f:2: this is not UTF-8")
}

func TestASavedFileReadsLikeACleanOne(t *testing.T) {
	h := newHost(t)
	clean, err := parse(h.file(everyField), nil, h.settings)
	require.NoError(t, err)
	windows := strings.ReplaceAll(everyField, "\n", "\r\n")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	require.NoError(t, err)
	for _, saved := range []string{"\uFEFF" + everyField, windows, wide, "---\n" + everyField + "---\n"} {
		text, err := ReadText("f", strings.NewReader(saved))
		require.NoError(t, err)
		specs, err := parse(h.file(text), nil, h.settings)
		require.NoError(t, err)
		assert.Equal(t, clean, specs)
	}
}

func TestEveryFieldSurvivesAnExport(t *testing.T) {
	h := newHost(t)
	specs, err := parse(h.file(everyField), nil, h.settings)
	require.NoError(t, err)
	exported, err := encode(document{Agents: specs})
	require.NoError(t, err)
	back, err := parse(h.file(exported), nil, h.settings)
	require.NoError(t, err)
	assert.Equal(t, specs, back)
}

func TestAnyTextSurvivesAnExport(t *testing.T) {
	h := newHost(t)
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.RuneFrom([]rune(" \t\n\r#:-|'\"~a0é<\x1b\u0085\u2028\uFEFF"))).Draw(t, "text")
		specs := map[string]spec{"null": {Instructions: &text, MCPServers: map[string]serverSpec{"1": {Command: "a", Args: []string{text}}}}}
		exported, err := encode(document{Agents: specs})
		require.NoError(t, err)
		back, err := parse(h.file(exported), nil, h.settings)
		require.NoError(t, err, exported)
		require.Equal(t, specs, back, exported)
	})
}
