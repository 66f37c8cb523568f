package config

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func FuzzSizesAndDurations(f *testing.F) {
	for _, raw := range []string{"512k", "1.5 GiB", "9223372036854775807", "90s", "2h45m", "0.5", "-1", "1e400", "NaN", "0x1p-2"} {
		f.Add(raw)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		var bytes int64
		var wait, age time.Duration
		require.Equal(t, size(&bytes).set(raw), bytes > 0)
		require.Equal(t, duration(&wait, time.Second).set(raw), wait >= time.Second)
		days(&age).set(raw)
		require.GreaterOrEqual(t, age, time.Duration(0))
	})
}

func FuzzEnvFile(f *testing.F) {
	for _, text := range []string{"A=1\n# note\nexport B=2", "A = 'x\ny' \"z\\\"\" w\r\n", "A=one\\\ntwo\\", "\ufeffA=\"open", "\xff\xfeA\x00=\x001\x00"} {
		f.Add(text)
	}
	path := filepath.Join(f.TempDir(), "env")
	read := func(t *testing.T, text string) (Environment, error) {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		env, _, err := Environment{}.WithFile(path)
		return env, err
	}
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	f.Fuzz(func(t *testing.T, text string) {
		env, err := read(t, text)
		if err != nil {
			return
		}
		var written strings.Builder
		for name, value := range env {
			written.WriteString(name + `="` + quote.Replace(value) + "\"\n")
		}
		again, err := read(t, written.String())
		require.NoError(t, err)
		require.True(t, maps.Equal(env, again), "%q became %q", env, again)
	})
}
