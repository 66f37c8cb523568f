package claude

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"hubkeeper/provider"
	"hubkeeper/provider/internal/toolcalls"
	"hubkeeper/provider/internal/wire"
)

// toolServerName makes the model know a tool as mcp__hubkeeper__NAME.
const toolServerName = "hubkeeper"

// wireRPC is an MCP request or notification.
type wireRPC struct {
	ID     jsontext.Value `json:"id"`
	Method string         `json:"method"`
	Params struct {
		ProtocolVersion string         `json:"protocolVersion"`
		Name            string         `json:"name"`
		Arguments       jsontext.Value `json:"arguments"`
	} `json:"params"`
}

// toolServer is an MCP server whose messages travel on the CLI's control channel.
type toolServer struct {
	tools provider.Toolbox
	calls *toolcalls.Pool
}

func newToolServer(tools provider.Toolbox) *toolServer {
	return &toolServer{tools: tools, calls: toolcalls.NewPool(tools)}
}

// serve calls respond once, and does not wait for a tool.
func (t *toolServer) serve(ctx context.Context, request wireRPC, respond func(wireObject)) {
	id := request.ID
	if len(id) == 0 || len(id) > wire.MaxID {
		id = jsontext.Value("0") // The CLI waits for an answer even to a notification.
	}
	answer := func(result wireObject) { respond(wireObject{"jsonrpc": "2.0", "id": id, "result": result}) }
	switch {
	case len(request.ID) == 0, request.Method == "ping":
		answer(wireObject{})
	case request.Method == "initialize":
		answer(wireObject{
			"protocolVersion": wire.OneLine(request.Params.ProtocolVersion), "capabilities": wireObject{"tools": wireObject{}},
			"serverInfo": wireObject{"name": toolServerName, "version": "1"},
		})
	case request.Method == "tools/list":
		answer(wireObject{"tools": t.list()})
	case request.Method == "tools/call":
		t.calls.Start(ctx, request.Params.Name, request.Params.Arguments, func(text string, err error) { answer(toolResult(text, err)) })
	default:
		respond(wireObject{"jsonrpc": "2.0", "id": id, "error": wireObject{"code": wire.MethodNotFound, "message": "no such method"}})
	}
}

func (t *toolServer) list() (tools []wireObject) {
	for _, tool := range t.tools.List() {
		tools = append(tools, wireObject{
			"name": tool.Name, "description": tool.Description, "inputSchema": jsontext.Value(tool.Schema),
			// Otherwise the model has to search for a tool before it can call it.
			"_meta": wireObject{"anthropic/alwaysLoad": true},
		})
	}
	return tools
}

func toolResult(text string, err error) wireObject {
	if err != nil {
		text = err.Error()
	}
	return wireObject{"content": []wireObject{{"type": "text", "text": text}}, "isError": err != nil}
}
