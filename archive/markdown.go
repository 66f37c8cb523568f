package archive

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"time"

	"hubkeeper/internal/plaintext"
	"hubkeeper/provider"
)

// subjectLimit keeps a tool call to one readable line.
const subjectLimit = 200

// Head is what a summary says that its transcript cannot.
type Head struct {
	Conversation, Title, Tag, SessionID string
	Generation                          int
	// Reason is why the session was rotated. It is empty for one that is still open, or a plain export.
	Reason string
}

// WriteMarkdown writes a summary of t for people: an overview, then every message by day, in UTC.
// If also is not nil it sees each entry once, before anything is written.
func WriteMarkdown(w io.Writer, head Head, t provider.Transcript, also func(*provider.Entry)) error {
	// The overview stands first but is known last.
	var (
		seen overview
		body spool
	)
	defer body.close()
	doc := document{out: bufio.NewWriterSize(&body, 64<<10)}
	skipped, err := t.Entries(func(entry *provider.Entry) error {
		seen.add(entry)
		if also != nil {
			also(entry)
		}
		return doc.entry(entry)
	})
	if err = cmp.Or(err, doc.out.Flush()); err != nil {
		return fmt.Errorf("summarise the transcript: %w", err)
	}
	doc.out.Reset(w)
	doc.head(head, &seen, skipped, t.Size())
	if err := doc.out.Flush(); err != nil {
		return err
	}
	return body.copyTo(w)
}

// document is a summary being written.
type document struct {
	out *bufio.Writer
	// err is the first failed write. The writer takes nothing after it.
	err error
	// day is the section that entries now stand under, once one has begun.
	day    time.Time
	begun  bool
	inList bool
}

func (d *document) write(parts ...string) {
	for _, part := range parts {
		_, d.err = d.out.WriteString(part)
	}
}

func (d *document) entry(entry *provider.Entry) error {
	d.turnPage(entry.Time)
	switch entry.Kind {
	case provider.UserMessage:
		d.message("User", entry)
	case provider.AgentMessage:
		d.message("Agent", entry)
	case provider.Compaction:
		d.message("Compaction summary", entry)
	case provider.HandOff:
		d.message("Hand-off from the previous session", entry)
	case provider.ToolCall:
		d.item(inline(entry.Tool.Name))
		if subject := code(plaintext.Cut(entry.Tool.Subject, subjectLimit)); subject != "" {
			d.write(" ", subject)
		}
		d.write("\n")
	case provider.ToolResult:
		if entry.Failed {
			d.item("*a tool call failed*\n")
		}
		if entry.Images > 0 {
			d.item(placeholder(entry.Images))
		}
	}
	return d.err
}

// turnPage starts a new day's section. An undated entry stays with the one before it.
func (d *document) turnPage(at time.Time) {
	day := at.UTC().Truncate(24 * time.Hour)
	if d.begun && (at.IsZero() || day.Equal(d.day)) {
		return
	}
	d.day, d.begun, d.inList = day, true, false
	if at.IsZero() {
		d.write("\n## Undated\n")
	} else {
		d.write("\n## ", day.Format("2006-01-02, Monday"), "\n")
	}
}

func (d *document) message(speaker string, entry *provider.Entry) {
	d.inList = false
	d.write("\n**", speaker, "**")
	if !entry.Time.IsZero() {
		d.write(" · ")
		_, d.err = d.out.Write(entry.Time.UTC().AppendFormat(d.out.AvailableBuffer(), "15:04"))
	}
	d.write("\n")
	d.quote(entry.Text)
	if entry.Images > 0 {
		d.write("\n", placeholder(entry.Images))
	}
}

func (d *document) item(text string) {
	if !d.inList {
		d.inList = true
		d.write("\n")
	}
	d.write("- ", text)
}

func placeholder(images int) string {
	if images == 1 {
		return "*[image]*\n"
	}
	return fmt.Sprintf("*[%d images]*\n", images)
}
