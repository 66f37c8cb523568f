package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"hubkeeper/internal/config"
)

func TestMisspeltNamesGetTheNearestSetting(t *testing.T) {
	assert.Equal(t, []config.UnknownName{
		{Name: "ANTHROPIC_APIKEY", Nearest: "ANTHROPIC_API_KEY"},
		{Name: "CLAUDE_TRANSCRIPT_ROTATE_AGE_DAY", Nearest: "CLAUDE_TRANSCRIPT_ROTATE_AGE_DAYS"},
		{Name: "HUBKEEPER_IDLE_CIELING", Nearest: "HUBKEEPER_IDLE_CEILING"},
		{Name: "HUBKEEPER_MODEL_FILE", Nearest: "HUBKEEPER_MODEL"},
		{Name: "hubkeeper_image", Nearest: "HUBKEEPER_IMAGE"},
	}, config.UnknownNames(config.ParseEnvironment([]string{
		"ANTHROPIC_APIKEY=a", "CLAUDE_TRANSCRIPT_ROTATE_AGE_DAY=1", "HUBKEEPER_IDLE_CIELING=1m", "HUBKEEPER_MODEL_FILE=m", "hubkeeper_image=i",
		"HUBKEEPER_API_TOKEN_FILE=/t", "HUBKEEPER_LEASE=5s", "ANTHROPIC_MODEL=m", "DOCKER_CONFIG=/d", "PATH=/bin",
	})))
}

func TestAnEnvironmentFileReadsAsSystemdReadsIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "hubkeeper.env")
	require.NoError(t, os.WriteFile(path, []byte("\ufeff"+strings.Join([]string{
		`BARE = pa$WORD # it's kept  `, `# A=comment`, `  ; B=comment`, ``, `SINGLE='a \n "b"'`, `DOUBLE="say \"hi\" \n \$x`, `more"`,
		`export LOST=1`, `LONG=one \`, `two`, `EMPTY=`, `ANTHROPIC_API_KEY_FILE=/key`, `HUBKEEPER_IMAGE=file`,
	}, "\r\n")), 0o600))
	shell := config.Environment{"PATH": "/bin", "HUBKEEPER_IMAGE": "shell", "ANTHROPIC_API_KEY": "mine", "DATABASE_URL": "mine"}
	env, ignored, err := shell.WithFile(path)
	require.NoError(t, err)
	assert.Equal(t, config.Environment{
		"BARE": "pa$WORD # it's kept", "SINGLE": `a \n "b"`, "DOUBLE": "say \"hi\" \\n $x\nmore", "LONG": "one two", "EMPTY": "",
		"ANTHROPIC_API_KEY_FILE": "/key", "HUBKEEPER_IMAGE": "file", "PATH": "/bin",
	}, env)
	assert.Equal(t, []int{8}, ignored)

	for text, want := range map[string]string{
		"A=1\nKEY='secret\n":       ", line 2: a quote is not closed",
		strings.Repeat("#", 2<<20): " is over 1 MiB, which is too large for an environment file",
	} {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		_, _, err = shell.WithFile(path)
		assert.EqualError(t, err, path+want)
	}
}

func TestAnyEnvironmentFileIsReadOrHasItsBadLineNamed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "hubkeeper.env")
	rapid.Check(t, func(t *rapid.T) {
		pieces := rapid.SliceOf(rapid.SampledFrom([]string{"A=", "\n", "\r", `\`, `"`, "'", " ", "#", "x", "\xc3"})).Draw(t, "pieces")
		require.NoError(t, os.WriteFile(path, []byte(strings.Join(pieces, "")), 0o600))
		if _, _, err := (config.Environment{}).WithFile(path); err != nil {
			assert.Regexp(t, `line \d+: (a quote is not closed|systemd takes only UTF-8)`, err.Error())
		}
	})
}

func TestAnEnvironmentFileMayEndItsLinesInCarriageReturnsButMustBeUTF8(t *testing.T) {
	path := filepath.Join(t.TempDir(), "hubkeeper.env")
	require.NoError(t, os.WriteFile(path, []byte("# note\rA=1\rB=2\r"), 0o600))
	env, _, err := config.Environment{}.WithFile(path)
	require.NoError(t, err)
	assert.Equal(t, config.Environment{"A": "1", "B": "2"}, env)

	require.NoError(t, os.WriteFile(path, []byte("# caf\xe9\nA=caf\xe9\n"), 0o600))
	_, _, err = config.Environment{}.WithFile(path)
	assert.ErrorContains(t, err, "line 2: systemd takes only UTF-8")
}
