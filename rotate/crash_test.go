package rotate_test

import (
	"bytes"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/layout"
	"hubkeeper/internal/testdb"
)

// killer is a log that ends its process at a step of the rotation.
type killer string

func (k killer) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte(`"step":"`+string(k)+`"`)) {
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
	return len(line), nil
}

func TestAKillAtAnyStepLeavesOneContinuationAndTheOriginalWhole(t *testing.T) {
	if step := os.Getenv("KILL_AT"); step != "" {
		victim := claim(t, os.Getenv("KILL_DATABASE"), os.Getenv("KILL_DATA"), zerolog.New(killer(step)))
		require.NoError(t, victim.rotate())
		require.NoError(t, victim.Finish(t.Context(), victim.generation(1)))
		return
	}
	name := t.Name()
	for step, generationAfter := range map[string]int{
		"planned": 1, "summarised": 1, "seeded": 1, "switched": 2, "compressed": 2, "archived": 2, "removed": 2, "retired": 2,
	} {
		t.Run(step, func(t *testing.T) {
			url, dataDir := testdb.Migrated(t), t.TempDir()
			original, facts := claim(t, url, dataDir, zerolog.Nop()).moveIn()
			victim := exec.Command(os.Args[0], "-test.run=^"+name+"$")
			victim.Env = []string{"KILL_AT=" + step, "KILL_DATABASE=" + url, "KILL_DATA=" + dataDir}
			output, err := victim.CombinedOutput()
			require.EqualError(t, err, "signal: killed", string(output))

			r := claim(t, url, dataDir, zerolog.Nop())
			require.Equal(t, generationAfter, r.conversation().Session.Generation)
			r.requireOriginal(original)
			if generationAfter == 1 {
				require.NoError(t, r.rotate())
			}
			require.NoError(t, r.Verify(t.Context(), r.generation(1)))

			after := r.conversation()
			assert.Equal(t, 2, after.Session.Generation)
			assert.Equal(t, []string{after.Session.ID + ".jsonl"}, r.files(layout.Home))
			assert.Equal(t, []string{"0001.files.tar.zst", "0001.jsonl.zst", "0001.md"}, r.files(layout.Archive))
			r.requireOriginal(original)
			require.NoError(t, r.Restore(t.Context(), r.subject, 1))
			r.requireSideFiles(facts.ID)
		})
	}
}
