// Package sample makes up Claude Code transcripts, which the real CLI resumes, for the demo, tests and benchmarks.
// They tell of a hub that looks after a team's releases.
package sample

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"image"
	"image/png"
	"io"
	"math/rand/v2"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"
)

// Spec describes a session. The same Spec gives the same bytes.
type Spec struct {
	Seed uint64
	// Bytes is the least size. The last turn goes a little past it, and there is always one.
	Bytes int64
	// Started dates the first entry, and the others are spread over Span.
	Started time.Time
	Span    time.Duration
	// ImageShare is the part of the file, from 0 to 1, that is base64 screenshots.
	ImageShare float64
	// Title and Tag, if set, stand mid-file, where a reader of only the head and the tail misses them.
	Title, Tag string
	// NamesAt is how far into the file they stand, from 0 to 1. Zero means the middle.
	NamesAt float64
}

// Facts are true of a session that was written.
type Facts struct {
	ID    string
	Bytes int64
	Turns int
	// These are single lines of ASCII, each of which occurs in that message and no other.
	FirstQuestion, LastQuestion, LastAnswer string
}

// Session writes a transcript to w.
func Session(w io.Writer, spec Spec) (Facts, error) {
	var seed [32]byte
	binary.LittleEndian.PutUint64(seed[:], spec.Seed)
	noise := rand.NewChaCha8(seed)
	s := &session{spec: spec, out: bufio.NewWriterSize(w, 256<<10), noise: noise, random: rand.New(noise)}
	s.facts.ID = s.newID()
	s.turn()
	s.growTo(int64(cmp.Or(spec.NamesAt, 0.5) * float64(spec.Bytes)))
	if spec.Title != "" {
		s.write(nameRecord{Type: "custom-title", CustomTitle: spec.Title, SessionID: s.facts.ID})
	}
	if spec.Tag != "" {
		s.write(nameRecord{Type: "tag", Tag: spec.Tag, SessionID: s.facts.ID})
	}
	s.growTo(spec.Bytes)
	if s.err != nil {
		return Facts{}, s.err
	}
	return s.facts, s.out.Flush()
}

type session struct {
	spec       Spec
	facts      Facts
	out        *bufio.Writer
	err        error
	noise      *rand.ChaCha8
	random     *rand.Rand
	parent     *string
	imageBytes int64
}

func (s *session) growTo(size int64) {
	for s.err == nil && s.facts.Bytes < size {
		s.turn()
	}
}

func (s *session) turn() {
	s.facts.Turns++
	service := services[s.random.IntN(len(services))]
	build := fmt.Sprintf("%s build %d", service, 4000+s.facts.Turns)
	step := s.routine(service, build)
	switch {
	case s.facts.Turns == 1:
		step = opening
	case float64(s.imageBytes) < s.spec.ImageShare*float64(s.facts.Bytes):
		step = dashboard(service, build)
	}
	s.facts.FirstQuestion, s.facts.LastQuestion, s.facts.LastAnswer = opening.question, step.question, step.answer

	callID := "toolu_" + s.newID()[24:]
	result := block{Type: "tool_result", ToolUseID: callID}
	// The CLI stores each result twice: once for the model, and once for its own display.
	var display any
	if step.tool == "Read" {
		shot := s.screenshot()
		result.Content = []block{{Type: "image", Source: &imageSource{Type: "base64", Data: shot, MediaType: "image/png"}}}
		display = map[string]any{"type": "image", "file": map[string]any{"base64": shot, "type": "image/png"}}
	} else {
		log := s.log(service)
		result.Content, display = log, map[string]string{"stdout": log, "stderr": ""}
	}
	s.message(message{Role: "user", Content: step.question}, nil)
	s.reply("tool_use", block{Type: "tool_use", ID: callID, Name: step.tool, Input: step.input})
	s.message(message{Role: "user", Content: []block{result}}, display)
	s.reply("end_turn", block{Type: "text", Text: step.answer + "\n\n" + s.remarks()})
}

// screenshot is a PNG of noise, which compresses as badly as a real one. Small sessions get small pictures.
func (s *session) screenshot() []byte {
	side := int(min(max(s.spec.Bytes>>14, 16), 240))
	picture := image.NewNRGBA(image.Rect(0, 0, side, side))
	_, _ = s.noise.Read(picture.Pix) // It cannot fail.
	var file bytes.Buffer
	if err := (&png.Encoder{CompressionLevel: png.NoCompression}).Encode(&file, picture); err != nil {
		s.err = err
	}
	s.imageBytes += 2 * int64(file.Len()) * 4 / 3
	return file.Bytes()
}

func (s *session) reply(stopReason string, content block) {
	s.message(message{
		ID: "msg_" + s.newID()[24:], Type: "message", Role: "assistant", Model: "claude-opus-5-5",
		Content: []block{content}, StopReason: stopReason,
	}, nil)
}

func (s *session) message(m message, display any) {
	id := s.newID()
	progress := min(1, float64(s.facts.Bytes)/float64(max(s.spec.Bytes, 1)))
	at := s.spec.Started.Add(time.Duration(progress * float64(s.spec.Span)))
	s.write(messageRecord{
		ParentUUID: s.parent, Type: m.Role, Message: m, UUID: id, Timestamp: at.UTC().Format("2006-01-02T15:04:05.000Z"),
		ToolUseResult: display, Cwd: "/workspace", SessionID: s.facts.ID, Version: "2.1.328",
	})
	s.parent = &id
}

func (s *session) write(record any) {
	if s.err != nil {
		return
	}
	var line []byte
	if line, s.err = json.Marshal(record, json.Deterministic(true)); s.err == nil {
		s.facts.Bytes += int64(len(line)) + 1
		_, s.err = s.out.Write(append(line, '\n'))
	}
}

func (s *session) newID() string {
	return uuid.Must(uuid.NewRandomFromReader(s.noise)).String()
}

type nameRecord struct {
	Type        string `json:"type"`
	CustomTitle string `json:"customTitle,omitzero"`
	Tag         string `json:"tag,omitzero"`
	SessionID   string `json:"sessionId"`
}

type messageRecord struct {
	ParentUUID    *string `json:"parentUuid"`
	IsSidechain   bool    `json:"isSidechain"`
	Type          string  `json:"type"`
	Message       message `json:"message"`
	UUID          string  `json:"uuid"`
	Timestamp     string  `json:"timestamp"`
	ToolUseResult any     `json:"toolUseResult,omitzero"`
	Cwd           string  `json:"cwd"`
	SessionID     string  `json:"sessionId"`
	Version       string  `json:"version"`
}

type message struct {
	ID         string `json:"id,omitzero"`
	Type       string `json:"type,omitzero"`
	Role       string `json:"role"`
	Model      string `json:"model,omitzero"`
	Content    any    `json:"content"`
	StopReason string `json:"stop_reason,omitzero"`
}

type block struct {
	Type      string            `json:"type"`
	Text      string            `json:"text,omitzero"`
	ID        string            `json:"id,omitzero"`
	Name      string            `json:"name,omitzero"`
	Input     map[string]string `json:"input,omitzero"`
	ToolUseID string            `json:"tool_use_id,omitzero"`
	Content   any               `json:"content,omitzero"`
	Source    *imageSource      `json:"source,omitzero"`
}

type imageSource struct {
	Type      string `json:"type"`
	Data      []byte `json:"data"`
	MediaType string `json:"media_type"`
}
