// Package sample makes up transcripts of either provider, which the real CLIs resume, for the demo, tests and benchmarks.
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

	"hubkeeper/provider"
)

// Spec describes a session. The same Spec gives the same bytes.
type Spec struct {
	// Provider is Claude unless it is set.
	Provider provider.Name
	Seed     uint64
	// Bytes is the least size. The last turn goes a little past it, and there is always one.
	Bytes int64
	// Started dates the first entry, and the others are spread over Span.
	Started time.Time
	Span    time.Duration
	// ImageShare is the part of the file, from 0 to 1, that is base64 screenshots.
	ImageShare float64
	// ProseBytes, if set, is about how much made-up prose each answer has. Commands then print nothing.
	ProseBytes int
	// Title and Tag, if set, stand mid-file, where a reader of only the head and the tail misses them.
	// A Codex rollout holds neither: Store puts its title in the home's index.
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
	s.format = &claude{session: s}
	if spec.Provider == provider.Codex {
		s.format = &codex{session: s}
	}
	s.turn()
	s.growTo(int64(cmp.Or(spec.NamesAt, 0.5) * float64(spec.Bytes)))
	s.format.names()
	s.growTo(spec.Bytes)
	if s.err != nil {
		return Facts{}, s.err
	}
	return s.facts, s.out.Flush()
}

// format writes the story as one vendor's CLI does.
type format interface {
	tell(step step, service string)
	names()
}

type session struct {
	spec       Spec
	facts      Facts
	out        *bufio.Writer
	err        error
	noise      *rand.ChaCha8
	random     *rand.Rand
	format     format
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
	s.format.tell(step, service)
}

// screenshot is a PNG of noise, which compresses as badly as a real one. Small sessions get small pictures.
func (s *session) screenshot(copies int64) []byte {
	side := int(min(max(s.spec.Bytes>>14, 16), 240))
	picture := image.NewNRGBA(image.Rect(0, 0, side, side))
	_, _ = s.noise.Read(picture.Pix) // It cannot fail.
	var file bytes.Buffer
	if err := (&png.Encoder{CompressionLevel: png.NoCompression}).Encode(&file, picture); err != nil {
		s.err = err
	}
	s.imageBytes += copies * int64(file.Len()) * 4 / 3
	return file.Bytes()
}

// now is as far into the span as the file is into its size.
func (s *session) now() string {
	progress := min(1, float64(s.facts.Bytes)/float64(max(s.spec.Bytes, 1)))
	return s.spec.Started.Add(time.Duration(progress * float64(s.spec.Span))).UTC().Format("2006-01-02T15:04:05.000Z")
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
