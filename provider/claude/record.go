package claude

import (
	"bytes"
	"slices"
	"time"
)

// handOffField marks the two records that Seed writes. It stands at the top level, where no message can reach.
const handOffField = "hubkeeperHandOff"

// record is what matters of one line of a transcript. Its values point into that line.
type record struct {
	kind, uuid, parent, logicalParent, sessionID, timestamp rawValue

	sidechain, meta, compaction, handOff bool
	// submitted means that the text came in as a prompt, whatever it looks like.
	submitted bool
	// origin says who began a turn, if it was not the user.
	origin rawValue

	// synthetic means that the CLI wrote this answer itself, as it does for an API error.
	synthetic             bool
	messageID, stopReason rawValue
	// absorbed means a message that joined a running turn. It keeps its prompt's id in promptID.
	absorbed bool
	promptID rawValue
	blocks   []block
	// refused means that the record's tool call failed. A later line says so, so only a replay sets it.
	refused bool
}

// block is one part of a message. Plain string content reads as one text block.
type block struct {
	kind, text, name, input rawValue
	// callID ties a tool call to its result.
	callID rawValue
	// failed and images describe a tool result.
	failed bool
	images int
}

// maxBlocks bounds the memory that one record takes.
const maxBlocks = 10_000

// parse reads a line into r, and reports whether it was one JSON object.
func (r *record) parse(line []byte) bool {
	*r = record{blocks: r.blocks[:0]}
	s := newSkimmer(line)
	if s.peek() != '{' {
		return false
	}
	for name := range s.members() {
		switch string(name) {
		case "type":
			r.kind = s.value()
		case "uuid":
			r.uuid = s.value()
		case "parentUuid":
			r.parent = s.value()
		case "logicalParentUuid":
			r.logicalParent = s.value()
		case "sessionId":
			r.sessionID = s.value()
		case "timestamp":
			r.timestamp = s.value()
		case "isSidechain":
			r.sidechain = s.value().isTrue()
		case "isMeta":
			r.meta = s.value().isTrue() || r.meta
		case "isCompactSummary":
			r.compaction = s.value().isTrue()
		case "isApiErrorMessage":
			r.synthetic = s.value().isTrue() || r.synthetic
		case handOffField:
			r.handOff = s.value().isTrue()
		case "permissionMode", "promptSource":
			r.submitted = true
		case "origin":
			r.parseOrigin(&s)
		case "message":
			r.parseMessage(&s)
		case "attachment":
			r.parseAttachment(&s)
		}
	}
	r.absorbed = r.absorbed && r.kind.is("attachment")
	if !r.absorbed {
		r.promptID = r.uuid
	}
	return s.atEnd()
}

func (r *record) parseOrigin(s *skimmer) {
	for name := range s.members() {
		if string(name) == "kind" {
			r.origin = s.value()
		}
	}
}

func (r *record) parseMessage(s *skimmer) {
	for name := range s.members() {
		switch string(name) {
		case "id":
			r.messageID = s.value()
		case "model":
			r.synthetic = s.value().is("<synthetic>") || r.synthetic
		case "stop_reason":
			r.stopReason = s.value()
		case "content":
			r.parseContent(s)
		}
	}
}

func (r *record) parseAttachment(s *skimmer) {
	for name := range s.members() {
		switch string(name) {
		case "type":
			r.absorbed = s.value().is("queued_command")
		case "source_uuid":
			r.promptID = s.value()
		case "commandMode":
			if mode := s.value(); mode.is(taskNotification) {
				r.origin = mode
			} else {
				r.submitted = true
			}
		case "isMeta":
			r.meta = s.value().isTrue() || r.meta
		case "prompt":
			r.parseContent(s)
		}
	}
}

var textKind = rawValue(`"text"`)

func (r *record) parseContent(s *skimmer) {
	if s.peek() == '"' {
		r.blocks = append(r.blocks, block{kind: textKind, text: s.value()})
		return
	}
	for more := s.open('[', ']'); more; more = s.advance(']') {
		if len(r.blocks) >= maxBlocks {
			s.fail()
		}
		r.blocks = append(r.blocks, parseBlock(s))
	}
}

func parseBlock(s *skimmer) block {
	var b block
	for name := range s.members() {
		switch string(name) {
		case "type":
			b.kind = s.value()
		case "text":
			b.text = s.value()
		case "name":
			b.name = s.value()
		case "id", "tool_use_id":
			b.callID = s.value()
		case "input":
			b.input = s.value()
		case "is_error":
			b.failed = s.value().isTrue()
		case "content":
			b.images = countImages(s)
		}
	}
	return b
}

func countImages(s *skimmer) int {
	images := 0
	for more := s.open('[', ']'); more; more = s.advance(']') {
		for name := range s.members() {
			if string(name) == "type" && s.value().is("image") {
				images++
			}
		}
	}
	return images
}

// time is zero for an undated record.
func (r *record) time() time.Time {
	var at time.Time
	if at.UnmarshalText(r.timestamp.word()) != nil {
		return time.Time{}
	}
	return at
}

func (r *record) isUser() bool  { return r.kind.is("user") }
func (r *record) isAgent() bool { return r.kind.is("assistant") }

// isMessage reports whether the record is a message of either side, as opposed to bookkeeping.
func (r *record) isMessage() bool { return (r.isUser() || r.isAgent()) && len(r.blocks) > 0 }

func (r *record) has(kind string) bool {
	return slices.ContainsFunc(r.blocks, func(b block) bool { return b.kind.is(kind) })
}

const taskNotification = "task-notification"

// opensTurn reports whether the record gives the agent something new to answer, from anyone.
func (r *record) opensTurn() bool {
	return r.isUser() && !r.compaction && !r.has("tool_result") && (r.origin != nil || r.fromUser())
}

// fromUser reports whether the record holds something that a person said.
func (r *record) fromUser() bool {
	if r.meta || r.compaction || r.origin.is(taskNotification) || !r.isUser() && !r.absorbed {
		return false
	}
	return slices.ContainsFunc(r.blocks, func(b block) bool { return b.kind.is("image") || r.isSpeech(b) })
}

// cliOpenings begin the text that the CLI files under the user's name, and marks in no other way.
var cliOpenings = []string{
	"<task-notification>", "<local-command-", "<command-name>/compact<", "[Request interrupted by user",
	"<bash-stdout>", "<bash-stderr>",
}

// isSpeech reports whether b is text, and not the CLI's own.
func (r *record) isSpeech(b block) bool {
	if !b.kind.is("text") {
		return false
	}
	text := b.text.word()
	// An editor adds what is open or selected to a prompt, in blocks of their own.
	if len(r.blocks) > 1 && (bytes.HasPrefix(text, []byte("<ide_opened_file>")) || bytes.HasPrefix(text, []byte("<ide_selection>"))) {
		return false
	}
	if r.submitted {
		return true
	}
	// Older versions put each reminder in a block of its own.
	if bytes.HasPrefix(text, []byte("<system-reminder>")) && len(r.blocks) > 1 {
		return false
	}
	return !slices.ContainsFunc(cliOpenings, func(opening string) bool { return bytes.HasPrefix(text, []byte(opening)) })
}
