package docker

import (
	"fmt"
	"path/filepath"
	"strings"

	"hubkeeper/internal/lazy"
)

// packageName is Debian's rule, with an optional architecture and version. apt would take a last "-" as an order to remove.
var packageName = lazy.Regexp(`^[a-z0-9][a-z0-9+.-]*[a-z0-9+](:[a-z0-9]+)?(=[A-Za-z0-9.+:~-]*[A-Za-z0-9+~])?$`)

// packageFiles returns the context's packages/ folder. Names travel in a file, and a .deb gets a name of ours,
// so nothing that an operator wrote is ever part of a command.
func packageFiles(packages []string) ([]contextFile, error) {
	var files []contextFile
	var list strings.Builder
	for i, entry := range packages {
		switch {
		case filepath.IsAbs(entry) && strings.HasSuffix(entry, ".deb"):
			file, err := hostFile(fmt.Sprintf("packages/%d.deb", i), entry)
			if err != nil {
				return nil, fmt.Errorf("cannot read a package: %w", err)
			}
			files = append(files, file)
			fmt.Fprintf(&list, "./%d.deb\n", i)
		case packageName().MatchString(entry):
			list.WriteString(entry + "\n")
		default:
			return nil, fmt.Errorf("%.200q is neither a Debian package's name nor the absolute path of a .deb file", entry)
		}
	}
	return append(files, contextFile{name: "packages/list", text: []byte(list.String())}), nil
}
