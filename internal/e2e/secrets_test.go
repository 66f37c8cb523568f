package e2e

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/gateway/gatewaytest"
	"hubkeeper/internal/hubtest"
)

// forge is a private git server, which takes the token that is in tokenFile.
type forge struct {
	gatewaytest.Site
	t              *testing.T
	dir, tokenFile string
}

func newForge(t *testing.T, token string) *forge {
	f := &forge{t: t, dir: t.TempDir(), tokenFile: filepath.Join(t.TempDir(), "token")}
	f.setToken(token)
	f.git("init", "--bare", "--initial-branch=main", ".")
	git, err := exec.LookPath("git")
	require.NoError(t, err)
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + f.dir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=agent"}, Root: "/repo"}
	f.Site = gatewaytest.NewSite(t, func(w http.ResponseWriter, r *http.Request) {
		want, err := os.ReadFile(f.tokenFile)
		assert.NoError(t, err)
		_, password, _ := r.BasicAuth()
		switch bearer := r.Header.Get("Authorization"); {
		case bearer == "Bearer "+string(want):
			fmt.Fprint(w, "welcome, ", bearer)
		case password == string(want):
			backend.ServeHTTP(w, r)
		default:
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			http.Error(w, "who are you?", http.StatusUnauthorized)
		}
	})
	return f
}

func (f *forge) setToken(token string) {
	require.NoError(f.t, os.WriteFile(f.tokenFile, []byte(token), 0o600))
}

func (f *forge) git(args ...string) string {
	cmd := exec.CommandContext(f.t.Context(), "git", args...)
	cmd.Dir, cmd.Env = f.dir, []string{"HOME=" + f.dir}
	output, err := cmd.CombinedOutput()
	require.NoError(f.t, err, string(output))
	return string(output)
}

func applyEgressAgents(t *testing.T, h *hubtest.Hub, yaml string) {
	file := filepath.Join(t.TempDir(), "agents.yaml")
	require.NoError(t, os.WriteFile(file, []byte(yaml), 0o600))
	h.OK("agents", "apply", file)
}

// runAs runs a command in the conversation that is named after its agent.
func runAs(h *hubtest.Hub, agent, command string) string {
	return h.OK("send", "--agent", agent, agent, "run ("+command+") 2>&1; true")
}

func TestAgentClonesAndPushesWithASecretThatItNeverHolds(t *testing.T) {
	t.Parallel()
	const first, second = "made-up-forge-token-1", "made-up-forge-token-2"
	f := newForge(t, first)
	proxy := gatewaytest.NewProxy(t, f.Port)
	h := hubtest.Start(t, obey(nil), "HTTPS_PROXY="+proxy.URL, "SSL_CERT_FILE="+f.CAFile)
	direct, proxied := "127.0.0.1:"+f.Port, gatewaytest.Name
	applyEgressAgents(t, h, fmt.Sprintf(`agents:
  coder:
    secrets: [{name: FORGE_TOKEN, file: %q, hosts: [%[2]q, %[3]q]}]
  other:
    egress: allow-list
    allow: [%[3]q]
`, f.tokenFile, direct, proxied))

	push := func(host, subject string) {
		output := runAs(h, "coder", fmt.Sprintf(`git clone https://%s/repo %s && cd %[2]s &&
			git -c user.name=a -c user.email=a@example.com commit --allow-empty -m %[2]s && git push origin HEAD:main && echo pushed-$?`, host, subject))
		require.Contains(t, output, "pushed-0")
	}
	push(direct, "directly")
	assert.Empty(t, proxy.Asked())
	f.setToken(second)
	push(proxied, "proxied")
	assert.Contains(t, proxy.Asked(), proxied+":443")
	assert.Equal(t, "proxied\ndirectly\n", f.git("log", "--format=%s", "main"))
	assert.Len(t, h.Show("coder").Runs, 1, "the replaced secret needed no restart")

	assert.Contains(t, runAs(h, "coder", `curl -sS -H "Authorization: Bearer $FORGE_TOKEN" https://`+proxied), "welcome, Bearer ****")
	placeholder := strings.TrimSpace(runAs(h, "coder", "echo $FORGE_TOKEN"))
	require.Contains(t, placeholder, "hubkeeper-placeholder-")
	assert.Contains(t, runAs(h, "other", fmt.Sprintf(`curl -sS -H "Authorization: Bearer %s" https://%s`, placeholder, proxied)), "who are you?")

	// What the container holds goes to the workspace, where the host looks: a search inside would need the secret.
	runAs(h, "coder", `cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline /.hubkeeper-trust/{bundle,extra}.pem >seen; tar cf - /tmp /dev/shm >>seen`)
	seen := hubtest.ReadFile(t, filepath.Join(h.Show("coder").Workspace, "seen"))
	require.Contains(t, seen, placeholder)
	assert.NotContains(t, seen, "PRIVATE KEY")
	h.Sleep("coder")
	h.Sleep("other")
	for place, text := range map[string]string{
		"the data directory": allFiles(t, h.Env["HUBKEEPER_DATA_DIR"]), "the database": allRows(t, h.Env["DATABASE_URL"]), "the log": h.Log.String(),
	} {
		require.Contains(t, text, "coder", place)
		for _, secret := range []string{first, second, base64.StdEncoding.EncodeToString([]byte("x-access-token:" + first)), gatewaytest.ProxyPassword} {
			assert.Equal(t, -1, strings.Index(text, secret), "%s is in %s", secret, place)
		}
	}
}

func allFiles(t *testing.T, dir string) string {
	var all strings.Builder
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			all.WriteString(path + hubtest.ReadFile(t, path))
		}
		return err
	}))
	return all.String()
}

func allRows(t *testing.T, url string) (all string) {
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	defer conn.Close(t.Context())
	require.NoError(t, conn.QueryRow(t.Context(), `
		SELECT string_agg(query_to_xml(format('SELECT whole::text FROM %I whole', tablename), true, false, '')::text, '')
		FROM pg_tables WHERE schemaname = current_schema()`).Scan(&all))
	return all
}
