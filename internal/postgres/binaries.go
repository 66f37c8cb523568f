package postgres

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"hubkeeper/internal/lazy"
)

// ErrNotInstalled means that there is no server to run.
var ErrNotInstalled = errors.New("PostgreSQL is not installed: run `apt-get install postgresql`, " +
	"or set HUBKEEPER_POSTGRES_BIN to the folder that holds initdb, or DATABASE_URL to a server")

var majorVersion = lazy.Regexp(`\) (\d+)`)

// FindBinaries returns the folder of the server that fits the cluster in dir, or of any server if there is no cluster.
func FindBinaries(dir, configured string) (string, error) {
	wanted, _ := os.ReadFile(filepath.Join(dir, clusterDir, "PG_VERSION")) // Absent before the first start.
	major := strings.TrimSpace(string(wanted))
	found := false
	for _, bin := range candidates(configured) {
		version, err := exec.Command(filepath.Join(bin, "postgres"), "--version").Output()
		match := majorVersion().FindSubmatch(version)
		if err != nil || match == nil {
			continue
		}
		if major == "" || major == string(match[1]) {
			return bin, nil
		}
		found = true
	}
	if found {
		return "", fmt.Errorf("the database in %s needs PostgreSQL %s: run `apt-get install postgresql-%[2]s`, or set HUBKEEPER_POSTGRES_BIN", dir, major)
	}
	return "", ErrNotInstalled
}

func candidates(configured string) []string {
	if configured != "" {
		return []string{configured}
	}
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin") // The pattern is well formed.
	slices.Reverse(debian)
	if initdb, err := exec.LookPath("initdb"); err == nil {
		return append([]string{filepath.Dir(initdb)}, debian...)
	}
	return debian
}
