package report

import "slices"

// Runs are the values of one metric, one for each run. There is at least one.
type Runs []float64

// Median returns the middle value, or the mean of the middle two.
func (r Runs) Median() float64 {
	sorted := slices.Sorted(slices.Values(r))
	return (sorted[(len(r)-1)/2] + sorted[len(r)/2]) / 2
}

// Spread returns half the range of the values, as a fraction of their median.
func (r Runs) Spread() float64 {
	median := r.Median()
	if median == 0 {
		return 0
	}
	return (slices.Max(r) - slices.Min(r)) / 2 / median
}

// Over returns how many times better the median is than that of other, if the
// two can be compared. Either may be empty.
func (r Runs) Over(other Runs, better Direction) (times float64, ok bool) {
	if better == Neutral || len(r) == 0 || len(other) == 0 {
		return 0, false
	}
	if better == Lower {
		r, other = other, r
	}
	return r.Median() / other.Median(), other.Median() != 0
}
