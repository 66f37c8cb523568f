package slack

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"hubkeeper/internal/channel/markup"
)

// cell is one of a table, or an element of its rich text.
type cell struct {
	Type     string         `json:"type"`
	Text     string         `json:"text"`
	Number   jsontext.Value `json:"value"`
	URL      string         `json:"url"`
	Emoji    string         `json:"name"`
	User     string         `json:"user_id"`
	Chat     string         `json:"channel_id"`
	Group    string         `json:"usergroup_id"`
	Range    string         `json:"range"`
	Elements []cell         `json:"elements"`
}

// tables writes out those among blocks, each after an empty line. Slack makes one of pasted cells, and leaves it out of the text,
// which the other blocks only repeat. Each is decoded apart, so that an odd one costs only itself.
func tables(blocks jsontext.Value, name namer) string {
	var all []jsontext.Value
	if json.Unmarshal(blocks, &all, lenient()) != nil {
		return ""
	}
	var text strings.Builder
	for _, block := range all {
		var kind struct {
			Type string `json:"type"`
		}
		if json.Unmarshal(block, &kind, lenient()) == nil && kind.Type == "table" {
			text.WriteString("\n\n" + table(block, name))
		}
	}
	return text.String()
}

func table(block jsontext.Value, name namer) string {
	var read struct {
		Rows [][]cell `json:"rows"`
	}
	if json.Unmarshal(block, &read, lenient()) != nil {
		return "[a table that cannot be shown here]"
	}
	lines := make([]string, len(read.Rows))
	for i, row := range read.Rows {
		cells := make([]string, len(row))
		for column, c := range row {
			cells[column] = c.plain(name)
		}
		lines[i] = markup.TableRow(cells)
	}
	return strings.Join(lines, "\n")
}

func (c cell) plain(name namer) string {
	switch c.Type {
	case "link":
		return plainLink(c.URL, c.Text)
	case "emoji":
		return ":" + c.Emoji + ":"
	case "user":
		return plainElement("@"+c.User, name)
	case "channel":
		return plainElement("#"+c.Chat, name)
	case "usergroup", "broadcast":
		return "@" + c.Group + c.Range
	}
	var text strings.Builder
	text.WriteString(cmp.Or(c.Text, string(c.Number)))
	for i, element := range c.Elements {
		if i > 0 && len(element.Elements) > 0 { // A paragraph, or an item of a list.
			text.WriteString("\n")
		}
		text.WriteString(element.plain(name))
	}
	return text.String()
}
