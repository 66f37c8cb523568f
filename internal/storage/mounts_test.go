package storage

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnEmptyMountPointIsToldFromAFirstStart(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	require.NoError(t, os.Mkdir(root+"/disk", 0o700))
	require.NoError(t, os.Symlink("disk/hub", root+"/dangling"))
	require.NoError(t, os.Symlink(root+"/disk", root+"/alias"))
	require.NoError(t, os.Symlink("loop", root+"/loop"))
	const listed, bare = "UUID=1 / ext4 defaults 0 1\r\n/swap none swap sw\n\nnas:/x\t~/disk/\tnfs\tnofail\n", "/dev/a / ext4 rw 0 0\n"
	for name, c := range map[string]struct{ dir, fstab, mounts, want string }{
		"at it":            {"~/disk", listed, bare, "~/disk"},
		"under it":         {"~/disk/a/b", listed, bare, "~/disk"},
		"through a link":   {"~/dangling", listed, bare, "~/disk"},
		"listed by a link": {"~/disk", "x ~/alias", bare, "~/disk"},
		"with a space":     {"~/a b", `x ~/a\040b`, bare, "~/a b"},
		"mounted":          {"~/disk", listed, bare + "nas:/x ~/disk nfs rw 0 0\n", ""},
		"mounted by link":  {"~/disk", "x ~/alias", bare + "x ~/disk\n", ""},
		"beside it":        {"~/disk2", listed, bare, ""},
		"a comment":        {"~/disk", "#x ~/disk", bare, ""},
		"a loop":           {"~/loop", listed, bare, ""},
		"no fstab":         {"~/disk", "", bare, ""},
		"no proc":          {"~/disk", listed, "", ""},
	} {
		at := strings.NewReplacer("~", root).Replace
		assert.Equal(t, at(c.want), missingMount(at(c.dir), at(c.fstab), at(c.mounts)), name)
	}
}
