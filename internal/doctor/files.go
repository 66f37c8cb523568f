package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"hubkeeper/internal/health"
)

func (e *exam) disk(context.Context) []Finding {
	if e.unknown("HUBKEEPER_DATA_DIR") {
		return leftToDaemon()
	}
	free, total, err := health.Disk(nearestExisting(e.DataDir))
	if err != nil {
		return skipped(err.Error()) // The check of permissions judges the folder.
	}
	space := fmt.Sprintf("%s of %s is free in %s", humanize.IBytes(uint64(free)), humanize.IBytes(uint64(total)), e.DataDir)
	if free >= e.DiskFloor || e.unknown("HUBKEEPER_DISK_FLOOR") {
		return ok("%s", space)
	}
	return fault(space+", under the floor of "+humanize.IBytes(uint64(e.DiskFloor)),
		"make room: `hubkeeper archive prune` deletes old originals, and `du` finds large workspaces")
}

// nearestExisting returns dir or, if `serve` has yet to make it, the folder in which it would.
func nearestExisting(dir string) string {
	for dir != "/" {
		if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		dir = filepath.Dir(dir)
	}
	return dir
}

func (e *exam) permissions(context.Context) []Finding {
	findings := slices.Concat(e.folder("HUBKEEPER_DATA_DIR", e.DataDir), e.folder("HUBKEEPER_RUN_DIR", e.RunDir), e.executable())
	files := e.SecretFiles
	if e.options.EnvFile != "" && e.InlineSecrets {
		files = append(files, e.options.EnvFile)
	}
	for _, path := range files {
		// A group may be meant: root:hubkeeper with mode 0640 is how a service is given a file.
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode()&0o006 != 0 {
			findings = append(findings, warning(fmt.Sprintf("%s holds a secret, and its mode %04o opens it to every user", path, info.Mode().Perm()),
				"run `chmod o-rw` on it, and replace the secret if others use this machine")...)
		}
	}
	switch {
	case findings != nil:
		return findings
	case e.unknown("HUBKEEPER_DATA_DIR") || e.unknown("HUBKEEPER_RUN_DIR"):
		return leftToDaemon()
	default:
		return ok("user %d can use %s and %s, and no secret file is open to all", os.Getuid(), e.DataDir, e.RunDir)
	}
}

// folder returns nothing for one that `serve` can use or make.
func (e *exam) folder(setting, dir string) []Finding {
	if e.unknown(setting) {
		return nil
	}
	err := usable(dir)
	if err == nil {
		return nil
	}
	detail := fmt.Sprintf("user %d cannot use %s (%v)", os.Getuid(), dir, err)
	if e.shutOut(err) {
		return skipped(detail)
	}
	return fault(detail, "make it a writable folder of the daemon's user, or set "+setting+" to one")
}

func usable(dir string) error {
	existing := nearestExisting(dir)
	info, err := os.Stat(existing)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return syscall.ENOTDIR
	}
	if owner := int(info.Sys().(*syscall.Stat_t).Uid); existing == dir && os.Getuid() != 0 && owner != 0 && owner != os.Getuid() {
		return fmt.Errorf("%w: it belongs to user %d", fs.ErrPermission, owner)
	}
	return unix.Access(existing, unix.W_OK|unix.X_OK)
}

// executable looks only at the data directory, which holds the shim's copy. The run directory may be noexec.
func (e *exam) executable() []Finding {
	var mounted unix.Statfs_t
	if e.unknown("HUBKEEPER_DATA_DIR") || unix.Statfs(nearestExisting(e.DataDir), &mounted) != nil || mounted.Flags&unix.ST_NOEXEC == 0 {
		return nil
	}
	return fault(e.DataDir+" is mounted noexec, so the shim cannot run", "remount it with `exec`, or move HUBKEEPER_DATA_DIR")
}
