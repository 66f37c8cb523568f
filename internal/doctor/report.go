package doctor

import (
	"fmt"
	"slices"
	"strings"
)

// Verdict is how a check came out.
type Verdict string

// Only a Fault keeps hubs from answering. Skipped means that the check could not be made from here.
const (
	OK      Verdict = "ok"
	Skipped Verdict = "skipped"
	Warning Verdict = "warning"
	Fault   Verdict = "fault"
)

// Finding is one line of a report. A check may have several.
type Finding struct {
	Check   string  `json:"check"`
	Verdict Verdict `json:"verdict"`
	Detail  string  `json:"detail"`
	// Fix is set for every fault and warning.
	Fix string `json:"fix"`
}

// Report is what --json prints. Fields may be added, and none is removed.
type Report struct {
	Findings []Finding `json:"findings"`
	// CLIVersion is set by a trial that got as far as running a tool.
	CLIVersion string `json:"cli_version,omitempty"`
}

// Count returns the number of findings with a verdict.
func (r Report) Count(verdict Verdict) (n int) {
	for _, finding := range r.Findings {
		if finding.Verdict == verdict {
			n++
		}
	}
	return n
}

// hide is for text that came from elsewhere: a model proxy may well echo the key that it refuses.
func (r Report) hide(secrets []string) {
	// One secret may hold another.
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	for i := range r.Findings {
		for _, secret := range secrets {
			r.Findings[i].Detail = strings.ReplaceAll(r.Findings[i].Detail, secret, "[secret]")
		}
	}
}

func ok(format string, args ...any) []Finding {
	return []Finding{{Verdict: OK, Detail: fmt.Sprintf(format, args...)}}
}

func skipped(why string) []Finding { return []Finding{{Verdict: Skipped, Detail: why}} }

func warning(detail, fix string) []Finding {
	return []Finding{{Verdict: Warning, Detail: detail, Fix: fix}}
}

func fault(detail, fix string) []Finding {
	return []Finding{{Verdict: Fault, Detail: detail, Fix: fix}}
}

// advised splits an error that is written as "problem: what to do".
func advised(err error) []Finding {
	detail, fix, _ := strings.Cut(err.Error(), ": ")
	return fault(detail, fix)
}

// named gives its check's name to each finding that has none.
func named(check string, findings []Finding) []Finding {
	for i := range findings {
		if findings[i].Check == "" {
			findings[i].Check = check
		}
	}
	return findings
}
