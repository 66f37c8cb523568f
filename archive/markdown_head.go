package archive

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/docker/go-units"

	"hubkeeper/internal/plaintext"
	"hubkeeper/provider"
)

const (
	// listedFiles is how many changed files the overview names. Those that were only read are counted.
	listedFiles = 15
	// countedFiles bounds the memory that file names take.
	countedFiles = 10_000
	pathLimit    = 300
)

// overview is what the head of a summary says about the entries.
type overview struct {
	first, last                      time.Time
	asked, answered, calls, failures int
	images, compactions              int
	latestCompaction                 string
	// files counts the calls that changed each file, which is 0 for one that was only read.
	files map[string]int
}

func (o *overview) add(entry *provider.Entry) {
	if at := entry.Time; !at.IsZero() {
		if o.first.IsZero() || at.Before(o.first) {
			o.first = at
		}
		if at.After(o.last) {
			o.last = at
		}
	}
	o.images += entry.Images
	switch entry.Kind {
	case provider.UserMessage:
		o.asked++
	case provider.AgentMessage:
		o.answered++
	case provider.ToolCall:
		o.calls++
		o.touch(entry.Tool)
	case provider.ToolResult:
		if entry.Failed {
			o.failures++
		}
	case provider.Compaction:
		o.compactions++
		o.latestCompaction = entry.Text
	case provider.HandOff:
	}
}

func (o *overview) touch(tool provider.Tool) {
	file := plaintext.Cut(tool.File, pathLimit)
	changes, known := o.files[file]
	if file == "" || !known && len(o.files) == countedFiles {
		return
	}
	if o.files == nil {
		o.files = map[string]int{}
	}
	if tool.Writes {
		changes++
	}
	o.files[file] = changes
}

// changedFiles has the most often changed first.
func (o *overview) changedFiles() []string {
	files := slices.DeleteFunc(slices.Collect(maps.Keys(o.files)), func(file string) bool { return o.files[file] == 0 })
	slices.SortFunc(files, func(a, b string) int { return cmp.Or(cmp.Compare(o.files[b], o.files[a]), cmp.Compare(a, b)) })
	return files
}

func (d *document) head(head Head, seen *overview, skipped provider.Skipped, size int64) {
	d.write("# ", cmp.Or(inline(head.Title), inline(head.Conversation), "Untitled session"), "\n\n")
	d.fact("Conversation", inline(head.Conversation))
	if head.Generation > 0 {
		d.fact("Generation", strconv.Itoa(head.Generation))
	}
	d.fact("Tag", inline(head.Tag))
	d.fact("Session", code(head.SessionID))
	if !seen.first.IsZero() {
		const minute = "2006-01-02 15:04"
		d.fact("Dates", seen.first.UTC().Format(minute)+" to "+seen.last.UTC().Format(minute)+" UTC")
	}
	d.fact("Rotated", inline(head.Reason))
	d.fact("Messages", fmt.Sprintf("%d from the user, %d from the agent", seen.asked, seen.answered))
	d.count("Tool calls", seen.calls)
	d.count("Failed tool calls", seen.failures)
	d.count("Images", seen.images)
	d.count("Compactions", seen.compactions)
	changed := seen.changedFiles()
	d.count("Files only read", len(seen.files)-len(changed))
	d.fact("Transcript", units.BytesSize(float64(size)))
	d.count("Corrupt lines skipped", skipped.Corrupt)
	d.count("Oversized lines skipped", skipped.Oversized)

	d.files(changed)
	if seen.latestCompaction != "" {
		d.write("\n## Latest compaction summary\n")
		d.quote(seen.latestCompaction)
	}
}

func (d *document) fact(name, value string) {
	if value != "" {
		d.write("- **", name, ":** ", value, "\n")
	}
}

func (d *document) count(name string, n int) {
	if n > 0 {
		d.fact(name, strconv.Itoa(n))
	}
}

func (d *document) files(files []string) {
	if len(files) == 0 {
		return
	}
	d.write("\n## Files changed\n\n")
	for _, file := range files[:min(len(files), listedFiles)] {
		d.write("- ", code(file), "\n")
	}
	if more := len(files) - listedFiles; more > 0 {
		d.write("- and ", strconv.Itoa(more), " more\n")
	}
}
