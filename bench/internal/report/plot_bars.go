package report

import (
	"slices"
	"strings"
)

// Bars lie between their labels and their figures, in a plot 440 wide.
const (
	barLeft, barWidth = 92.0, 220.0
	barPitch          = 19.0
)

// A barPlot is the rates of one scenario.
type barPlot struct {
	Scenario string
	Groups   []barGroup
}

// A barGroup is one rate, with a bar for each broker on a scale from zero.
type barGroup struct {
	Metric
	comparison
	Bars   []bar
	Height float64
}

// A bar reaches the median. Its whisker spans the runs.
type bar struct {
	Broker, Figure string
	Series         int
	Y, Width       float64
	Least, Most    float64
}

func (r *Results) barPlots() (plots []barPlot) {
	for _, rows := range groupBy(r.Rows, func(row *Row) string { return row.Scenario }) {
		plot := barPlot{Scenario: rows[0].Scenario}
		for _, row := range rows {
			isRate := strings.HasSuffix(row.Unit, "/s") || strings.HasSuffix(row.Name, "CPU-second")
			drawn := row.Unit == "MB/s" && plot.Groups != nil // It repeats the rate of records before it.
			if row.Better == Higher && isRate && !drawn {
				plot.Groups = append(plot.Groups, r.barGroup(row))
			}
		}
		if plot.Groups != nil {
			plots = append(plots, plot)
		}
	}
	// Cards of one height share a line of the page.
	slices.SortStableFunc(plots, func(a, b barPlot) int { return len(b.Groups) - len(a.Groups) })
	return plots
}

func (r *Results) barGroup(row *Row) barGroup {
	var top float64
	for _, runs := range row.Runs {
		top = max(top, slices.Max(runs))
	}
	group := barGroup{Metric: row.Metric, comparison: r.compare(row)}
	for series, broker := range r.Brokers {
		if runs := row.Runs[broker]; runs != nil {
			group.Bars = append(group.Bars, bar{
				Broker: broker, Figure: formatRuns(runs), Series: series,
				Y: group.Height, Width: barWidth * share(runs.Median(), top),
				Least: barLeft + barWidth*share(slices.Min(runs), top), Most: barLeft + barWidth*share(slices.Max(runs), top),
			})
			group.Height += barPitch
		}
	}
	return group
}

func share(part, whole float64) float64 {
	if whole == 0 {
		return 0
	}
	return part / whole
}
