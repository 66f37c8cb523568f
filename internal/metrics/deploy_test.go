package metrics

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const alertName = `- alert: (\w+)`

func promtool(t *testing.T, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "promtool", args...)
	cmd.Env = []string{}
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "promtool comes with Debian's prometheus package\n%s", output)
}

func TestEveryAlertHasAUnitTestThatPasses(t *testing.T) {
	assert.Subset(t, captures(t, `alertname="(\w+)"`, read(t, "deploy/alerts_test.yml")), captures(t, alertName, read(t, "deploy/alerts.yml")))
	promtool(t, "test", "rules", "../../deploy/alerts_test.yml")
}

func TestEveryAlertLinksToItsRunbookEntry(t *testing.T) {
	rules, runbook := read(t, "deploy/alerts.yml"), read(t, "docs/runbook.md")
	alerts := captures(t, alertName, rules)
	assert.Equal(t, alerts, captures(t, `(?m)^### (Hubkeeper\w+)$`, runbook))
	anchors := strings.Fields(strings.ToLower(strings.Join(alerts, " ")))
	assert.Equal(t, anchors, captures(t, `runbook_url: \.\./docs/runbook\.md#(\w+)`, rules))
	assert.ElementsMatch(t, anchors, slices.Compact(slices.Sorted(slices.Values(captures(t, `\]\(#(hubkeeper\w+)\)`, runbook)))))
}

func boardQueries(t *testing.T) (queries []string) {
	t.Helper()
	var board struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	require.NoError(t, json.Unmarshal([]byte(read(t, "deploy/grafana.json")), &board, json.MatchCaseInsensitiveNames(true)))
	for _, panel := range board.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, strings.ReplaceAll(target.Expr, "$__rate_interval", "1m"))
		}
	}
	require.NotEmpty(t, queries)
	return queries
}

func TestTheBoardsQueriesAreValid(t *testing.T) {
	rules, path := "groups:\n- name: board\n  rules:\n", filepath.Join(t.TempDir(), "board.yml")
	for i, query := range boardQueries(t) {
		rules += fmt.Sprintf("  - {record: query%d, expr: %q}\n", i, query)
	}
	require.NoError(t, os.WriteFile(path, []byte(rules), 0o600))
	promtool(t, "check", "rules", path)
}

var (
	selector = regexp.MustCompile(prefix + `(\w+)(\{[^}]*\})?`)
	matcher  = regexp.MustCompile(`(\w+)[=!][=~]?"([^"]*)"`)
	grouping = regexp.MustCompile(`(?:by|on) \(([^)]*)\)`)
)

func TestQueriesNameOnlyMetricsLabelsAndValuesThatExist(t *testing.T) {
	series := newRig(t).scrape()
	exists := func(name, label string) bool {
		for s := range series {
			if family, labels, _ := strings.Cut(s, "{"); family == name && strings.Contains(","+labels, ","+label) {
				return true
			}
		}
		return false
	}
	ofPrometheus := func(label string) bool { return label == "job" || label == "instance" }
	for _, query := range slices.Concat(boardQueries(t), captures(t, `expr: (.*)`, read(t, "deploy/alerts.yml")),
		captures(t, "`("+prefix+"[^`]*)`", read(t, "docs/runbook.md"))) {
		for _, selected := range selector.FindAllStringSubmatch(query, -1) {
			name := selected[1]
			assert.True(t, exists(name, ""), "no metric %s: %s", name, query)
			for _, match := range matcher.FindAllStringSubmatch(selected[2], -1) {
				for value := range strings.SplitSeq(match[2], "|") {
					assert.True(t, ofPrometheus(match[1]) || exists(name, fmt.Sprintf("%s=%q", match[1], value)), "no value %s: %s", value, query)
				}
			}
			for _, group := range grouping.FindAllStringSubmatch(query, -1) {
				for label := range strings.SplitSeq(group[1], ", ") {
					assert.True(t, ofPrometheus(label) || exists(name, label+"="), "no label %s: %s", label, query)
				}
			}
		}
	}
}

func TestTheReferenceListsEveryMetric(t *testing.T) {
	families, err := newRig(t).registry.Gather()
	require.NoError(t, err)
	var rows []string
	for _, family := range families {
		var labels []string
		for _, label := range family.GetMetric()[0].GetLabel() {
			labels = append(labels, "`"+label.GetName()+"`")
		}
		kind := strings.ToLower(family.GetType().String())
		rows = append(rows, fmt.Sprintf("| `%s` | %s | %s | %s |", family.GetName(), kind, strings.Join(labels, ", "), family.GetHelp()))
	}
	documented := captures(t, "(?m)^(\\| `"+prefix+".*)$", read(t, "docs/metrics.md"))
	assert.True(t, slices.Equal(rows, documented), "the table in docs/metrics.md should be:\n%s", strings.Join(rows, "\n"))
}
