package hubtest

import (
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/scripted"
)

// BareCodex is Codex's own app-server, which shares no code with the provider under test.
type BareCodex struct {
	*Bare
	calls int
}

// CodexThread is what the app-server says of a thread.
type CodexThread struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

type codexLine struct {
	ID     int            `json:"id"`
	Method string         `json:"method"`
	Error  jsontext.Value `json:"error"`
	Result struct {
		Thread CodexThread `json:"thread"`
	} `json:"result"`
	Params struct {
		Turn struct {
			Items []struct {
				Text string `json:"text"`
			} `json:"items"`
		} `json:"turn"`
	} `json:"params"`
}

// loopbackRelay joins a loopback port to the socket /model.sock, which Codex cannot use itself, and then becomes the CLI.
const loopbackRelay = `use IO::Socket; use Socket qw(IPPROTO_TCP TCP_NODELAY);
my $port = IO::Socket::INET->new(LocalAddr => "127.0.0.1:8000", Listen => 16) or die $!;
exec @ARGV if fork;
$SIG{CHLD} = "IGNORE";
while (my $cli = $port->accept) {
	next if fork;
	setsockopt $cli, IPPROTO_TCP, TCP_NODELAY, 1;
	my $model = IO::Socket::UNIX->new(Peer => "/model.sock") or exit;
	my ($from, $to) = fork ? ($cli, $model) : ($model, $cli);
	print $to $_ while sysread $from, $_, 1 << 18;
	shutdown $to, 1;
	exit;
}`

// StartCodex has only the settings without which Codex would ask questions, or call anything but the model.
// It has no network. modelSocket, if set, leads to the scripted model.
func StartCodex(t testing.TB, dir, modelSocket string) *BareCodex {
	t.Helper()
	const url = "http://127.0.0.1:8000/v1"
	flags, command := []string{"--network=none", "-e", "KEY=" + scripted.Key}, []string{"codex", "app-server"}
	if modelSocket != "" {
		flags, command = append(flags, "-v", modelSocket+":/model.sock"), append([]string{"perl", "-e", loopbackRelay}, command...)
	}
	for _, setting := range []string{
		// A thread resumes only under the name of the model provider that it began with.
		`model_provider="hubkeeper"`, `model_providers.hubkeeper={name="hubkeeper",env_key="KEY",base_url="` + url + `"}`,
		`approval_policy="never"`, `sandbox_mode="danger-full-access"`,
		"check_for_update_on_startup=false", "analytics.enabled=false", "features.plugins=false", "features.apps=false",
	} {
		command = append(command, "-c", setting)
	}
	c := &BareCodex{Bare: StartBare(t, dir, flags, command...)}
	c.Call("initialize", map[string]any{"clientInfo": map[string]string{"name": "bare", "version": "1"}, "capabilities": map[string]bool{"experimentalApi": true}})
	c.Send(map[string]string{"method": "initialized"})
	return c
}

// CodexOn starts an app-server on a conversation's home, as an outsider's tool would.
func (h *Hub) CodexOn(name string) *BareCodex {
	h.t.Helper()
	return StartCodex(h.t, h.Show(name).Folder, "")
}

// Call requires success, and returns the thread if the result has one.
func (c *BareCodex) Call(method string, params map[string]any) CodexThread {
	c.calls++
	c.Send(map[string]any{"id": c.calls, "method": method, "params": params})
	for {
		var line codexLine
		if c.Receive(&line); line.Method == "" && line.ID == c.calls {
			require.Empty(c.t, string(line.Error), method)
			return line.Result.Thread
		}
	}
}

// Resume loads a thread, and so holds it.
func (c *BareCodex) Resume(thread string) {
	c.Call("thread/resume", map[string]any{"threadId": thread, "excludeTurns": true})
}

// Reply takes a turn in a loaded thread.
func (c *BareCodex) Reply(thread, text string) string {
	c.Call("turn/start", map[string]any{"threadId": thread, "input": []map[string]string{{"type": "text", "text": text}}})
	for {
		var line codexLine
		if c.Receive(&line); line.Method == "turn/completed" {
			require.NotEmpty(c.t, line.Params.Turn.Items, &c.stderr)
			return line.Params.Turn.Items[0].Text
		}
	}
}
