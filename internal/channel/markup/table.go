package markup

import (
	"strings"
	"unicode/utf8"
)

// maxColumn is the most that a table's cell is padded to.
const maxColumn = 40

// align pads a table's cells, so that its bars line up.
func align(source string) string {
	var rows [][]string
	var widths []int
	for line := range strings.Lines(source) {
		// A bar that is part of a cell is shown as a broken one.
		line = strings.ReplaceAll(strings.TrimSpace(line), `\|`, "¦")
		rule := strings.Contains(line, "--") && strings.Trim(line, "|:- ") == ""
		cells := strings.Split(strings.TrimSuffix(line[1:], "|"), "|")
		for column, cell := range cells {
			if column == len(widths) {
				widths = append(widths, 0)
			}
			cells[column] = strings.TrimSpace(cell)
			if !rule {
				widths[column] = min(max(widths[column], utf8.RuneCountInString(cells[column])), maxColumn)
			}
		}
		if rule {
			cells = nil
		}
		rows = append(rows, cells)
	}
	lines := make([]string, len(rows))
	for i, cells := range rows {
		for column, cell := range cells {
			cells[column] += strings.Repeat(" ", max(0, widths[column]-utf8.RuneCountInString(cell)))
		}
		lines[i] = strings.TrimRight(strings.Join(cells, " | "), " ")
		if cells == nil {
			lines[i] = strings.Repeat("-", min(max(3, ruleWidth(widths)), 2*maxColumn))
		}
	}
	return strings.Join(lines, "\n")
}

func ruleWidth(widths []int) (total int) {
	for _, width := range widths {
		total += width + len(" | ")
	}
	return total - len(" | ")
}

// TableRow writes one line of a table in markdown.
func TableRow(cells []string) string {
	var row strings.Builder
	for _, cell := range cells {
		row.WriteString("| " + strings.ReplaceAll(strings.ReplaceAll(strings.TrimSpace(cell), "|", `\|`), "\n", " ") + " ")
	}
	return row.String() + "|"
}
