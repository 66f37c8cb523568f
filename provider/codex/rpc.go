package codex

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"hubkeeper/provider/internal/jsonl"
	"hubkeeper/provider/internal/pipe"
	"hubkeeper/provider/internal/wire"
)

// rpcMaxBacklog bounds the answers kept for a CLI that asks and does not read. It leaves room for a prompt with images.
const rpcMaxBacklog = 64 << 20

// rpcUnwanted are the frequent or bulky notifications that nothing here reads.
var rpcUnwanted = []string{
	"thread/started", "thread/status/changed", "thread/readState/changed", "thread/tokenUsage/updated", "account/rateLimits/updated",
	"turn/diff/updated", "item/commandExecution/outputDelta", "item/fileChange/outputDelta", "item/fileChange/patchUpdated",
	"item/reasoning/summaryTextDelta", "item/reasoning/summaryPartAdded", "item/reasoning/textDelta",
}

type rpcObject = map[string]any

// rpcMessage is a request, a notification, which has no ID, or a response, which has no Method.
type rpcMessage struct {
	ID     jsontext.Value `json:"id"`
	Method string         `json:"method"`
	Params jsontext.Value `json:"params"`
	Result jsontext.Value `json:"result"`
	Error  *rpcError      `json:"error"`
}

// rpcError is the CLI's refusal of a request. Nearly all share one code, so only their words tell them apart.
type rpcError struct {
	Message string `json:"message"`
}

func (e *rpcError) Error() string { return wire.OneLine(e.Message) }

// says is false for nil.
func (e *rpcError) says(words string) bool { return e != nil && strings.Contains(e.Message, words) }

// rpcClient speaks to the app-server. One goroutine may read, one may call and dispatch, and any may respond.
type rpcClient struct {
	output pipe.Reader
	input  *pipe.Writer
	lastID int
	// awaiting has what to do with the response to each request, by its id.
	awaiting map[string]func(rpcMessage)
}

// newRPCClient opens the handshake, whose answer dispatch tells greeted of. The CLI reads in order, so requests may follow it at once.
func newRPCClient(stdio io.ReadWriter, greeted func()) *rpcClient {
	c := &rpcClient{output: pipe.NewReader(stdio), input: pipe.NewWriter(stdio), awaiting: map[string]func(rpcMessage){}}
	c.call("initialize", rpcObject{
		"clientInfo":   rpcObject{"name": "hubkeeper", "version": "1"},
		"capabilities": rpcObject{"experimentalApi": true, "optOutNotificationMethods": rpcUnwanted},
	}, func(rpcMessage) { greeted() })
	c.write(rpcObject{"method": "initialized"})
	return c
}

func (c *rpcClient) write(message rpcObject) {
	line, _ := json.Marshal(message, jsonl.Lenient) // Our messages always encode.
	c.input.Line(line)
}

// call sends a request. If then is set, dispatch gives it the response.
func (c *rpcClient) call(method string, params rpcObject, then func(rpcMessage)) {
	c.lastID++
	if then != nil {
		c.awaiting[strconv.Itoa(c.lastID)] = then
	}
	c.write(rpcObject{"id": c.lastID, "method": method, "params": params})
}

// read returns the next message. The agent can write to the CLI's output too, so nothing in one is trusted.
func (c *rpcClient) read() (rpcMessage, error) {
	for {
		line, err := c.output.Line()
		var message rpcMessage
		if json.Unmarshal(line, &message, jsonl.Lenient) == nil && len(message.ID) <= wire.MaxID && (message.Method != "" || message.ID != nil) {
			return message, nil
		}
		if err != nil {
			return rpcMessage{}, err
		}
	}
}

func (c *rpcClient) dispatch(response rpcMessage) {
	if then, awaited := c.awaiting[string(response.ID)]; awaited {
		delete(c.awaiting, string(response.ID))
		then(response)
	}
}

// ask is a call that waits, for a client that has no other reader. A refusal is an *rpcError.
func (c *rpcClient) ask(method string, params rpcObject) (rpcMessage, error) {
	var response *rpcMessage
	c.call(method, params, func(m rpcMessage) { response = &m })
	for response == nil {
		message, err := c.read()
		if errors.Is(err, io.EOF) {
			return message, fmt.Errorf("%s: Codex ended without an answer", method)
		} else if err != nil {
			return message, fmt.Errorf("%s: %w", method, err)
		}
		if message.Method == "" {
			c.dispatch(message)
		}
	}
	if response.Error != nil {
		return *response, fmt.Errorf("%s: %w", method, response.Error)
	}
	return *response, nil
}

// respond answers a request of the CLI's with a "result" or an "error".
func (c *rpcClient) respond(id jsontext.Value, kind string, body rpcObject) {
	if c.input.Backlog() < rpcMaxBacklog {
		c.write(rpcObject{"id": id, kind: body})
	}
}

// rpcDecode returns as much of a value as has the shape of T.
func rpcDecode[T any](value jsontext.Value) (decoded T) {
	_ = json.Unmarshal(value, &decoded, jsonl.Lenient) // What is missing is the zero value, which every reader allows for.
	return decoded
}

// rpcThread is what thread/start, thread/resume and thread/read return.
type rpcThread struct {
	Thread struct {
		ID   string `json:"id"`
		Name string `json:"name"`
	} `json:"thread"`
}
