package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const day = 24 * time.Hour

func loadPairs(pairs ...string) (Config, error) {
	return Load(ParseEnvironment(append(pairs, "HOME=/home/someone")))
}

func writeFile(t *testing.T, contents string) string {
	path := filepath.Join(t.TempDir(), "secret")
	require.NoError(t, os.WriteFile(path, []byte(contents), 0o600))
	return path
}

func TestDefaults(t *testing.T) {
	c, err := loadPairs()
	require.NoError(t, err)
	assert.Empty(t, c.Warnings)
	assert.EqualValues(t, 12582912, c.RotateBytes)
	assert.Equal(t, 14*day, c.RotateAge)
	assert.Equal(t, 30*time.Minute, c.IdleCeiling)
	assert.Equal(t, 15*time.Second, c.Lease)
	assert.Equal(t, "127.0.0.1:8420", c.Listen)
	assert.Equal(t, RunnerDocker, c.Runner)
	assert.GreaterOrEqual(t, c.MaxContainers, 2)
	assert.NotEmpty(t, c.HostID)
}

func TestEveryFixedDefaultIsReadable(t *testing.T) {
	for _, s := range settings(&Config{}) {
		if s.derive == nil && s.fallback != "" {
			assert.True(t, s.value.set(s.fallback), s.name)
		}
	}
}

func TestReadableSizeCaps(t *testing.T) {
	for raw, want := range map[string]int64{
		"": 12 << 20, " \t": 12 << 20, "1": 1, "12582913": 12582913, "20MB": 20 << 20, "20 MiB": 20 << 20, "20mb\r": 20 << 20,
		"512k": 512 << 10, "1.5M": 3 << 19, "1G": 1 << 30,
	} {
		c, err := loadPairs("CLAUDE_TRANSCRIPT_ROTATE_BYTES=" + raw)
		require.NoError(t, err)
		assert.Equal(t, want, c.RotateBytes, "%q", raw)
		assert.Empty(t, c.Warnings, "%q", raw)
	}
}

func TestReadableAgeCaps(t *testing.T) {
	for raw, want := range map[string]time.Duration{
		"": 14 * day, "  ": 14 * day, "7": 7 * day, "0.5": 12 * time.Hour, "0": 0, "0.0": 0, "-0": 0, "-1": 0, "-0.5": 0,
		"1e-20": 1, // A tiny cap is not "off".
		"1e18":  100_000 * day,
	} {
		c, err := loadPairs("CLAUDE_TRANSCRIPT_ROTATE_AGE_DAYS=" + raw)
		require.NoError(t, err)
		assert.Equal(t, want, c.RotateAge, "%q", raw)
		assert.EqualValues(t, 12<<20, c.RotateBytes, "the size cap holds whatever the age cap is")
		assert.Empty(t, c.Warnings, "%q", raw)
	}
}

func TestUnreadableCapsFallBackWithAWarning(t *testing.T) {
	for name, values := range map[string][]string{
		"CLAUDE_TRANSCRIPT_ROTATE_BYTES":    {"big", "0", "0MB", "-1", "-5MB", "0.4", "12 parsecs", "1,000", "NaN", "99999999999999999999", "9999999PB"},
		"CLAUDE_TRANSCRIPT_ROTATE_AGE_DAYS": {"soon", "14d", "1,5", "NaN", "1e999"},
	} {
		for _, raw := range values {
			c, err := loadPairs(name + "=" + raw)
			require.NoError(t, err)
			assert.EqualValues(t, 12<<20, c.RotateBytes, raw)
			assert.Equal(t, 14*day, c.RotateAge, raw)
			require.Len(t, c.Warnings, 1, raw)
			assert.Regexp(t, name+" .* takes .* using the default", c.Warnings[0])
		}
	}
}

func TestEachBadSettingIsNamedWithWhatItTakes(t *testing.T) {
	takes := map[string]string{
		"HUBKEEPER_IDLE_CEILING=30": "a duration", "HUBKEEPER_TURN_LIMIT=-1h": "a duration", "HUBKEEPER_LEASE=10ms": "a duration of 1s or more",
		"HUBKEEPER_MAX_CONTAINERS=0": "a whole number above 0", "HUBKEEPER_MEMORY_LIMIT=lots": "a size", "HUBKEEPER_LISTEN=8420": "host:port",
		"HUBKEEPER_RUNNER=podman": "docker or kubernetes or process", "HUBKEEPER_LOG_LEVEL=loud": "debug, info", "HUBKEEPER_HOST_ID=../x": "up to 63",
		"ANTHROPIC_BASE_URL=proxy.example": "an http or https URL",
	}
	var all []string
	for pair, want := range takes {
		_, err := loadPairs(pair)
		name, value, _ := strings.Cut(pair, "=")
		assert.ErrorContains(t, err, name+` is "`+value+`", but takes `+want)
		all = append(all, pair)
	}
	_, err := loadPairs(all...)
	require.Error(t, err)
	assert.Len(t, strings.Split(err.Error(), "\n"), len(all), "one start shows every fault")
}

func TestNoErrorEchoesASecret(t *testing.T) {
	for _, pair := range []string{
		"ANTHROPIC_API_KEY=hunter2 x", "ANTHROPIC_AUTH_TOKEN=Bearer hunter2", "HUBKEEPER_API_TOKEN=hunter2é",
		"ANTHROPIC_API_KEY_FILE=" + writeFile(t, "hunter2\nmore"),
		"ANTHROPIC_BASE_URL=htps://me:hunter2@proxy.example", "ANTHROPIC_BASE_URL=proxy.example/?key=hunter2",
		"DOCKER_HOST=ssh://me:hunter2 x@engine.example",
	} {
		_, err := loadPairs(pair)
		name, _, _ := strings.Cut(pair, "=")
		require.ErrorContains(t, err, strings.TrimSuffix(name, fileSuffix)+" takes ")
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestSecretFilesReadAsPeopleSaveThem(t *testing.T) {
	for _, contents := range []string{"key", "key\n", "\uFEFFkey\r\n", "\n key \n\n", "\xff\xfek\x00e\x00y\x00\r\x00\n\x00"} {
		c, err := loadPairs("ANTHROPIC_API_KEY_FILE=" + writeFile(t, contents))
		require.NoError(t, err)
		assert.Equal(t, "key", c.AnthropicAPIKey)
	}
}

func TestBadSecretFiles(t *testing.T) {
	_, err := loadPairs("DATABASE_URL_FILE=" + writeFile(t, "\r\n"))
	assert.Regexp(t, "DATABASE_URL_FILE: .* is empty", err)
	_, err = loadPairs("DATABASE_URL_FILE=" + filepath.Join(t.TempDir(), "absent"))
	assert.Regexp(t, "DATABASE_URL_FILE: .* no such file", err)
	_, err = loadPairs("DATABASE_URL=a", "DATABASE_URL_FILE="+writeFile(t, "b"))
	assert.ErrorContains(t, err, "both set")
}

func TestCommandsNeedNoneOfTheDaemonsOtherSecrets(t *testing.T) {
	c, err := LoadForClient(Environment{"HOME": "/home/someone", "ANTHROPIC_API_KEY_FILE": filepath.Join(t.TempDir(), "absent")})
	require.NoError(t, err)
	assert.Equal(t, "127.0.0.1:8420", c.Listen)
}

func TestTheTokenIsMadeOnceAndPrivate(t *testing.T) {
	c := Config{DataDir: t.TempDir()}
	_, err := c.Token()
	require.ErrorContains(t, err, "start `hubkeeper serve`")

	first, err := c.EnsureToken()
	require.NoError(t, err)
	assert.GreaterOrEqual(t, len(first), 26)
	again, err := c.EnsureToken()
	require.NoError(t, err)
	assert.Equal(t, first, again)

	files, err := os.ReadDir(c.DataDir)
	require.NoError(t, err)
	require.Len(t, files, 1)
	info, err := files[0].Info()
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())

	c.ReadToken = first
	_, err = c.EnsureToken()
	require.ErrorContains(t, err, "HUBKEEPER_READ_TOKEN is the same")

	c.APIToken = "configured"
	configured, err := c.EnsureToken()
	require.NoError(t, err)
	assert.Equal(t, "configured", configured)
}
