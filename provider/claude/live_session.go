package claude

import (
	"context"
	"io"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"

	"hubkeeper/provider"
	"hubkeeper/provider/internal/jsonl"
	"hubkeeper/provider/internal/pipe"
	"hubkeeper/provider/internal/wire"
)

const (
	// liveMaxBacklog bounds the bytes kept for a CLI that asks and does not read. It leaves room for a prompt with images.
	liveMaxBacklog  = 32 << 20
	liveEventBuffer = 64
)

// liveSession implements provider.Session.
type liveSession struct {
	id     string
	input  *pipe.Writer
	output pipe.Reader
	events chan provider.Event
	// tools is nil if none are offered.
	tools *toolServer
	// notifying counts events on their way from outside the reader.
	notifying sync.WaitGroup

	mu    sync.Mutex
	ended bool
	// awaited has every prompt sent to this process, and is true until its result.
	awaited map[string]bool
}

type wireObject = map[string]any

func startLiveSession(ctx context.Context, stdio io.ReadWriter, id string, options provider.Options) *liveSession {
	s := &liveSession{id: id, input: pipe.NewWriter(stdio), output: pipe.NewReader(stdio), events: make(chan provider.Event, liveEventBuffer), awaited: map[string]bool{}}
	// The answer is the first thing that the CLI says. Instructions travel here because
	// a command line is limited in length, and any user of the host can read it.
	initialize := wireObject{"subtype": "initialize"}
	if options.Instructions != "" {
		initialize["appendSystemPrompt"] = options.Instructions
	}
	if options.Tools != nil {
		s.tools, initialize["sdkMcpServers"] = newToolServer(options.Tools), []string{toolServerName}
	}
	s.request(initialize)
	go s.read(context.WithoutCancel(ctx))
	return s
}

func (s *liveSession) ID() string { return s.id }

func (s *liveSession) Events() <-chan provider.Event { return s.events }

// Send's priority keeps the prompt out of a turn that the CLI began by itself, whose answer may be for someone else.
func (s *liveSession) Send(prompt provider.Prompt) { s.submit(prompt, "later") }

// Steer's priority has the CLI take the prompt in after the next tool call.
func (s *liveSession) Steer(prompt provider.Prompt) { s.submit(prompt, "next") }

func (s *liveSession) submit(prompt provider.Prompt, priority string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// A process says nothing at all about an id that it has seen. One still awaited will get its result.
	if awaited, seen := s.awaited[prompt.ID]; seen {
		if !awaited && !s.ended {
			s.notifying.Go(func() { s.events <- liveUnanswered(prompt.ID) })
		}
		return
	}
	s.awaited[prompt.ID] = true
	s.enqueue(wireObject{
		"type": "user", "uuid": prompt.ID, "priority": priority,
		"message": wireObject{"role": "user", "content": wireContent(prompt)},
		// This keeps the CLI from running /commands and expanding @files.
		"client_composed": true,
	})
}

func wireContent(prompt provider.Prompt) any {
	if len(prompt.Images) == 0 {
		return prompt.Text
	}
	var blocks []wireObject
	for _, image := range prompt.Images {
		blocks = append(blocks, wireObject{"type": "image", "source": wireObject{"type": "base64", "media_type": image.MediaType, "data": image.Data}})
	}
	return append(blocks, wireObject{"type": "text", "text": prompt.Text})
}

// Interrupt also drops a prompt that the CLI has not begun, which would otherwise run afterwards.
func (s *liveSession) Interrupt() {
	s.request(wireObject{"subtype": "interrupt", "cancel_queued": true})
}

func (s *liveSession) request(request wireObject) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.enqueue(wireObject{"type": "control_request", "request_id": uuid.NewString(), "request": request})
}

// serve answers a request from the CLI, which would wait for ever. We offer tools, but no hooks or dialogs.
func (s *liveSession) serve(ctx context.Context, r wireControlRequest) {
	switch {
	case len(r.RequestID) > wire.MaxID:
	case s.tools != nil && r.Request.Subtype == "mcp_message" && r.Request.Server == toolServerName:
		s.tools.serve(ctx, r.Request.RPC, func(response wireObject) {
			s.respond(wireObject{"subtype": "success", "request_id": r.RequestID, "response": wireObject{"mcp_response": response}})
		})
	default:
		s.respond(wireObject{"subtype": "error", "request_id": r.RequestID, "error": wire.Unattended})
	}
}

func (s *liveSession) respond(response wireObject) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.input.Backlog() < liveMaxBacklog {
		s.enqueue(wireObject{"type": "control_response", "response": response})
	}
}

func (s *liveSession) awaits(promptID string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.awaited[promptID]
}

// settle records that a prompt has its result, and reports whether it was still waiting for one.
func (s *liveSession) settle(promptID string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.awaited[promptID] {
		return false
	}
	s.awaited[promptID] = false
	return true
}

// enqueue needs s.mu held.
func (s *liveSession) enqueue(message wireObject) {
	if !s.ended {
		line, _ := json.Marshal(message, jsonl.Lenient) // Our messages always encode.
		s.input.Line(line)
	}
}

func (s *liveSession) read(ctx context.Context) {
	ctx, endCalls := context.WithCancel(ctx)
	decoder := wireDecoder{session: s, sessionID: s.id, serve: func(r wireControlRequest) { s.serve(ctx, r) }}
	for err := error(nil); err == nil; {
		var line []byte
		line, err = s.output.Line()
		decoder.decode(line)
	}
	s.mu.Lock()
	s.ended = true
	s.mu.Unlock()
	endCalls()
	if s.tools != nil {
		s.tools.calls.Wait()
	}
	s.notifying.Wait()
	close(s.events)
}
