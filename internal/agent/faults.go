package agent

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"hubkeeper/internal/plaintext"
)

const (
	maxFaults     = 100
	maxFieldBytes = 200
)

// Faults has a line for each thing that is wrong with a file or an agent. None quotes a value that could be a secret.
type Faults []string

func (f Faults) Error() string { return strings.Join(f, "\n") }

type finding struct {
	field, text string
	line        int
}

// findings collects faults. With a file, they are given its name and their lines.
type findings struct {
	file  string
	lines map[string]int
	found []finding
	// unread are fields whose values were refused, so that whatever follows from their absence is not news.
	unread map[string]bool
}

// place is a field, such as agents.dev.mounts[0].source. Its line is that of the nearest field that the file has.
type place struct {
	*findings
	field string
	line  int
	muted bool
}

func (f *findings) in(agent string) place { return place{findings: f}.at("agents").at(agent) }

func (p place) at(name string) place { return p.moveTo(strings.TrimPrefix(p.field+"."+name, ".")) }

func (p place) item(index int) place { return p.moveTo(fmt.Sprintf("%s[%d]", p.field, index)) }

func (p place) moveTo(field string) place {
	return place{p.findings, field, cmp.Or(p.lines[field], p.line), p.muted || p.unread[field]}
}

func (p place) fault(format string, args ...any) {
	if !p.muted {
		p.found = append(p.found, finding{p.field, fmt.Sprintf(format, args...), p.line})
	}
}

// require records a fault unless ok, and returns ok.
func (p place) require(ok bool, format string, args ...any) bool {
	if !ok {
		p.fault(format, args...)
	}
	return ok
}

func (f *findings) err() error {
	if len(f.found) == 0 {
		return nil
	}
	slices.SortStableFunc(f.found, func(a, b finding) int { return cmp.Or(cmp.Compare(a.line, b.line), cmp.Compare(a.field, b.field)) })
	var faults Faults
	for _, found := range f.found[:min(len(f.found), maxFaults)] {
		text := found.text
		if found.field != "" {
			text = plaintext.Cut(credential().ReplaceAllString(found.field, "…"), maxFieldBytes) + ": " + text
		}
		if f.file != "" {
			text = fmt.Sprintf("%s:%d: %s", f.file, max(found.line, 1), text)
		}
		faults = append(faults, plaintext.Line(text))
	}
	if more := len(f.found) - maxFaults; more > 0 {
		faults = append(faults, fmt.Sprintf("and %d more", more))
	}
	return faults
}
