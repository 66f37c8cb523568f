package bench

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"hubkeeper/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(tabling{m}) }

type tabling struct{ *testing.M }

func (t tabling) Run() int {
	status := t.M.Run()
	if len(reported) > 0 {
		printTable()
	}
	return status
}

// figure is a measured value. The zero figure is an empty cell.
type figure struct {
	value float64
	unit  string
}

func millis(d time.Duration) figure { return figure{d.Seconds() * 1e3, "ms"} }

func megabytes(bytes int64) figure { return figure{float64(bytes) / 1e6, "MB"} }

func (f figure) String() string {
	if f.unit == "" {
		return ""
	}
	if f.value >= 100 || f.value == math.Trunc(f.value) {
		return fmt.Sprintf("%.0f %s", f.value, f.unit)
	}
	return fmt.Sprintf("%.1f %s", f.value, f.unit)
}

// row is one line of results. baseline comes from the same run. A row's target is maxRatio, limit or least, or it has none.
type row struct {
	work           string
	ours, baseline figure
	maxRatio       float64
	limit, least   figure
}

// reported holds the rows of every benchmark so far.
var reported []row

// report keeps rows for the table that ends the run. A missed target is marked, and fails nothing: a busy machine can cause one.
func report(b *testing.B, rows ...row) {
	b.ReportMetric(0, "ns/op") // The time of a whole benchmark means nothing.
	reported = append(reported, rows...)
}

// printTable prints markdown that a terminal shows in columns too.
func printTable() {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 0, ' ', tabwriter.Debug)
	line := func(cells ...string) { fmt.Fprintln(table, "\t "+strings.Join(cells, " \t ")+" \t") }
	fmt.Fprintln(table)
	line("Work", "Ours", "Baseline", "Ratio", "Target")
	line(slices.Repeat([]string{"---"}, 5)...)
	for _, r := range reported {
		line(r.work, r.ours.String(), r.baseline.String(), r.ratio(), r.target())
	}
	_ = table.Flush() // Nobody is left to tell.
}

func (r row) ratio() string {
	if r.baseline.value == 0 {
		return ""
	}
	return fmt.Sprintf("%.2f ×", r.ours.value/r.baseline.value)
}

func (r row) target() string {
	switch {
	case r.maxRatio > 0:
		return verdict(fmt.Sprintf("≤ %.3g ×", r.maxRatio), r.ours.value <= r.maxRatio*r.baseline.value)
	case r.limit.value > 0:
		return verdict("≤ "+r.limit.String(), r.ours.value <= r.limit.value)
	case r.least.value > 0:
		return verdict("≥ "+r.least.String(), r.ours.value >= r.least.value)
	default:
		return ""
	}
}

func verdict(target string, met bool) string {
	if met {
		return target
	}
	return target + ", **missed**"
}

type timings []time.Duration

func (t timings) percentile(p float64) figure {
	return millis(slices.Sorted(slices.Values(t))[int(math.Ceil(p/100*float64(len(t))))-1])
}

// compare gives the median, which carries the target, and the 95th percentile.
func compare(work string, ours, baseline timings, maxRatio float64) []row {
	return []row{
		{work: work + ", median", ours: ours.percentile(50), baseline: baseline.percentile(50), maxRatio: maxRatio},
		{work: work + ", p95", ours: ours.percentile(95), baseline: baseline.percentile(95)},
	}
}

// interleave runs every side once a round, each going first in turn, so that other load on the machine falls on all alike.
func interleave(rounds int, sides ...func() time.Duration) []timings {
	// What one side does after its reply must not be charged to the next.
	const settle = 50 * time.Millisecond
	all := make([]timings, len(sides))
	for round := range rounds {
		for i := range sides {
			side := (round + i) % len(sides)
			time.Sleep(settle)
			all[side] = append(all[side], sides[side]())
		}
	}
	return all
}

func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}
