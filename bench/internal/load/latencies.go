package load

import (
	"math"
	"slices"
	"time"
)

// Latencies are samples in no particular order.
type Latencies []time.Duration

// Percentile returns the least sample that is no smaller than p percent of
// them, or zero if there are none. It sorts the samples.
func (l Latencies) Percentile(p float64) time.Duration {
	if len(l) == 0 {
		return 0
	}
	slices.Sort(l)
	// Without the slack, rounding error would put 99.9% of 1,000 at rank 1,000.
	rank := int(math.Ceil(p/100*float64(len(l)) - 1e-6))
	return l[max(rank, 1)-1]
}
