package claude

import (
	"errors"
	"hash/maphash"
	"slices"
	"time"

	"hubkeeper/provider"
	"hubkeeper/provider/internal/jsonl"
)

// outlineSteps bounds an outline's memory, at about 100 bytes a step. A longer transcript is outlined a stretch at
// a time, so a branch that was abandoned only in a later stretch is read as well.
const outlineSteps = 50_000

// shortLine is about the least that a message takes, in bytes.
const shortLine = 400

// outline says which lines of a stretch of a transcript make up the live conversation.
type outline struct {
	steps   []step
	end     int64
	skipped provider.Skipped
}

type stepKind uint8

const (
	// silentStep only links others.
	silentStep stepKind = iota
	promptStep
	agentStep
	// resultStep is one tool result and nothing else. It is never read again: the step has all that matters of it.
	resultStep
	otherStep
)

const noStep = -1

// step is one record in the tree that parentUuid makes of a transcript.
type step struct {
	start, end int64
	// message is a hash of the API message's id. Its blocks are records of their own.
	message uint64
	parent  int32
	// original is the earlier step that this one repeats, or noStep.
	original  int32
	kind      stepKind
	isMessage bool

	// failed is set on a failed result, and on its call, which has the hash of their id in call.
	failed    bool
	call      uint32
	images    int32
	unixMilli int64
}

// tree collects steps in file order. A parent always stands before its children.
type tree struct {
	seed  maphash.Seed
	steps []step
	byID  map[uint64]int32
}

// newTree starts with room for its steps, as growing to the limit would leave several times their size as garbage.
func newTree(room int64) *tree {
	return &tree{seed: maphash.MakeSeed(), steps: make([]step, 0, room), byID: make(map[uint64]int32, room)}
}

func (t *transcript) outlineFrom(start int64) (outline, error) {
	result := outline{end: t.size}
	own, subagents := newTree(min((t.size-start)/shortLine, outlineSteps)), newTree(0)
	lines := jsonl.NewReader()
	defer lines.Release()
	var r record
	err := lines.Each(t, start, t.size, func(l jsonl.Line) error {
		switch {
		case l.Data == nil:
			result.skipped.Oversized++
		case !r.parse(l.Data):
			if !jsonl.IsBlank(l.Data) {
				result.skipped.Corrupt++
			}
		case r.sidechain:
			subagents.add(&r, l)
		default:
			own.add(&r, l)
		}
		if len(own.steps)+len(subagents.steps) == outlineSteps {
			result.end = l.End
			return jsonl.ErrEnough
		}
		return nil
	})
	if err != nil && !errors.Is(err, jsonl.ErrEnough) {
		return outline{}, err
	}
	// A subagent's own file holds nothing but a sidechain.
	if len(own.steps) == 0 && start == 0 {
		own = subagents
	}
	result.steps = own.live()
	return result, nil
}

func (t *tree) add(r *record, l jsonl.Line) {
	if r.uuid.Word() == nil && !r.isMessage() && !r.absorbed {
		return
	}
	index := int32(len(t.steps))
	s := step{start: l.Start, end: l.End, isMessage: r.isMessage(), original: t.find(r.uuid)}
	// Compaction starts a new chain, and a corrupt line breaks one. What came before is history all the same.
	if s.parent = t.find(r.parent); s.parent == noStep {
		s.parent = t.find(r.logicalParent)
	}
	if s.parent == noStep {
		s.parent = index - 1
	}
	switch {
	case s.original != noStep, !s.isMessage && !r.absorbed:
		s.kind = silentStep
	case r.isAgent():
		s.kind, s.message = agentStep, maphash.Bytes(t.seed, r.messageID)
		if r.messageID == nil {
			s.message = uint64(index)
		}
		s.call = t.callOf(r)
	case r.opensTurn():
		s.kind = promptStep
	case r.isUser() && len(r.blocks) == 1 && r.has("tool_result"):
		s.kind, s.failed, s.images, s.unixMilli = resultStep, r.blocks[0].failed, int32(r.blocks[0].images), r.time().UnixMilli()
		if s.failed {
			t.failCall(t.callOf(r))
		}
	default:
		s.kind = otherStep
	}
	if id := r.uuid.Word(); len(id) > 0 {
		t.byID[maphash.Bytes(t.seed, id)] = index
	}
	t.steps = append(t.steps, s)
}

// callOf is 0 unless the record is one tool call or one result, as the CLI writes them.
func (t *tree) callOf(r *record) uint32 {
	if len(r.blocks) != 1 || r.blocks[0].callID == nil {
		return 0
	}
	return uint32(maphash.Bytes(t.seed, r.blocks[0].callID)) | 1
}

func (t *tree) failCall(call uint32) {
	const reach = 256 // Only parallel calls and their results stand between a call and its result.
	for i := len(t.steps) - 1; call != 0 && i >= max(0, len(t.steps)-reach); i-- {
		if t.steps[i].call == call {
			t.steps[i].failed = true
			return
		}
	}
}

func (t *tree) find(uuid jsonl.Value) int32 {
	if index, ok := t.byID[maphash.Bytes(t.seed, uuid.Word())]; ok {
		return index
	}
	return noStep
}

// live returns the steps that lead to the last message, and those that hang off them without being an alternative:
// the results of parallel tool calls, and the rest of an answer. It uses up the tree.
func (t *tree) live() []step {
	keep := make([]bool, len(t.steps))
	for i, s := range slices.Backward(t.steps) {
		if s.isMessage {
			keep[i] = true
			break
		}
	}
	answers := map[uint64]bool{}
	for i, s := range slices.Backward(t.steps) {
		if !keep[i] {
			continue
		}
		if s.parent != noStep {
			keep[s.parent] = true
		}
		if s.original != noStep {
			keep[s.original] = true
		}
		if s.kind == agentStep {
			answers[s.message] = true
		}
	}
	live := t.steps[:0]
	for i, s := range t.steps {
		alternative := s.kind == promptStep || s.kind == agentStep && !answers[s.message]
		keep[i] = keep[i] || !alternative && (s.parent == noStep || keep[s.parent])
		if keep[i] && s.kind != silentStep {
			live = append(live, s)
		}
	}
	return live
}

// replay visits the live conversation in order: tool results as ready entries, and all else as records.
func (t *transcript) replay(visitRecord func(*record) error, visitResult func(*provider.Entry) error) (provider.Skipped, error) {
	lines := jsonl.NewReader()
	defer lines.Release()
	var (
		skipped provider.Skipped
		r       record
		result  provider.Entry
		unread  []step
	)
	reread := func(l jsonl.Line) error {
		if len(unread) == 0 || !r.parse(l.Data) {
			skipped.Corrupt++ // It changed since it was outlined.
			return nil
		}
		r.refused, unread = unread[0].failed, unread[1:]
		return visitRecord(&r)
	}
	stretch, err := t.firstOutline()
	for ; err == nil; stretch, err = t.outlineFrom(stretch.end) {
		skipped.Corrupt += stretch.skipped.Corrupt
		skipped.Oversized += stretch.skipped.Oversized
		for steps := stretch.steps; len(steps) > 0 && err == nil; {
			n := 1
			if s := steps[0]; s.kind == resultStep {
				result = provider.Entry{Kind: provider.ToolResult, Time: time.UnixMilli(s.unixMilli).UTC(), Failed: s.failed, Images: int(s.images)}
				err = visitResult(&result)
			} else {
				// Neighbouring lines share a read.
				for n < len(steps) && steps[n].kind != resultStep && steps[n].start == steps[n-1].end {
					n++
				}
				unread = steps[:n]
				err = lines.Each(t, s.start, steps[n-1].end, reread)
			}
			steps = steps[n:]
		}
		if err != nil || stretch.end == t.size {
			break
		}
	}
	return skipped, err
}
