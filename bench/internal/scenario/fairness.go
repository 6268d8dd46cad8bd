package scenario

import (
	"fmt"
	"slices"

	"github.com/troupe-broker/troupe/bench/internal/report"
)

// The names of the measurements that say whether the others are fair.
const (
	compilers  = "JIT compilers"
	bystanders = "idle clusters"
	coreShare  = "% of a core"
)

// Fairness returns notes on whether each broker was warm, and was left alone.
func Fairness(results *report.Results) []string {
	var notes []string
	for _, broker := range results.Brokers[:min(2, len(results.Brokers))] { // The rest are baselines.
		var drift report.Ratios
		shares := map[string]report.Runs{}
		for _, row := range results.Rows {
			runs := row.Runs[broker]
			if row.Metric == throughputMetric() && len(runs) > 1 && runs[0] > 0 {
				drift = append(drift, report.Ratio{Times: runs[len(runs)-1] / runs[0]})
			}
			shares[row.Name] = append(shares[row.Name], runs...)
		}
		if len(drift) > 0 {
			notes = append(notes, fmt.Sprintf("%s's throughput in its last run was %s times that in its first (geometric mean). Well above 1, it was still warming up.",
				broker, report.Number(drift.Mean())))
		}
		if runs := shares[compilers]; len(runs) > 0 {
			notes = append(notes, fmt.Sprintf("%s's JIT compilers used %s during its loads. That is left out of its CPU time, but it slows them.", broker, describeShares(runs)))
		}
		if runs := shares[bystanders]; len(runs) > 0 {
			notes = append(notes, fmt.Sprintf("During %s's loads, the clusters that waited their turn used %s.", broker, describeShares(runs)))
		}
	}
	return notes
}

func describeShares(runs report.Runs) string {
	return fmt.Sprintf("a median of %.1f%% of a core (at most %.1f%%)", runs.Median(), slices.Max(runs))
}
