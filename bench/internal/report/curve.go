package report

import (
	"math"
	"slices"
	"time"
)

// A Curve is one latency of one scenario, at many percentiles.
type Curve struct {
	Scenario string  `json:"scenario"`
	Broker   string  `json:"broker"`
	Name     string  `json:"name"`
	Points   []Point `json:"points"`
}

// A Point holds each run's milliseconds at one percentile.
type Point struct {
	Percentile float64 `json:"percentile"`
	Runs       Runs    `json:"runs"`
}

// NewPoints reads one run's curve from its samples. It ends where there are too
// few of them for a percentile to differ from the maximum.
func NewPoints(samples int, percentile func(float64) time.Duration) (points []Point) {
	for _, p := range []float64{1, 25, 50, 75, 90, 95, 98, 99, 99.5, 99.8, 99.9, 99.95, 99.99} {
		if math.Round(float64(samples)*(100-p)) >= 100 {
			points = append(points, Point{p, Runs{float64(percentile(p)) / float64(time.Millisecond)}})
		}
	}
	return points
}

// AddCurve records the runs of a curve, beside any that it has already.
func (r *Results) AddCurve(added Curve) {
	i := slices.IndexFunc(r.Curves, func(c *Curve) bool {
		return c.Scenario == added.Scenario && c.Broker == added.Broker && c.Name == added.Name
	})
	if i < 0 {
		r.Curves = append(r.Curves, &added)
		return
	}
	curve := r.Curves[i]
	for at, point := range added.Points { // All curves have the same percentiles, as far as they go.
		if at < len(curve.Points) {
			curve.Points[at].Runs = append(curve.Points[at].Runs, point.Runs...)
		} else {
			curve.Points = append(curve.Points, point)
		}
	}
}
