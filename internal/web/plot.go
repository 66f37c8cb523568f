package web

import (
	"fmt"
	"math"

	"hubkeeper/internal/api"
)

// The plot's measures, in the units of its view box.
const (
	plotWidth    = 320.0
	plotBaseline = 122.0
	plotHeight   = 100.0
	fewestSlots  = 6
	mostBars     = 14
)

// plot has a bar for each of the latest generations: its size at its end, or now. Sizes in between are not recorded.
type plot struct {
	Bars []bar
	// Cap is 0 where size rotates nothing.
	Cap     int64
	CapY    float64
	Percent int64
}

type bar struct {
	X, Middle, Y, Width, Height float64
	Generation                  int
	Live                        bool
	Label                       string
}

func drawPlot(c api.Conversation, limit int64) plot {
	ended := c.Archives[max(0, len(c.Archives)-(mostBars-1)):]
	tallest := max(limit, c.Session.Bytes, 1)
	for _, archive := range ended {
		tallest = max(tallest, archive.Bytes)
	}
	height := func(n int64) float64 { return math.Round(10*plotHeight*float64(n)/float64(tallest)) / 10 }
	p := plot{Cap: limit, CapY: plotBaseline - height(limit)}
	if limit > 0 {
		p.Percent = 100 * c.Session.Bytes / limit
	}
	slot := math.Floor(plotWidth / float64(max(len(ended)+1, fewestSlots)))
	add := func(generation int, n int64, live bool, ending string) {
		left, tall := slot*float64(len(p.Bars)), max(height(n), 1)
		p.Bars = append(p.Bars, bar{
			X: left + slot/8, Middle: left + slot/2, Y: plotBaseline - tall, Width: slot * 3 / 4, Height: tall,
			Generation: generation, Live: live, Label: fmt.Sprintf("Generation %d: %s, %s", generation, size(n), ending),
		})
	}
	for _, archive := range ended {
		add(archive.Generation, archive.Bytes, false, fmt.Sprintf("rotated (%s) on %s UTC", archive.Reason, archive.RotatedAt.UTC().Format("2006-01-02 15:04")))
	}
	add(c.Session.Generation, c.Session.Bytes, true, "live")
	return p
}
