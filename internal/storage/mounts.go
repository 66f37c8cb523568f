package storage

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hubkeeper/internal/layout"
)

// requireMounted keeps a new installation out of an empty mount point, where nothing else tells it from a first start.
func requireMounted(data layout.Data) error {
	point, err := within(data, func() (string, error) {
		// Without either file, nothing can be told.
		fstab, _ := os.ReadFile("/etc/fstab")
		mounts, _ := os.ReadFile("/proc/self/mounts")
		return missingMount(data.String(), string(fstab), string(mounts)), nil
	})
	if point == "" {
		return err
	}
	return &Refusal{
		fmt.Sprintf("the data directory %s is on %s, which /etc/fstab lists and which is not mounted", data, point),
		"mount it; or correct HUBKEEPER_DATA_DIR, or /etc/fstab",
	}
}

// missingMount returns a mount point at or above dir that fstab lists and mounts does not, or nothing.
func missingMount(dir, fstab, mounts string) string {
	mounted := mountPoints(mounts)
	if len(mounted) == 0 {
		return ""
	}
	dir = resolve(dir) + "/"
	for _, point := range mountPoints(fstab) {
		// What is mounted is never looked at, as it may hang.
		if !slices.Contains(mounted, point) {
			if point = resolve(point); strings.HasPrefix(dir, point+"/") && !slices.Contains(mounted, point) {
				return point
			}
		}
	}
	return ""
}

// mountPoints reads a table in the format of fstab.
func mountPoints(table string) (points []string) {
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	for line := range strings.Lines(table) {
		if fields := strings.Fields(line); len(fields) > 1 && !strings.HasPrefix(fields[0], "#") && filepath.IsAbs(fields[1]) {
			points = append(points, filepath.Clean(unescape.Replace(fields[1])))
		}
	}
	return points
}

// resolve follows the symlinks in as much of a path as exists, and one that leads to what does not.
func resolve(name string) string {
	const mostLinks = 40
	rest := ""
	for links := 0; ; {
		if existing, err := filepath.EvalSymlinks(name); err == nil || name == filepath.Dir(name) {
			return filepath.Join(existing, rest)
		}
		target, err := os.Readlink(name)
		switch {
		case err != nil || links == mostLinks:
			name, rest = filepath.Dir(name), filepath.Join(filepath.Base(name), rest)
		case filepath.IsAbs(target):
			name, links = target, links+1
		default:
			name, links = filepath.Join(filepath.Dir(name), target), links+1
		}
	}
}
