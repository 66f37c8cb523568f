package codex

import (
	"cmp"
	"net/url"
	"path"
	"strings"

	"hubkeeper/internal/lazy"
	"hubkeeper/provider"
	"hubkeeper/provider/internal/jsonl"
)

// The CLI's own tools. The newer models call the others from the JavaScript that they give to scriptTool.
const (
	scriptTool  = "exec"
	commandTool = "exec_command"
	patchTool   = "apply_patch"
	planTool    = "update_plan"
	imageTool   = "view_image"
)

// call is a tool call, and the files that it changes if it is a patch.
type call struct {
	provider.Tool
	patched []string
}

func (c call) isScript() bool { return c.Name == scriptTool }

// describeCall reads a call as the model made it.
func describeCall(f *fields) (c call) {
	name, _ := f.name.Text()
	c.Name = cmp.Or(name, strings.TrimSuffix(string(f.kind.Word()), "_call"))
	text, _ := f.arguments.Text()
	arguments := f.arguments
	if f.kind.Is("function_call") {
		arguments = jsonl.Value(text)
	}
	switch argv := arguments.Member("command"); {
	case f.kind.Is("custom_tool_call"):
		c.Subject = text
	case argv != nil && !argv.IsString():
		c.Subject = commandLine(argv)
	case c.Name == patchTool:
		c.Subject, _ = arguments.Member("input").Text()
	default:
		c.Subject = jsonl.Subject(arguments)
	}
	switch {
	case c.Name == imageTool:
		c.File = c.Subject
	case c.Name == planTool:
		c.Todos = todosIn(arguments.Member("plan"))
	case c.Name == patchTool, strings.HasPrefix(c.Subject, patchTool): // Older models ran it as a command.
		c.Name, c.patched = patchTool, patchedFiles(c.Subject)
	}
	return c
}

// describeRun reads the CLI's account of a call that has ended.
func describeRun(f *fields) (c call) {
	switch string(f.kind.Word()) {
	case "CommandExecution":
		c.Name, c.Subject = commandTool, commandLine(f.command)
		for part := range f.parsed.Elements() {
			if part.Member("type").Is("read") {
				c.File, _ = part.Member("path").Text()
			}
		}
	case "FileChange", "patch_apply_end":
		c.Name = patchTool
		changes := f.changes.Skim()
		for name := range changes.Members() {
			file, _ := jsonl.Value(`"` + string(name) + `"`).Text()
			movedTo, _ := changes.Value().Member("move_path").Text()
			c.patched = append(c.patched, cmp.Or(movedTo, file))
		}
	case "ImageView":
		c.Name = imageTool
		c.File, _ = f.path.Text()
		if address, err := url.Parse(c.File); err == nil && address.Scheme == "file" {
			c.File = address.Path
		}
		c.Subject = c.File
	default:
		c.Name, _ = f.name.Text()
		if server, _ := f.server.Text(); server != "" {
			c.Name = "mcp__" + server + "__" + c.Name
		}
		c.Subject = jsonl.Subject(f.arguments)
	}
	return c
}

// commandLine leaves out the shell that a command is wrapped in.
func commandLine(argv jsonl.Value) string {
	var words []string
	for word := range argv.Elements() {
		text, _ := word.Text()
		words = append(words, text)
	}
	if len(words) == 3 && strings.HasSuffix(path.Base(words[0]), "sh") && (words[1] == "-c" || words[1] == "-lc") {
		return words[2]
	}
	return strings.Join(words, " ")
}

func patchedFiles(patch string) (files []string) {
	for line := range strings.Lines(patch) {
		for _, heading := range []string{"*** Add File: ", "*** Update File: ", "*** Delete File: "} {
			if file, found := strings.CutPrefix(line, heading); found {
				files = append(files, strings.TrimSpace(file))
			}
		}
	}
	return files
}

func todosIn(plan jsonl.Value) []provider.Todo {
	if plan.IsNull() {
		return nil
	}
	todos := []provider.Todo{}
	for item := range plan.Elements() {
		text, _ := item.Member("step").Text()
		todos = append(todos, provider.Todo{Text: text, Done: item.Member("status").Is("completed")})
	}
	return todos
}

var planStep = lazy.Regexp(`step"?\s*:\s*("(?:[^"\\]|\\.)*")\s*,\s*"?status"?\s*:\s*"(\w+)"`)

// todosInScript finds a plan that a script spells out.
func todosInScript(c call) (todos []provider.Todo) {
	start := strings.LastIndex(c.Subject, "tools."+planTool+"(")
	if !c.isScript() || start < 0 {
		return nil
	}
	for _, match := range planStep().FindAllStringSubmatch(c.Subject[start:], -1) {
		text, _ := jsonl.Value(match[1]).Text()
		todos = append(todos, provider.Todo{Text: text, Done: match[2] == "completed"})
	}
	return todos
}

// The CLI does not store whether a call succeeded, only what it told the model: at the start of that, or in the
// oldest versions at the end.
var (
	failedOpening = lazy.Regexp(`^"(Exit code: -?[1-9]|(Chunk ID: \w+\\n)?Wall time: [^\\]*\\nProcess exited with code -?[1-9]|` +
		`Script failed|aborted|unsupported |apply_patch verification failed|failed |execution error)`)
	failedEnding = lazy.Regexp(`\\"metadata\\":\{\\"exit_code\\":-?[1-9]`)
)

func reportsFailure(output jsonl.Value) bool {
	const reach = 128
	return failedOpening().Match(output[:min(reach, len(output))]) || failedEnding().Match(output[max(0, len(output)-reach):])
}
