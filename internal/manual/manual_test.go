// Package manual_test holds the docs together.
package manual_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const root = "../.."

var (
	link        = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.+)$`)
	code        = regexp.MustCompile("(?s)```.*?```|`[^`\n]*\\]\\([^`\n]*`")
	notInAnchor = regexp.MustCompile(`[^\w -]`)
)

func prose(t *testing.T, page string) string {
	text, err := os.ReadFile(page)
	require.NoError(t, err)
	return code.ReplaceAllString(string(text), "")
}

func pages(t *testing.T) []string {
	found, err := filepath.Glob(root + "/docs/*.md")
	require.NoError(t, err)
	require.NotEmpty(t, found)
	return found
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	for _, page := range append(pages(t), root+"/README.md", root+"/CHANGELOG.md") {
		for _, found := range link.FindAllStringSubmatch(prose(t, page), -1) {
			target, anchor := page, found[2]
			if found[1] != "" {
				target = filepath.Join(filepath.Dir(page), found[1])
			}
			if _, err := os.Stat(target); !assert.NoError(t, err, page) || anchor == "" {
				continue
			}
			var anchors []string
			for _, title := range heading.FindAllStringSubmatch(prose(t, target), -1) {
				anchors = append(anchors, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-"))
			}
			assert.Contains(t, anchors, anchor, "%s links to %s", page, target)
		}
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	_, index, _ := strings.Cut(prose(t, root+"/README.md"), "## Docs")
	for _, page := range pages(t) {
		assert.True(t, strings.Contains(index, "(docs/"+filepath.Base(page)+")"), page)
	}
}
