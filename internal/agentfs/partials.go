package agentfs

import (
	"path"
	"strings"
)

// RemovePartials durably removes what an interrupted Publish left in a folder. None may be under way there.
func (d *Dir) RemovePartials(dir string) error {
	entries, err := d.List(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.Type().IsRegular() && strings.HasPrefix(entry.Name(), ".partial-") {
			if err := d.Remove(path.Join(dir, entry.Name())); err != nil {
				return err
			}
		}
	}
	return d.SyncDir(dir)
}
