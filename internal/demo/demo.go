// Package demo tells hubkeeper's story on a throwaway installation. All that it prints was observed.
package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"hubkeeper/internal/config"
	"hubkeeper/internal/plaintext"
	"hubkeeper/internal/sample"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/stage"
	"hubkeeper/internal/store"
)

const (
	ceiling      = "3s"
	hub          = "release"
	greeting     = "Hello! Who are you running as?"
	followUp     = "Where were we?"
	summaryLines = 12
	storyLimit   = 3 * time.Minute
)

type story struct {
	*stage.Stage
	out     io.Writer
	session bytes.Buffer
	facts   sample.Facts
}

// Run tells the story to out, and leaves nothing behind. shim is the path of a static hubkeeper binary.
func Run(ctx context.Context, caller config.Environment, shim string, out io.Writer) (err error) {
	ctx, cancel := context.WithTimeout(ctx, storyLimit)
	defer cancel()
	s := &story{out: out}
	const age = 9 * 24 * time.Hour
	s.facts, err = sample.Session(&s.session, sample.Spec{
		Seed: 1, Bytes: 28 << 20, Started: time.Now().Add(-age), Span: age, ImageShare: 0.55, Title: "Release checklist", Tag: "release",
	})
	if err != nil {
		return err
	}
	s.say("hubkeeper demo. The model is scripted, so no key is needed and nothing leaves this machine.")
	s.say("The supervisor, PostgreSQL, the sandbox and the Claude Code CLI are real.")
	if s.Stage, err = stage.New(ctx, caller, config.Environment{"HUBKEEPER_IDLE_CEILING": ceiling}, shim, s.script); err != nil {
		return err
	}
	for _, scene := range []func(context.Context) error{s.answer, s.moveIn, s.rotate, s.showArchive, s.sleep} {
		if err := scene(ctx); err != nil {
			return errors.Join(err, s.Strike())
		}
	}
	if err := s.Strike(); err != nil {
		return err
	}
	s.say("\nThe demo has stopped and removed all that it started. With a key: `hubkeeper image build`, then `hubkeeper serve`.")
	return nil
}

// script answers from what the request really holds.
func (s *story) script(_ context.Context, r *scripted.Request) scripted.Reply {
	switch {
	case r.Prompt == greeting && !r.AfterTool:
		// A declared timeout keeps the demo's short ceiling from ending the command on a busy machine.
		return scripted.Reply{Tool: "Bash", Input: map[string]any{"command": `echo "user $(id -u), in $PWD"`, "timeout": time.Minute.Milliseconds()}}
	case r.Prompt == greeting:
		return scripted.Say("My shell says: " + strings.TrimSpace(r.ToolResult) + ".")
	case bytes.Contains(r.Body, []byte(s.facts.LastQuestion)):
		return scripted.Say(fmt.Sprintf("The last thing you asked was %q.", s.facts.LastQuestion))
	default:
		return scripted.Say("I have no memory of that.")
	}
}

func (s *story) say(format string, args ...any) {
	_, _ = fmt.Fprintln(s.out, plaintext.Printable(fmt.Sprintf(format, args...))) // With nobody reading, the story still has to end and clean up.
}

func (s *story) send(ctx context.Context, name, text string) error {
	s.say("   $ hubkeeper send %s %q", name, text)
	began := time.Now()
	message, err := s.Post(ctx, name, text, "", time.Minute)
	if err != nil {
		return err
	}
	if message.Status != store.Answered {
		return fmt.Errorf("the message is %s: %s%s", message.Status, message.Error, message.Notice)
	}
	s.say("   %s  (%.1f s)", message.Reply, time.Since(began).Seconds())
	return nil
}

func (s *story) answer(ctx context.Context) error {
	s.say("\n1. A message wakes a hub's container, and the agent answers.")
	return s.send(ctx, "ops", greeting)
}

func (s *story) moveIn(ctx context.Context) error {
	s.say("\n2. Another hub has worked for 9 days, and more than half its transcript is screenshots.")
	s.say("   Every resume would load and send all of it. This is how hubs go silent.")
	s.say("   $ hubkeeper import %s session.jsonl", hub)
	imported, err := s.Import(ctx, hub, &s.session)
	if err != nil {
		return err
	}
	s.say("   %s, %d exchanges, titled %q", humanize.IBytes(uint64(imported.Session.Bytes)), s.facts.Turns, imported.Title)
	return nil
}

func (s *story) rotate(ctx context.Context) error {
	s.say("\n3. That is over the size cap, so the next message rotates the session first. A hand-off carries the memory over.")
	if err := s.send(ctx, hub, followUp); err != nil {
		return err
	}
	largest := 0
	for _, request := range s.Model.Requests() {
		largest = max(largest, len(request.Body))
	}
	s.say("   The largest request to the model was %s.", humanize.IBytes(uint64(largest)))
	return nil
}

func (s *story) showArchive(ctx context.Context) error {
	shown, err := s.Conversation(ctx, hub)
	if err != nil {
		return err
	}
	if len(shown.Archives) == 0 {
		return errors.New("the session was not rotated")
	}
	summary, err := os.ReadFile(shown.Archives[0].Markdown)
	if err != nil {
		return err
	}
	s.say("\n4. Generation %d is %s, and has kept the title %q and the tag %q.",
		shown.Session.Generation, humanize.IBytes(uint64(shown.Session.Bytes)), shown.Title, shown.Tag)
	s.say("   The original is kept, beside a summary that people and the agent can search. It begins:\n")
	lines := strings.SplitN(string(summary), "\n", summaryLines+1)
	for _, line := range lines[:min(len(lines), summaryLines)] {
		s.say("   | %s", line)
	}
	return nil
}

func (s *story) sleep(ctx context.Context) error {
	s.say("\n5. The sweeper stops a container at the idle ceiling: 30 minutes by default, %s here.", ceiling)
	for range time.Tick(100 * time.Millisecond) {
		shown, err := s.Conversation(ctx, hub)
		if err != nil {
			return err
		}
		if shown.State == store.Asleep {
			s.say("   %s is %s (%s). The next message would wake it.", hub, shown.State, shown.Runs[0].StopDetail)
			break
		}
	}
	return nil
}
