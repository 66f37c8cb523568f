package codex

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"hubkeeper/provider"
	"hubkeeper/provider/internal/jsonl"
	"hubkeeper/provider/internal/wire"
)

// liveNotice has the fields that we read of any notification.
type liveNotice struct {
	ThreadID  string         `json:"threadId"`
	TurnID    string         `json:"turnId"`
	Turn      liveTurnReport `json:"turn"`
	Item      liveItem       `json:"item"`
	Delta     string         `json:"delta"`
	Error     liveTurnError  `json:"error"`
	WillRetry bool           `json:"willRetry"`
}

type liveItem struct {
	Type     string `json:"type"`
	ID       string `json:"id"`
	ClientID string `json:"clientId"`
	Text     string `json:"text"`
	Phase    string `json:"phase"`

	Command   string `json:"command"`
	ProcessID string `json:"processId"`
	Actions   []struct {
		Command string `json:"command"`
	} `json:"commandActions"`
	Changes []struct {
		Path string `json:"path"`
	} `json:"changes"`
	Path       string         `json:"path"`
	Query      string         `json:"query"`
	Server     string         `json:"server"`
	Tool       string         `json:"tool"`
	Arguments  jsontext.Value `json:"arguments"`
	DurationMS float64        `json:"durationMs"`
}

// liveItems are the tool calls that have not ended.
type liveItems struct {
	// open are the running turn's, and background the commands that have outlived theirs.
	open, background []liveOpenItem
	// interruptedTurn is the last turn that we interrupted.
	interruptedTurn string
}

type liveOpenItem struct {
	id, turnID, subject string
	// processID is the CLI's own name for a command.
	processID string
}

func (s *liveSession) notice(method string, n liveNotice) {
	if n.ThreadID != s.ID() || max(len(n.Item.ID), len(n.Item.ProcessID), len(n.TurnID)) > wire.MaxID {
		return
	}
	switch method {
	case "turn/started":
		s.turnStarted(n.Turn.ID)
	case "turn/completed":
		s.turnCompleted(n.Turn)
	case "item/started":
		s.itemStarted(n.Item, n.TurnID)
	case "item/completed":
		s.itemCompleted(n.Item)
	case "item/agentMessage/delta":
		s.emit(provider.Text{Text: n.Delta})
	case "thread/name/updated":
		s.emit(provider.Renamed{})
	case "error":
		if failure := n.Error.failure(); n.WillRetry && s.turn != nil && failure.Class.Outage() {
			s.turn.retries++
			s.emit(provider.Retrying{Attempt: s.turn.retries, Failure: *failure})
		}
	}
}

// started describes a tool call. It has no Name for another kind of item.
func (item liveItem) started() provider.ToolStarted {
	tool := provider.ToolStarted{ID: item.ID}
	switch item.Type {
	case "commandExecution":
		tool.Name, tool.Subject, tool.Yields = commandTool, item.Command, true
		if len(item.Actions) == 1 {
			tool.Subject = cmp.Or(item.Actions[0].Command, item.Command) // This one lacks the shell around it.
		}
	case "fileChange":
		if tool.Name = patchTool; len(item.Changes) > 0 {
			tool.Subject = item.Changes[0].Path
		}
	case "imageView":
		tool.Name, tool.Subject = "view_image", item.Path
	case "webSearch":
		tool.Name, tool.Subject = "web_search", item.Query
	case "sleep":
		tool.Name, tool.Timeout = "sleep", wire.Duration(item.DurationMS)
	case "dynamicToolCall":
		tool.Name, tool.Subject = item.Tool, jsonl.Subject(jsonl.Value(item.Arguments))
	case "mcpToolCall":
		tool.Name, tool.Subject = "mcp__"+item.Server+"__"+item.Tool, jsonl.Subject(jsonl.Value(item.Arguments))
	}
	tool.Name, tool.Subject = wire.OneLine(tool.Name), wire.OneLine(tool.Subject)
	return tool
}

func (s *liveSession) modelProduced() {
	s.turn.unheard, s.turn.concluded, s.turn.retries = false, false, 0
	s.emit(provider.Output{})
}

func (s *liveSession) itemStarted(item liveItem, turnID string) {
	tool := item.started()
	if tool.Name == "" || len(s.items.open)+len(s.items.background) >= wire.MaxListed {
		return
	}
	open := liveOpenItem{id: item.ID, turnID: turnID, subject: tool.Subject, processID: item.ProcessID}
	if s.turn == nil || s.turn.id != turnID {
		s.outlive([]liveOpenItem{open}) // A script can go on after its turn.
		return
	}
	s.modelProduced()
	s.items.open = append(s.items.open, open)
	s.emit(tool)
}

func (s *liveSession) itemCompleted(item liveItem) {
	isItem := func(open liveOpenItem) bool { return open.id == item.ID }
	switch {
	case slices.ContainsFunc(s.items.open, isItem):
		s.items.open = slices.DeleteFunc(s.items.open, isItem)
		s.emit(provider.ToolEnded{ID: item.ID})
	case slices.ContainsFunc(s.items.background, isItem):
		s.items.background = slices.DeleteFunc(s.items.background, isItem)
		s.emit(provider.BackgroundTasks{Tasks: s.items.backgroundSubjects(), Untold: true})
		if s.turn == nil {
			s.emit(provider.Result{})
		}
	case s.turn == nil:
	case item.Type == "userMessage":
		s.consume(item.ClientID)
	case item.Type == "contextCompaction":
		s.emit(provider.Compacted{})
	case item.Type == "reasoning":
		s.modelProduced()
	case item.Type == "agentMessage" && item.Phase == partialPhase:
		s.modelProduced()
		s.turn.earlier, s.turn.reply = joinAnswers(s.turn.earlier, item.Text), ""
	case item.Type == "agentMessage":
		s.modelProduced()
		s.turn.reply, s.turn.concluded = item.Text, item.Phase != "commentary"
	}
}

// closeItems ends a turn's tool calls.
func (s *liveSession) closeItems() {
	for _, item := range s.items.open {
		s.emit(provider.ToolEnded{ID: item.id})
	}
	s.outlive(s.items.open)
	s.items.open = nil
}

// outlive makes background tasks of the commands among items, but ends those of an interrupted turn.
func (s *liveSession) outlive(items []liveOpenItem) {
	before := len(s.items.background)
	for _, item := range items {
		switch {
		case item.processID == "":
		case item.turnID == s.items.interruptedTurn:
			s.client.call("thread/backgroundTerminals/terminate", rpcObject{"threadId": s.ID(), "processId": item.processID}, nil)
		default:
			s.items.background = append(s.items.background, item)
		}
	}
	if len(s.items.background) > before {
		s.emit(provider.BackgroundTasks{Tasks: s.items.backgroundSubjects()})
	}
}

func (i *liveItems) backgroundSubjects() (subjects []string) {
	for _, item := range i.background {
		subjects = append(subjects, item.subject)
	}
	return subjects
}
