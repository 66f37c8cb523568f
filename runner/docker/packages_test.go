package docker

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/testbed"
	"hubkeeper/runner"
	"hubkeeper/runner/runnertest"
)

func TestOnlyPackageNamesReachTheBuilder(t *testing.T) {
	files, err := packageFiles([]string{"g++", "python3.11", "libc6:amd64", "jq=1:1.6-2.1+deb12u1"})
	require.NoError(t, err)
	assert.Equal(t, "g++\npython3.11\nlibc6:amd64\njq=1:1.6-2.1+deb12u1\n", string(files[0].text))
	for _, bad := range []string{"", "jq; id", "$(id)", "-oDebug=1", "git-", "jq=1-", "jq\n", "jq git", "lib*", "./a.deb"} {
		_, err := packageFiles([]string{bad})
		assert.ErrorContains(t, err, "neither a Debian package's name", bad)
	}
	_, err = packageFiles([]string{t.TempDir() + "/gone.deb"})
	assert.ErrorContains(t, err, "gone.deb: no such file")
}

func TestPackagesNeedTheirBaseOnTheEngine(t *testing.T) {
	err := BuildImage(t.Context(), Build{Host: testbed.DockerHost(), Tag: "hubkeeper-test:none", Base: "hubkeeper-test:absent", Packages: []string{"jq"}})
	runnertest.RequireCause(t, err, runner.ImageMissing, "run `hubkeeper image build` first")
}

func TestSharedMemoryAndHostPathsKeepTheirLimits(t *testing.T) {
	rig, _ := newRig(t)
	job := rig.Job(`echo $(df --output=size -B1M /dev/shm | tail -1); touch /srv/open/a && echo wrote; touch /srv/closed/b || echo refused`)
	job.Spec.Limits.ShmBytes = 200 << 20
	job.Spec.Mounts = []runner.Mount{
		{HostPath: rig.Path("archive"), Target: "/srv/open"}, {HostPath: rig.Path("archive"), Target: "/srv/closed", ReadOnly: true},
	}
	assert.Equal(t, "200\nwrote\nrefused\n", job.Start().Output())
}
