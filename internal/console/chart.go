package console

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/troupe-broker/troupe/internal/console/monitor"
)

// A chart is drawn in a box of this size, which the page stretches.
const chartWidth, chartHeight = 600, 100

type chart struct {
	Title, Top, Since string
	Lines             []line
	Empty             bool
}

type line struct {
	Label, Now   string
	Stroke, Fill string // SVG paths.
}

// plot names a series of the history.
type plot struct{ series, label string }

// Span is how far back the page's charts reach.
func (v *visit) Span() string {
	if span := v.Query("span"); span == "1h" || span == "24h" {
		return span
	}
	return "10m"
}

func (v *visit) chart(title string, format func(float64) string, plots ...plot) chart {
	span, _ := time.ParseDuration(v.Span())
	now, step := time.Now(), monitor.DefaultInterval
	if span > monitor.FineSpan {
		step = monitor.CoarseStep
	}
	points, peak := make([][]monitor.Point, len(plots)), 0.0
	for i, p := range plots {
		points[i] = v.monitor.History.Points(p.series, now, span)
		for _, point := range points[i] {
			peak = max(peak, float64(point.Value))
		}
	}
	top := roundUp(peak, plots[0].series == monitor.BytesIn)
	if plots[0].series == monitor.Disk {
		top = 1
	}
	c := chart{Title: title, Top: format(top), Since: v.Span() + " ago", Empty: true}
	for i, p := range plots {
		l := draw(points[i], now.Add(-span), span, 3*step, top)
		l.Label, l.Now, c.Empty = p.label, "–", c.Empty && len(points[i]) == 0
		if recent := v.monitor.History.Points(p.series, now, 3*monitor.DefaultInterval); len(recent) > 0 {
			l.Now = format(float64(recent[len(recent)-1].Value))
		}
		c.Lines = append(c.Lines, l)
	}
	return c
}

// roundUp finds a round number for the top of an axis.
func roundUp(peak float64, binary bool) float64 {
	switch {
	case peak == 0:
		return 1
	case binary:
		return math.Exp2(math.Ceil(math.Log2(peak)))
	}
	unit := math.Pow(10, math.Floor(math.Log10(peak)))
	return unit * math.Ceil(peak/unit)
}

// draw breaks the line wherever samples are further apart than gap.
func draw(points []monitor.Point, start time.Time, span, gap time.Duration, top float64) line {
	var stroke, fill strings.Builder
	for len(points) > 0 {
		var run []string
		var first, last float64
		for i, p := range points {
			if i > 0 && float64(p.At)-float64(points[i-1].At) > gap.Seconds() {
				break
			}
			if last = chartWidth * float64(int64(p.At)-start.Unix()) / span.Seconds(); i == 0 {
				first = last
			}
			run = append(run, fmt.Sprintf("%.1f %.1f", last, chartHeight*(1-float64(p.Value)/top)))
		}
		path := strings.Join(run, "L")
		fmt.Fprintf(&stroke, "M%sh0", path) // The empty step makes a lone point a dot.
		fmt.Fprintf(&fill, "M%.1f %dL%sL%.1f %dZ", first, chartHeight, path, last, chartHeight)
		points = points[len(run):]
	}
	return line{Stroke: stroke.String(), Fill: fill.String()}
}
