package codex

import (
	"slices"
	"strings"

	"hubkeeper/provider"
	"hubkeeper/provider/internal/jsonl"
)

// partialPhase marks an agent's message as part of its answer, which more work may follow.
const partialPhase = "partial_answer"

func joinAnswers(earlier, later string) string {
	if earlier == "" {
		return later
	}
	return strings.TrimSpace(earlier + "\n\n" + later)
}

// readMessage returns the text and the images of a message in any of its forms. It leaves out the parts that drop
// accepts, and reports false if the text is corrupt.
func readMessage(f *fields, drop func(string) bool) (entry provider.Entry, ok bool) {
	var parts []string
	ok = true
	add := func(value jsonl.Value) {
		text, sound := value.Text()
		if ok = ok && sound; text != "" && (drop == nil || !drop(text)) {
			parts = append(parts, text)
		}
	}
	add(f.message)
	for part := range f.content.Elements() {
		if isImage(part) {
			entry.Images++
		} else {
			add(part.Member("text"))
		}
	}
	for _, list := range []jsonl.Value{f.images, f.localImages} {
		for range list.Elements() {
			entry.Images++
		}
	}
	entry.Text = strings.Join(parts, "\n")
	return entry, ok
}

func isImage(part jsonl.Value) bool {
	kind := part.Member("type")
	return kind.Is("image") || kind.Is("local_image") || kind.Is("input_image")
}

// contextOpenings begin the text that the CLI files under the user's name, and that older versions mark in no other way.
var contextOpenings = []string{
	"<environment_context>", "<user_instructions>", "# AGENTS.md instructions", "<turn_aborted>", "<user_shell_command>",
	"<skill>", "<subagent_notification>", "<image name=", "<image>", "</image>",
}

func isContext(text string) bool {
	text = strings.TrimLeft(text, " \n")
	return slices.ContainsFunc(contextOpenings, func(opening string) bool { return strings.HasPrefix(text, opening) })
}

// source says where a message to the model came from. It is empty in older rollouts.
func source(f *fields) string {
	for kind := range f.passthrough.Member("content_item_kinds").Elements() {
		return string(kind.Word())
	}
	return ""
}

// isInjected reports whether a client put this message into the history, as Seed does.
func isInjected(f *fields) bool { return f.role.Is("user") && source(f) == "unknown" }

// isSpoken reports whether a message to the model may be a person's.
func isSpoken(f *fields) bool {
	from := source(f)
	return f.role.Is("user") && (from == "" || strings.HasPrefix(from, "user."))
}

// withoutEditorContext drops the list of open files that an editor puts before a request.
func withoutEditorContext(text string) string {
	if strings.HasPrefix(text, "# Context from my IDE setup:") {
		if _, request, found := strings.Cut(text, "## My request for Codex:\n"); found {
			return request
		}
	}
	return text
}

// withoutPreamble drops the line with which the CLI introduces a summary to the model.
func withoutPreamble(summary string) string {
	if strings.HasPrefix(summary, "Another language model ") {
		_, summary, _ = strings.Cut(summary, "\n")
	}
	return summary
}
