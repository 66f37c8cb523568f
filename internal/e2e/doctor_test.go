package e2e

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/config"
	"hubkeeper/internal/doctor"
	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/testbed"
	"hubkeeper/internal/testdb"
)

// patient is a hub that has never served, and whose disk floor does not depend on the machine.
func patient(t *testing.T, script scripted.Script, settings ...string) *hubtest.Hub {
	t.Helper()
	return hubtest.New(t, script, append([]string{"HUBKEEPER_DISK_FLOOR=1k", hubtest.EmptyDatabase(t)}, settings...)...)
}

// diagnose returns doctor's findings, a line each, having checked what holds of every report.
func diagnose(t *testing.T, hub *hubtest.Hub, args ...string) string {
	t.Helper()
	output := hub.Run("", append([]string{"doctor", "--json"}, args...)...)
	var report doctor.Report
	require.NoError(t, json.Unmarshal([]byte(output.Stdout), &report), output.Stderr)
	assert.Equal(t, min(report.Count(doctor.Fault), 1), output.Status)
	for _, secret := range []string{scripted.Key, hubtest.Token, "hunter2"} {
		assert.NotContains(t, output.Stdout+output.Stderr, secret)
	}
	var lines strings.Builder
	for _, f := range report.Findings {
		assert.Equal(t, f.Verdict == doctor.Fault || f.Verdict == doctor.Warning, f.Fix != "", "%+v", f)
		fmt.Fprintf(&lines, "%s %s: %s | %s\n", f.Verdict, f.Check, strings.ReplaceAll(f.Detail, "\n", " "), f.Fix)
	}
	return lines.String()
}

func assertFindings(t *testing.T, findings string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		assert.Regexp(t, "(?m)^"+pattern, findings)
	}
}

func TestDoctorChangesNothingBeforeTheFirstStart(t *testing.T) {
	t.Parallel()
	hub := patient(t, scripted.Echo, "TMPDIR="+testbed.Dir(t))
	assert.Regexp(t, `^warning +daemon +nothing listens.*\n.*fix +start.*\nok +settings.*\nok +postgres.*from 0 to.*\nok +docker.*\nok +image.*\n`+
		`ok +shim.*\nok +key.*\nok +codex key.*\nok +storage.*\nok +disk.*\nok +permissions.*\n0 faults, 1 warning, 0 skipped.\n$`, hub.OK("doctor"))
	conn, err := pgx.Connect(t.Context(), hub.Env["DATABASE_URL"])
	require.NoError(t, err)
	defer conn.Close(t.Context())
	var tables int
	require.NoError(t, conn.QueryRow(t.Context(), `SELECT count(*) FROM pg_stat_user_tables`).Scan(&tables))
	assert.Zero(t, tables)

	delete(hub.Env, "DATABASE_URL")
	assertFindings(t, diagnose(t, hub), "ok postgres: .*private server")
	assert.NoDirExists(t, hub.Env["HUBKEEPER_DATA_DIR"])
	assert.NoDirExists(t, hub.Env["HUBKEEPER_RUN_DIR"])
	left, err := os.ReadDir(hub.Env["TMPDIR"])
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestDoctorNamesEveryFaultAtOnce(t *testing.T) {
	t.Parallel()
	hub := patient(t, scripted.Echo, "ANTHROPIC_API_KEY=hunter2-key", "HUBKEEPER_API_TOKEN=", "HUBKEEPER_DISK_FLOOR=2m",
		"HUBKEEPER_LEASE=soon", "HUBKEEPER_PIDS_LIMIT=0", "CLAUDE_TRANSCRIPT_ROTATE_BYTES=lots", "HUBKEEPER_IDLE_CIELING=1m",
		"HUBKEEPER_READ_TOKEN_FILE=hunter2-pasted")
	hub.RelayDocker().Cut()
	hub.RelayPostgres().Cut()
	hub.Env["DATABASE_URL"] += " password=hunter2"
	data := testbed.Dir(t)
	testbed.SmallDisk(t, data, "1m")
	require.NoError(t, syscall.Mount("tmpfs", data, "tmpfs", syscall.MS_REMOUNT|syscall.MS_NOEXEC, ""))
	token := filepath.Join(data, "api-token")
	require.NoError(t, os.WriteFile(token, []byte("hunter2-token"), 0o600))
	require.NoError(t, os.Chmod(token, 0o644))
	hub.Env["HUBKEEPER_DATA_DIR"], hub.Env["HUBKEEPER_RUN_DIR"] = data, token

	assertFindings(t, diagnose(t, hub),
		"fault daemon: nothing listens", "fault settings: HUBKEEPER_LEASE", "fault settings: HUBKEEPER_PIDS_LIMIT",
		"fault settings: HUBKEEPER_READ_TOKEN_FILE", "warning settings: CLAUDE_TRANSCRIPT_ROTATE_BYTES",
		"warning settings: HUBKEEPER_IDLE_CIELING .* HUBKEEPER_IDLE_CEILING", "fault postgres: .*start PostgreSQL", "fault docker: .*start Docker",
		"skipped image", "ok shim", "fault key: the key is refused", "fault disk: .*floor of 2.0 MiB", "fault permissions: .*noexec",
		"fault permissions: .*not a directory.*HUBKEEPER_RUN_DIR", "warning permissions: .*api-token.*0644")
}

func TestDoctorNamesEachFault(t *testing.T) {
	t.Parallel()
	refuse := func(status int, kind, message string) scripted.Script {
		return func(context.Context, *scripted.Request) scripted.Reply { return scripted.Fail(status, kind, message) }
	}
	for want, c := range map[string]struct {
		script   scripted.Script
		settings []string
		sql      string
	}{
		"fault key: billing":                       {script: refuse(http.StatusBadRequest, "invalid_request_error", "Your credit balance is too low")},
		"warning key: the key is rate-limited":     {script: refuse(http.StatusTooManyRequests, "rate_limit_error", "slow down, "+scripted.Key)},
		"fault key: no model key":                  {settings: []string{"ANTHROPIC_API_KEY=", "OPENAI_API_KEY="}},
		"fault key: no model key.*OPENAI_API_KEY":  {settings: []string{"HUBKEEPER_PROVIDER=codex", "OPENAI_API_KEY="}},
		"fault key: billing.*429":                  {script: refuse(http.StatusTooManyRequests, "insufficient_quota", "spent"), settings: []string{"ANTHROPIC_API_KEY="}},
		"warning codex key: the key is refused":    {settings: []string{"OPENAI_API_KEY=hunter2-key"}},
		"ok cli: .*/codex is on PATH":              {settings: []string{"HUBKEEPER_RUNNER=process", "HUBKEEPER_PROVIDER=codex"}},
		"fault cli: `codex` is not on PATH":        {settings: []string{"HUBKEEPER_RUNNER=process", "HUBKEEPER_PROVIDER=codex", "PATH=" + testbed.Dir(t)}},
		"fault key: .*cannot be reached":           {settings: []string{"ANTHROPIC_BASE_URL=http://me:hunter2@" + hubtest.FreeAddress(t) + "/?key=hunter2"}},
		"fault image: .*image build":               {settings: []string{"HUBKEEPER_IMAGE=hubkeeper-test-absent:none"}},
		"skipped image: the temporary folder":      {settings: []string{"TMPDIR=" + filepath.Join(testbed.Dir(t), "absent")}},
		"fault postgres: .*not installed":          {settings: []string{"DATABASE_URL=", "HUBKEEPER_POSTGRES_BIN=" + testbed.Dir(t)}},
		"fault postgres: .*cannot be read":         {settings: []string{"DATABASE_URL=host='hunter2"}},
		"skipped postgres: DATABASE_URL":           {settings: []string{"DATABASE_URL_FILE=/also"}},
		"fault postgres: .*newer hubkeeper.*99999": {sql: `CREATE TABLE hubkeeper_schema AS SELECT 99999::bigint AS version_id`},
		"fault postgres: .*read-only": {
			sql: `DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET default_transaction_read_only = on', current_database()); END $$`,
		},
	} {
		t.Run(want, func(t *testing.T) {
			if c.script == nil {
				c.script = scripted.Echo
			}
			hub := patient(t, c.script, c.settings...)
			if c.sql != "" {
				testdb.Exec(t, hub.Env["DATABASE_URL"], c.sql)
			}
			assertFindings(t, diagnose(t, hub), want)
		})
	}
}

func TestDoctorWantsThePrivateDatabasesOwnVersion(t *testing.T) {
	t.Parallel()
	hub := patient(t, scripted.Echo, "DATABASE_URL=")
	cluster := filepath.Join(hub.Env["HUBKEEPER_DATA_DIR"], "postgres", "data")
	require.NoError(t, os.MkdirAll(cluster, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(cluster, "PG_VERSION"), []byte("99\n"), 0o600))
	assertFindings(t, diagnose(t, hub), `fault postgres: .*needs PostgreSQL 99 \| .*postgresql-99`)
}

func TestDoctorWithARunningDaemonAndAnyShell(t *testing.T) {
	t.Parallel()
	hub := patient(t, scripted.Echo, "DATABASE_URL=")
	engine := hub.RelayDocker()
	hub.Serve()
	findings := diagnose(t, hub)
	assertFindings(t, findings, "ok daemon: .*takes the token", `ok postgres: PostgreSQL \d+.* with schema`)
	assert.NotRegexp(t, `(?m)^(fault|warning|skipped)`, findings)

	hub.Env["HUBKEEPER_API_TOKEN"] = "hunter2-stale"
	assertFindings(t, diagnose(t, hub), "fault daemon: .*refuses this API token")
	hub.Env["HUBKEEPER_API_TOKEN"] = hubtest.Token

	text, shell := "\ufeff# The daemon's settings\r\n", config.Environment{}
	for name, value := range hub.Env {
		text += name + `="` + value + "\"\r\n"
	}
	file := filepath.Join(testbed.Dir(t), "hubkeeper.env")
	require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	for _, name := range []string{"DOCKER_HOST", "HUBKEEPER_LISTEN", "HUBKEEPER_DATA_DIR", "ANTHROPIC_BASE_URL"} {
		shell[name] = hub.Env[name]
	}
	hub.Env = shell
	findings = diagnose(t, hub)
	assertFindings(t, findings, "warning daemon: .*no token", "warning settings: .*--env-file", "skipped key", "skipped image")
	assert.NotRegexp(t, `(?m)^fault`, findings)

	shell["ANTHROPIC_API_KEY"] = "hunter2-the-operators-own"
	assert.NotRegexp(t, `(?m)^(fault|warning|skipped)`, diagnose(t, hub, "--env-file", file))
	require.NoError(t, os.Chmod(file, 0o644))
	assertFindings(t, diagnose(t, hub, "--env-file", file), "warning permissions: .*hubkeeper.env holds a secret")

	delete(shell, "ANTHROPIC_API_KEY")
	shell["HUBKEEPER_API_TOKEN"] = hubtest.Token
	engine.Cut()
	hubtest.Eventually(t, "the daemon to miss its engine", func() bool {
		status, err := hub.API.Status(t.Context())
		require.NoError(t, err)
		return len(status.Findings) > 0
	})
	assertFindings(t, diagnose(t, hub), "fault daemon: it reports: No container can start")
}

func TestDoctorTriesAnImageAndLeavesNothing(t *testing.T) {
	t.Parallel()
	// An image of no files, from an archive of none.
	empty, archive := "hubkeeper-test-empty:"+strings.ToLower(rand.Text()), filepath.Join(testbed.Dir(t), "empty.tar")
	require.NoError(t, os.WriteFile(archive, bytes.Repeat([]byte{0}, 1024), 0o600))
	dockerCommand(t, "import", archive, empty)
	t.Cleanup(func() { dockerCommand(t, "rmi", empty) })

	for name, c := range map[string]struct {
		image, provider string
		want            []string
	}{
		"good":    {testbed.Image(t), "", []string{`ok turn: CLI \d+\.\d+\.\d+ ran a tool.*claude`, "ok rotation", "ok resume", "ok names"}},
		"Codex":   {testbed.Image(t), "codex", []string{`ok turn: CLI \d+\.\d+\.\d+ ran a tool.*codex`, "ok rotation", "ok resume", "ok names"}},
		"no CLI":  {empty, "", []string{"ok start", "fault turn: .*claude.* \\| do not roll", "skipped rotation", "skipped names"}},
		"missing": {"hubkeeper-test-absent:none", "", []string{"fault start: .*no image"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scratch := testbed.Dir(t)
			caller := patient(t, scripted.Echo, "TMPDIR="+scratch, "ANTHROPIC_API_KEY=hunter2-real", "OPENAI_API_KEY=hunter2-real",
				"HUBKEEPER_RUNNER=process", "HUBKEEPER_PROVIDER="+c.provider)
			assertFindings(t, diagnose(t, caller, "--image", c.image), c.want...)
			assert.Empty(t, caller.Model.Requests())
			assert.NoDirExists(t, caller.Env["HUBKEEPER_DATA_DIR"])
			left, err := fs.Glob(os.DirFS(scratch), "*")
			require.NoError(t, err)
			assert.Empty(t, left)
			assert.NotContains(t, dockerCommand(t, "ps", "--all", "--no-trunc", "--format={{.Mounts}}"), scratch)
		})
	}
}
