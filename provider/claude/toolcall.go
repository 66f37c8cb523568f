package claude

import (
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"

	"hubkeeper/internal/plaintext"
	"hubkeeper/provider"
	"hubkeeper/provider/internal/jsonl"
)

// describeCall credits a call that failed with no file and no change to the to-do list.
func describeCall(b block, failed bool, tasks *taskList) provider.Tool {
	var tool provider.Tool
	tool.Name, _ = b.name.Text()
	tool.Subject = jsonl.Subject(b.input)
	if failed {
		return tool
	}
	switch tool.Name {
	case "Read", "NotebookRead":
		tool.File = tool.Subject
	case "Write", "Edit", "MultiEdit", "NotebookEdit":
		tool.File, tool.Writes = tool.Subject, true
	case "TodoWrite", "TaskCreate", "TaskUpdate":
		tool.Todos = tasks.apply(tool.Name, b.input)
	}
	return tool
}

const (
	maxTasks      = 500
	taskTextLimit = 1 << 10
)

// taskList follows the to-do list that newer versions of the CLI change an item at a time, and number from 1.
type taskList struct {
	created int
	ids     []string
	todos   []provider.Todo
}

// apply returns the whole list after a call, or nil if the call did not change it.
func (l *taskList) apply(tool string, input jsonl.Value) []provider.Todo {
	var call struct {
		Todos []struct {
			Content string `json:"content"`
			Status  string `json:"status"`
		} `json:"todos"`
		TaskID  string `json:"taskId"`
		Subject string `json:"subject"`
		Status  string `json:"status"`
	}
	if json.Unmarshal(input, &call, jsonl.Lenient) != nil {
		return nil
	}
	subject := plaintext.Cut(call.Subject, taskTextLimit)
	at := slices.Index(l.ids, call.TaskID)
	switch {
	case tool == "TodoWrite" && call.Todos != nil:
		todos := []provider.Todo{}
		for _, todo := range call.Todos {
			todos = append(todos, provider.Todo{Text: todo.Content, Done: todo.Status == "completed"})
		}
		return todos
	case tool == "TaskCreate" && subject != "":
		if len(l.ids) == maxTasks {
			l.remove(max(0, slices.IndexFunc(l.todos, func(t provider.Todo) bool { return t.Done })))
		}
		l.created++
		l.ids, l.todos = append(l.ids, strconv.Itoa(l.created)), append(l.todos, provider.Todo{Text: subject})
	case tool != "TaskUpdate" || at < 0:
		return nil
	case call.Status == "deleted":
		l.remove(at)
	default:
		if subject != "" {
			l.todos[at].Text = subject
		}
		if call.Status != "" {
			l.todos[at].Done = call.Status == "completed"
		}
	}
	return append([]provider.Todo{}, l.todos...)
}

func (l *taskList) remove(i int) {
	l.ids, l.todos = slices.Delete(l.ids, i, i+1), slices.Delete(l.todos, i, i+1)
}
