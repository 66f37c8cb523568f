// Package scripted is a model API on loopback whose answers come from a function.
// It speaks the Messages API and the Responses API, so one script drives either vendor's real CLI, with no key and no network.
package scripted

import (
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
)

// Key is the only credential that a Model accepts. It is made up and opens nothing else.
const Key = "scripted-model-key"

const (
	bashTool      = "Bash"
	ownToolPrefix = "mcp__hubkeeper__"
)

// Script answers one request; calls may overlap. ctx ends when the client goes away or the model closes,
// so a script plays a hung model by waiting on it.
type Script func(ctx context.Context, r *Request) Reply

// Request is one call for a completion.
type Request struct {
	// Prompt is the newest thing that the user said, without the CLI's reminders and context.
	// It stays the same through that turn's tool calls. It is empty in a turn that the CLI began by itself,
	// as it does when a background task ends.
	Prompt string
	// AfterTool means that the request ends in a tool result, whose text is ToolResult.
	AfterTool  bool
	ToolResult string
	// ToolFailed means that the result is marked as an error.
	ToolFailed bool
	Body       []byte
	// Key is the credential that came with the request.
	Key       string
	SessionID string
	// Responses means that the request came by the Responses API, as Codex's do.
	Responses bool
}

// Reply is the model's answer: text, a tool call, both, or an error.
type Reply struct {
	Text string
	// RawText replaces Text with a JSON string literal that is sent verbatim, such as one with a lone surrogate.
	RawText string
	// Partial makes the text part of the answer, though a tool call follows. Only the Responses API can say so.
	Partial bool
	// Declined has the vendor's filter end the response after its text.
	Declined bool

	// Tool is named as Claude Code names it. For Codex, Bash and the supervisor's tools are translated, and any other
	// name is called as it is, such as view_image.
	Tool  string
	Input map[string]any

	// Status, when set, makes the reply an HTTP error. In the Responses API, ErrorType is the error's code too,
	// and a Status of 200 makes a stream that ends in response.failed.
	Status                  int
	ErrorType, ErrorMessage string
	RetryAfter              time.Duration
	// ErrorDetail is the code in a Messages API error's details.
	ErrorDetail string

	// Usage is nominal when left zero, so that a long history does not make the CLI compact it.
	Usage Usage

	// Pace streams Text a word at a time, with this pause after each.
	Pace time.Duration
	// Pieces, if set, is streamed after Text: each piece leaves at once, and the text ends when the channel closes.
	Pieces <-chan string
	// Stall leaves a stream unfinished after its text, until the client goes away. A plain request gets nothing.
	Stall bool
}

// Usage is the token count that a reply reports. InputTokens leaves out the cached ones, whichever API reports it.
type Usage struct {
	InputTokens      int `json:"input_tokens"`
	OutputTokens     int `json:"output_tokens"`
	CacheReadTokens  int `json:"cache_read_input_tokens"`
	CacheWriteTokens int `json:"cache_creation_input_tokens"`
	// CacheLifetimes splits CacheWriteTokens.
	CacheLifetimes CacheLifetimes `json:"cache_creation,omitzero"`
}

// CacheLifetimes counts the tokens written to the cache, by how long they stay there.
type CacheLifetimes struct {
	FiveMinutes int `json:"ephemeral_5m_input_tokens"`
	Hour        int `json:"ephemeral_1h_input_tokens"`
}

// Say answers with text and ends the turn.
func Say(text string) Reply { return Reply{Text: text} }

// Bash has the agent run a shell command.
func Bash(command string) Reply {
	return Reply{Tool: bashTool, Input: map[string]any{"command": command}}
}

// Call has the agent use one of the supervisor's tools, with arguments given as a JSON object.
func Call(tool, arguments string) Reply {
	reply := Reply{Tool: ownToolPrefix + tool}
	if err := json.Unmarshal([]byte(arguments), &reply.Input); err != nil {
		return badRequest(fmt.Errorf("the script's arguments for %s: %w", tool, err))
	}
	return reply
}

// Fail answers with an API error.
func Fail(status int, errType, message string) Reply {
	return Reply{Status: status, ErrorType: errType, ErrorMessage: message}
}

// Echo is a Script that repeats the prompt.
func Echo(_ context.Context, r *Request) Reply { return Say("You said: " + r.Prompt) }
