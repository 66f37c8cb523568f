package main

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/term"

	"hubkeeper/internal/api"
	"hubkeeper/internal/lazy"
	"hubkeeper/internal/plaintext"
)

// report is embedded in every command that has a result.
type report struct {
	JSON bool `help:"Print the result as JSON."`
}

// print shows result as JSON, or has forPeople lay it out.
func (r report) print(result any, forPeople func(*table)) error {
	out := bufio.NewWriter(os.Stdout)
	if r.JSON {
		text, err := json.Marshal(result, api.JSON, jsontext.WithIndent("  "))
		if err != nil {
			return err
		}
		_, _ = fmt.Fprintln(out, rawControls().ReplaceAllStringFunc(string(text), escapeForJSON)) // Flush reports it.
		return out.Flush()
	}
	t := &table{tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)}
	forPeople(t)
	_ = t.writer.Flush() // Flush reports it.
	return out.Flush()
}

// printLine shows one record of a stream at once, as a line of JSON or as the given text.
func (r report) printLine(record any, text string) error {
	if r.JSON {
		encoded, err := json.Marshal(record, api.JSON)
		if err != nil {
			return err
		}
		text = rawControls().ReplaceAllStringFunc(string(encoded), escapeForJSON)
	}
	_, err := fmt.Println(text)
	return err
}

// rawControls are legal in a JSON string, but a terminal obeys them.
var rawControls = lazy.Regexp(`[\x{7f}-\x{9f}\x{202a}-\x{202e}\x{2066}-\x{2069}]`)

func escapeForJSON(character string) string { return fmt.Sprintf(`\u%04x`, []rune(character)[0]) }

// table aligns rows. Its cells may be anyone's text: none can hold a control code. An empty one shows as a dash.
type table struct{ writer *tabwriter.Writer }

func (t *table) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = cmp.Or(plaintext.Line(fmt.Sprint(cell)), "-")
	}
	_, _ = fmt.Fprintln(t.writer, strings.Join(texts, "\t")) // Flush reports it.
}

// say prints a sentence, and ends the columns above it.
func (t *table) say(format string, args ...any) { t.row(fmt.Sprintf(format, args...)) }

// indented prints a line that keeps its own spacing, behind a prefix of ours.
func (t *table) indented(prefix, line string) {
	_, _ = fmt.Fprintln(t.writer, prefix+strings.NewReplacer("\t", "    ", "\n", " ").Replace(plaintext.Printable(line))) // Flush reports it.
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

func ago(at time.Time) string { return humanize.Time(at) }

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }
