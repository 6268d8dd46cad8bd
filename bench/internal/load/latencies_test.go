package load

import (
	"testing"
	"time"
)

func TestPercentileTakesTheNearestRank(t *testing.T) {
	var samples Latencies
	for sample := time.Duration(1000); sample > 0; sample-- {
		samples = append(samples, sample)
	}
	for p, want := range map[float64]time.Duration{0: 1, 50: 500, 99: 990, 99.9: 999, 99.99: 1000, 100: 1000} {
		if got := samples.Percentile(p); got != want {
			t.Errorf("p%v = %d, want %d", p, got, want)
		}
	}
	if got := Latencies(nil).Percentile(50); got != 0 {
		t.Errorf("p50 of nothing = %d, want 0", got)
	}
}
