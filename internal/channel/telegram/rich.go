package telegram

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-telegram/bot/models"

	"hubkeeper/internal/channel/markup"
)

// richText is a string, an array of rich texts, or an object with a type and, for most types, a rich text.
type richText any

// richBlock is a rich message, or any of its blocks, list items and table cells. It is read by its fields more than by its
// type, so that a type yet to come keeps its words.
type richBlock struct {
	Type       string           `json:"type"`
	Summary    richText         `json:"summary"`
	Text       richText         `json:"text"`
	Caption    richText         `json:"caption"`
	Credit     richText         `json:"credit"`
	Expression string           `json:"expression"`
	Language   string           `json:"language"`
	Label      string           `json:"label"`
	HasBox     bool             `json:"has_checkbox"`
	Checked    bool             `json:"is_checked"`
	Blocks     []richBlock      `json:"blocks"`
	Items      []richBlock      `json:"items"`
	Cells      [][]richBlock    `json:"cells"`
	Location   *models.Location `json:"location"`
	media
}

// richReader puts one rich message into plain text, and notes what else it finds there.
type richReader struct {
	me        *models.User
	messageID string
	mentioned bool
	files     []file
}

func (r *richReader) block(b richBlock) string {
	text := r.text(b.Text)
	switch b.Type {
	case "anchor":
		return ""
	case "divider":
		return "---"
	case "pre":
		text = "```" + b.Language + "\n" + text + "\n```"
	}
	lines := []string{r.text(b.Summary), text, b.Expression, r.blocks(b.Blocks)}
	for _, item := range b.Items {
		lines = append(lines, r.item(item))
	}
	for _, row := range b.Cells {
		lines = append(lines, r.row(row))
	}
	if attached, ok := b.attachment(fmt.Sprint(r.messageID, "-", len(r.files)+1)); ok {
		r.files, lines = append(r.files, attached), append(lines, "[file "+attached.Name+"]")
	}
	lines = append(lines, (&message{Location: b.Location}).describe())
	body := filledLines(lines...)
	if body == "" && b.Text == nil && len(b.Blocks) == 0 {
		body = "[a part that cannot be shown here]"
	}
	if strings.HasSuffix(b.Type, "quote") {
		body = "> " + strings.ReplaceAll(body, "\n", "\n> ")
	}
	return filledLines(body, r.text(b.Caption), r.text(b.Credit))
}

func (r *richReader) blocks(blocks []richBlock) string {
	lines := make([]string, len(blocks))
	for i, b := range blocks {
		lines[i] = r.block(b)
	}
	return filledLines(lines...)
}

func (r *richReader) item(item richBlock) string {
	marker := cmp.Or(item.Label, "-") + " "
	if item.Checked {
		marker += "[x] "
	} else if item.HasBox {
		marker += "[ ] "
	}
	return marker + strings.ReplaceAll(r.blocks(item.Blocks), "\n", "\n  ")
}

func (r *richReader) row(row []richBlock) string {
	cells := make([]string, len(row))
	for i, cell := range row {
		cells[i] = r.text(cell.Text)
	}
	return markup.TableRow(cells)
}

func (r *richReader) text(text richText) string {
	switch text := text.(type) {
	case string:
		return text
	case []any:
		var joined strings.Builder
		for _, piece := range text {
			joined.WriteString(r.text(piece))
		}
		return joined.String()
	case map[string]any:
		return r.span(text)
	default:
		return ""
	}
}

// span does as readText does with an entity.
func (r *richReader) span(span map[string]any) string {
	words := r.text([]any{span["text"], span["alternative_text"], span["expression"], span["button"]})
	kind := models.MessageEntityType(r.text(span["type"]))
	user, _ := span["user"].(map[string]any)
	id, _ := user["id"].(float64) // An id has at most 52 bits.
	if rest, mentions := withoutMention(words, kind, int64(id), r.me); mentions {
		r.mentioned = true
		return rest
	}
	if link := r.text(span["url"]); link != "" && link != words {
		words += " (" + link + ")"
	}
	return filledLines(words, r.text(span["credit"]))
}

func filledLines(lines ...string) string {
	return strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "\n")
}
