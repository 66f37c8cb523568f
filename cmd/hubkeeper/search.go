package main

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"hubkeeper/internal/api"
	"hubkeeper/internal/client"
	"hubkeeper/internal/config"
	"hubkeeper/internal/plaintext"
)

type searchCommand struct {
	Query        []string `arg:"" help:"Words that must all be there. Double quotes make a phrase: '\"rollback plan\"'."`
	Conversation string   `short:"c" placeholder:"NAME" help:"Only this conversation."`
	Tag          string   `help:"Only conversations with this tag."`
	Generation   string   `placeholder:"N" help:"Only this generation."`
	Speaker      string   `placeholder:"WHO" help:"Only user, agent, summary or tool."`
	Since        moment   `placeholder:"WHEN" help:"Only from then on: a date, an RFC 3339 time, or an age such as 36h."`
	Until        moment   `placeholder:"WHEN" help:"Only before then."`
	Limit        string   `short:"n" default:"20" placeholder:"N" help:"Show this many hits (default 20)."`
	Cursor       string   `help:"Go on from an earlier page."`
	report
}

// moment is a time in RFC 3339.
type moment string

func (m *moment) UnmarshalText(text []byte) error {
	at, err := time.Parse(time.RFC3339, string(text))
	if err != nil {
		at, err = time.ParseInLocation(time.DateOnly, string(text), time.Local)
	}
	if err != nil {
		age, err := time.ParseDuration(string(text))
		if err != nil {
			return fmt.Errorf("%.40q is not a date (2026-03-01), a time (2026-03-01T09:00:00Z) or an age (36h)", text)
		}
		at = time.Now().Add(-age)
	}
	*m = moment(at.Format(time.RFC3339Nano))
	return nil
}

func (c searchCommand) Run(ctx context.Context, daemon *client.Client, env config.Environment) error {
	results, err := daemon.Search(ctx, url.Values{
		"q": {strings.Join(c.Query, " ")}, "conversation": {c.Conversation}, "tag": {c.Tag}, "generation": {c.Generation},
		"speaker": {c.Speaker}, "since": {string(c.Since)}, "until": {string(c.Until)}, "limit": {c.Limit}, "cursor": {c.Cursor},
	})
	if err != nil {
		return err
	}
	if results.Behind {
		warn("the index is still catching up, so hits may be missing: try again shortly, and see the supervisor's log if this lasts")
	}
	bold := isTerminal(os.Stdout) && env["NO_COLOR"] == ""
	return c.print(results, func(t *table) {
		if len(results.Items) == 0 {
			t.say("Nothing matches.")
		}
		for _, hit := range results.Items {
			t.say("%s · generation %d · %s · %s", hit.Conversation, hit.Generation, hit.Time.Local().Format("2006-01-02 15:04"), hit.Speaker)
			lines := []string{highlight(hit, bold)}
			if hit.Markdown != "" {
				lines = append(lines, plaintext.Line(hit.Markdown))
			}
			_, _ = fmt.Fprintf(t.writer, "  %s\n\n", strings.Join(lines, "\n  ")) // Flush reports it.
		}
		if results.Next != "" {
			t.say("For older hits, add --cursor=%s", results.Next)
		}
	})
}

// highlight adds the only control codes that the result has.
func highlight(hit api.Hit, bold bool) string {
	snippet := plaintext.Line(hit.Snippet)
	if !bold {
		return snippet
	}
	var shown strings.Builder
	for i, character := range []rune(snippet) {
		before, after := "", ""
		for _, match := range hit.Matches {
			if i == match.Start {
				before = "\x1b[1m"
			}
			if i == match.End-1 {
				after = "\x1b[22m"
			}
		}
		shown.WriteString(before + string(character) + after)
	}
	return shown.String()
}
