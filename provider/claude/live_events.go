package claude

import (
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"hubkeeper/provider"
	"hubkeeper/provider/internal/jsonl"
	"hubkeeper/provider/internal/sessionfile"
	"hubkeeper/provider/internal/wire"
)

// wireDecoder turns the CLI's output into events. The agent can write there too, so nothing in it is trusted.
type wireDecoder struct {
	session   *liveSession
	serve     func(wireControlRequest)
	sessionID string
	ready     bool
	openTools []wireOpenTool
	inTurn    bool
	// opener is the prompt that most recently began a turn.
	opener string
	// absorbed holds the prompts that joined the running turn. The CLI calls them completed before its result.
	absorbed []string
	// errorKind is the CLI's own name for the API error that this turn's result will report.
	errorKind string
}

type wireOpenTool struct {
	id         string
	ofSubAgent bool
}

type wireEnvelope struct {
	Type      string `json:"type"`
	Subtype   string `json:"subtype"`
	SessionID string `json:"session_id"`
}

type wireMessage struct {
	Message struct {
		Model   string `json:"model"`
		Content []struct {
			Type      string         `json:"type"`
			ID        string         `json:"id"`
			Name      string         `json:"name"`
			ToolUseID string         `json:"tool_use_id"`
			Input     jsontext.Value `json:"input"`
		} `json:"content"`
	} `json:"message"`
	ParentToolUseID string `json:"parent_tool_use_id"`
	Error           string `json:"error"`
}

type wireBashInput struct {
	// The model chooses the type: a number, or a string of digits.
	Timeout jsontext.Value `json:"timeout"`
}

type wirePartial struct {
	Event struct {
		Delta struct {
			Text string `json:"text"`
		} `json:"delta"`
	} `json:"event"`
	ParentToolUseID string `json:"parent_tool_use_id"`
}

type wireResult struct {
	Subtype        string   `json:"subtype"`
	IsError        bool     `json:"is_error"`
	Result         string   `json:"result"`
	Errors         []string `json:"errors"`
	Status         int      `json:"api_error_status"`
	StopReason     string   `json:"stop_reason"`
	TerminalReason string   `json:"terminal_reason"`
	PromptIDs      []string `json:"user_message_uuids"`
}

type wireRetry struct {
	Attempt int     `json:"attempt"`
	DelayMS float64 `json:"retry_delay_ms"`
	Status  int     `json:"error_status"`
	Error   string  `json:"error"`
}

type wireTasks struct {
	Tasks []struct {
		Description string `json:"description"`
		// Ambient tasks are the CLI's own housekeeping.
		Ambient bool `json:"ambient"`
	} `json:"tasks"`
}

type wireLifecycle struct {
	PromptID string `json:"command_uuid"`
	State    string `json:"state"`
}

type wireRequestID struct {
	RequestID string `json:"request_id"`
}

type wireControlRequest struct {
	RequestID string `json:"request_id"`
	Request   struct {
		Subtype string  `json:"subtype"`
		Server  string  `json:"server_name"`
		RPC     wireRPC `json:"message"`
	} `json:"request"`
}

// wireHandle calls handle if line has the shape that it takes.
func wireHandle[T any](line []byte, handle func(T)) {
	var message T
	if json.Unmarshal(line, &message, jsonl.Lenient) == nil {
		handle(message)
	}
}

func (d *wireDecoder) emit(event provider.Event) { d.session.events <- event }

func (d *wireDecoder) decode(line []byte) {
	var envelope wireEnvelope
	if json.Unmarshal(line, &envelope, jsonl.Lenient) != nil || envelope.Type == "" {
		return
	}
	if !d.ready {
		d.ready = true
		d.emit(provider.Ready{})
	}
	switch envelope.Type {
	case "system":
		d.system(envelope, line)
	case "stream_event":
		wireHandle(line, d.partial)
	case "assistant":
		wireHandle(line, d.assistant)
	case "user":
		wireHandle(line, d.toolResults)
	case "result":
		d.follow(envelope.SessionID)
		wireHandle(line, d.result)
	case "command_lifecycle":
		wireHandle(line, d.lifecycle)
	case "control_request":
		var request wireControlRequest
		// Even one of another shape needs its answer.
		if json.Unmarshal(line, &request, jsonl.Lenient) != nil {
			wireHandle(line, func(r wireRequestID) { request = wireControlRequest{RequestID: r.RequestID} })
		}
		d.serve(request)
	}
}

func (d *wireDecoder) system(envelope wireEnvelope, line []byte) {
	switch envelope.Subtype {
	case "init":
		d.inTurn = true
		d.follow(envelope.SessionID)
	case "compact_boundary":
		d.emit(provider.Compacted{})
	case "api_retry":
		wireHandle(line, d.retry)
	case "background_tasks_changed":
		wireHandle(line, d.tasks)
	}
}

func (d *wireDecoder) follow(sessionID string) {
	if sessionID != d.sessionID && sessionfile.IsID(sessionID) {
		d.sessionID = sessionID
		d.emit(provider.SessionChanged{ID: sessionID})
	}
}

func (d *wireDecoder) partial(p wirePartial) {
	if p.Event.Delta.Text != "" && p.ParentToolUseID == "" {
		d.emit(provider.Text{Text: p.Event.Delta.Text})
	}
}

func (d *wireDecoder) assistant(m wireMessage) {
	ofSubAgent := m.ParentToolUseID != ""
	if !ofSubAgent {
		d.errorKind = m.Error
	}
	// The CLI words its errors as messages from the assistant.
	if m.Error != "" || m.Message.Model == "<synthetic>" {
		return
	}
	d.emit(provider.Output{})
	for _, block := range m.Message.Content {
		if block.Type != "tool_use" || len(block.ID) > wire.MaxID || len(d.openTools) == wire.MaxListed {
			continue
		}
		started := provider.ToolStarted{ID: block.ID, Name: wire.OneLine(block.Name), Subject: wire.OneLine(jsonl.Subject(jsonl.Value(block.Input)))}
		if block.Name == "Bash" {
			wireHandle(block.Input, func(input wireBashInput) {
				ms, _ := strconv.ParseFloat(strings.Trim(string(input.Timeout), `"`), 64) // What is no number declares no timeout.
				started.Timeout = wire.Duration(ms)
			})
		}
		d.openTools = append(d.openTools, wireOpenTool{block.ID, ofSubAgent})
		d.emit(started)
	}
}

func (d *wireDecoder) toolResults(m wireMessage) {
	for _, block := range m.Message.Content {
		if block.Type == "tool_result" {
			d.endTools(func(tool wireOpenTool) bool { return tool.id == block.ToolUseID })
		}
	}
}

func (d *wireDecoder) endTools(ended func(wireOpenTool) bool) {
	for _, tool := range d.openTools {
		if ended(tool) {
			d.emit(provider.ToolEnded{ID: tool.id})
		}
	}
	d.openTools = slices.DeleteFunc(d.openTools, ended)
}

func (d *wireDecoder) result(r wireResult) {
	// A tool's result may have been on a line too long to read. A sub-agent's calls can outlast the turn.
	d.endTools(func(tool wireOpenTool) bool { return !tool.ofSubAgent })
	result := provider.Result{PromptIDs: r.PromptIDs, Failure: r.failure(d.errorKind)}
	if result.Failure == nil {
		result.Reply = r.Result
	}
	for _, id := range r.PromptIDs {
		d.session.settle(id)
	}
	for _, id := range d.absorbed {
		if d.session.settle(id) {
			result.PromptIDs = append(result.PromptIDs, id)
		}
	}
	d.inTurn, d.absorbed, d.errorKind = false, nil, ""
	d.emit(result)
}

// lifecycle reports that a prompt is consumed, and ends the turn of one that the CLI is done with and has given no result for.
func (d *wireDecoder) lifecycle(l wireLifecycle) {
	switch {
	case !d.session.awaits(l.PromptID) || slices.Contains(d.absorbed, l.PromptID):
	case l.State == "started":
		if d.inTurn {
			d.absorbed = append(d.absorbed, l.PromptID)
		} else {
			d.opener, d.inTurn = l.PromptID, true
		}
		d.emit(provider.Consumed{PromptID: l.PromptID})
	case l.State == "completed" || l.State == "cancelled":
		d.session.settle(l.PromptID)
		d.emit(liveUnanswered(l.PromptID))
		if l.PromptID == d.opener {
			// The turn is over, and its result could not be read.
			for _, id := range d.absorbed {
				d.session.settle(id)
				d.emit(liveUnanswered(id))
			}
			d.inTurn, d.absorbed = false, nil
		}
	}
}

func (d *wireDecoder) retry(r wireRetry) {
	d.emit(provider.Retrying{Attempt: r.Attempt, Delay: wire.Duration(r.DelayMS), Failure: r.failure()})
}

func (d *wireDecoder) tasks(list wireTasks) {
	var descriptions []string
	for _, task := range list.Tasks {
		if !task.Ambient && len(descriptions) < wire.MaxListed {
			descriptions = append(descriptions, wire.OneLine(task.Description))
		}
	}
	d.emit(provider.BackgroundTasks{Tasks: descriptions})
}
