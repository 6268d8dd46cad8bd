package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// The axes of a latency plot, which is 440 by 220.
const (
	axisLeft, axisRight = 50.0, 420.0
	axisTop, axisBottom = 8.0, 198.0
	// shortest is drawn in place of anything less, as a log axis has no zero.
	shortest = 0.001
)

// A curvePlot is one latency of one scenario, with a line for each broker.
type curvePlot struct {
	Scenario, Name string
	XTicks, YTicks []tick
	Lines          []curveLine
}

type tick struct {
	At    float64
	Label string
}

// A curveLine joins the medians. Its band spans the runs.
type curveLine struct {
	Broker       string
	Series       int
	Median, Band string // As SVG points.
	Dots         []dot
}

type dot struct{ X, Y, Percentile, Took float64 }

// nines gives each further nine of a percentile the same room.
func nines(percentile float64) float64 { return -math.Log10(1 - percentile/100) }

func (r *Results) curvePlots() (plots []curvePlot) {
	for _, curves := range groupBy(r.Curves, func(c *Curve) [2]string { return [2]string{c.Scenario, c.Name} }) {
		plots = append(plots, r.curvePlot(curves))
	}
	return plots
}

func (r *Results) curvePlot(curves []*Curve) curvePlot {
	decade := func(took float64) float64 { return math.Log10(max(took, shortest)) }
	low, high, last := math.Inf(1), math.Inf(-1), 90.0
	for _, curve := range curves {
		for _, p := range curve.Points {
			low, high = min(low, math.Floor(decade(slices.Min(p.Runs)))), max(high, math.Floor(decade(slices.Max(p.Runs)))+1)
			last = max(last, p.Percentile)
		}
	}
	x := func(percentile float64) float64 { return axisLeft + (axisRight-axisLeft)*nines(percentile)/nines(last) }
	y := func(took float64) float64 { return axisBottom - (axisBottom-axisTop)*(decade(took)-low)/(high-low) }

	plot := curvePlot{Scenario: curves[0].Scenario, Name: curves[0].Name}
	for _, p := range []float64{50, 90, 99, 99.9, 99.99} {
		if p <= last {
			plot.XTicks = append(plot.XTicks, tick{x(p), fmt.Sprint("p", p)})
		}
	}
	steps := []float64{1}
	if high-low <= 3 {
		steps = []float64{1, 2, 5}
	}
	for power := low; power <= high; power++ {
		for _, step := range steps {
			if took := step * math.Pow(10, power); power < high || step == 1 {
				plot.YTicks = append(plot.YTicks, tick{y(took), strconv.FormatFloat(took, 'f', max(0, -int(power)), 64)})
			}
		}
	}
	for _, curve := range curves {
		line := curveLine{Broker: curve.Broker, Series: slices.Index(r.Brokers, curve.Broker)}
		var median, band []string
		for _, p := range curve.Points {
			if len(p.Runs) < len(curve.Points[0].Runs) { // The median of only some runs could dip.
				break
			}
			at := func(took float64) string { return fmt.Sprintf("%.1f,%.1f", x(p.Percentile), y(took)) }
			median = append(median, at(p.Runs.Median()))
			band = slices.Concat([]string{at(slices.Min(p.Runs))}, band, []string{at(slices.Max(p.Runs))})
			line.Dots = append(line.Dots, dot{x(p.Percentile), y(p.Runs.Median()), p.Percentile, p.Runs.Median()})
		}
		line.Median, line.Band = strings.Join(median, " "), strings.Join(band, " ")
		plot.Lines = append(plot.Lines, line)
	}
	return plot
}
