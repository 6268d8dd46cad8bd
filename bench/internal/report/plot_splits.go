package report

// A splitPlot is the breakdowns of one scenario.
type splitPlot struct {
	Scenario    string
	Until       Finish
	Bars        []splitBar
	Height      float64
	Distortions []*Breakdown
}

// A splitBar fills the width whatever its total, so that a median's stages can
// be read beside those of a tail many times as long.
type splitBar struct {
	Label    string
	Y, Total float64
	Segments []segment // None if only the total is known.
}

type segment struct {
	Stage            int
	Name             string
	X, Width, Middle float64
	Took, Percent    float64
}

func (r *Results) splitPlots() (plots []splitPlot) {
	const width, pitch = 280.0, 24.0
	for _, breakdowns := range r.breakdownsByScenario() {
		plot := splitPlot{Scenario: breakdowns[0].Scenario, Until: breakdowns[0].Until}
		for _, b := range breakdowns {
			for _, split := range b.splits() {
				bar, x := splitBar{Label: split.rank + " " + b.Broker, Y: plot.Height, Total: split.Total}, barLeft
				for stage, took := range split.stages() {
					if part := share(took, split.Total); part > 0 {
						bar.Segments = append(bar.Segments, segment{stage, stageNames()[stage], x, width * part, x + width*part/2, took, 100 * part})
						x += width * part
					}
				}
				plot.Bars, plot.Height = append(plot.Bars, bar), plot.Height+pitch
			}
			if b.Distortion != nil && !b.ClientOnly {
				plot.Distortions = append(plot.Distortions, b)
			}
		}
		plots = append(plots, plot)
	}
	return plots
}
