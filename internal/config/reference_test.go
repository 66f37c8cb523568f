package config

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite the table in docs/configuration.md")

func TestTheReferenceMatchesTheSettings(t *testing.T) {
	const path = "../../docs/configuration.md"
	page, err := os.ReadFile(path)
	require.NoError(t, err)
	table := regexp.MustCompile(`(?m)^\| Variable \|.*\n(\|.*\n)*`)
	if *update {
		page = table.ReplaceAllLiteral(page, []byte(reference()))
		require.NoError(t, os.WriteFile(path, page, 0o644))
	}
	require.Equal(t, reference(), string(table.Find(page)), "run `go test ./internal/config -update`")
}

func reference() string {
	var table strings.Builder
	table.WriteString("| Variable | Default | Meaning |\n|---|---|---|\n")
	for _, s := range settings(&Config{}) {
		name, fallback := "`"+s.name+"`", s.fallback
		if s.secret {
			name += " (secret)"
		}
		if s.derive == nil && fallback != "" {
			fallback = "`" + fallback + "`"
		}
		fmt.Fprintf(&table, "| %s | %s | %s |\n", name, fallback, s.help)
	}
	return table.String()
}
