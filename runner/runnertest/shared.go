package runnertest

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/testbed"
	"hubkeeper/runner"
)

func hostPathsAreSharedThenDropped(t *testing.T, rig *Rig) {
	host := testbed.Dir(t)
	skill, file := filepath.Join(host, "review"), filepath.Join(host, "npmrc")
	require.NoError(t, os.Mkdir(skill, 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(skill, "SKILL.md"), []byte("skill\n"), 0o644))
	require.NoError(t, os.WriteFile(file, []byte("file\n"), 0o644))
	require.NoError(t, os.Symlink(filepath.Join(host, "planted"), rig.Path("home/.npmrc")))
	outside := runner.Mount{HostPath: skill, Target: "/srv/review", ReadOnly: true}
	job := rig.Job(fmt.Sprintf(`set -e; cat ~/.cli/skills/review/SKILL.md ~/.npmrc %s/SKILL.md; touch ~/.cli/skills/own`, rig.Runner.Locate(outside)))
	job.Spec.Mounts = append(job.Spec.Mounts, outside,
		runner.Mount{HostPath: skill, Target: "/home/agent/.cli/skills/review", ReadOnly: true},
		runner.Mount{HostPath: file, Target: "/home/agent/.npmrc", ReadOnly: true})
	assert.Equal(t, "skill\nfile\nskill\n", job.Start().Output())
	assert.NoFileExists(t, filepath.Join(host, "planted"))

	assert.Equal(t, "./.cli\n./.cli/skills\n./.cli/skills/own\n", rig.Job(`cd; find . -mindepth 1`).Start().Output())
	assert.FileExists(t, filepath.Join(skill, "SKILL.md"))
}

func missingHostPathIsExplained(t *testing.T, rig *Rig) {
	job := rig.Job(`true`)
	job.Spec.Mounts = []runner.Mount{{HostPath: rig.Path("gone"), Target: "/srv/gone"}}
	RequireCause(t, job.TryStart(rig.Ctx), runner.StartRefused, rig.Path("gone")+": no such file")
	assert.NoDirExists(t, rig.Path("gone"))
}
