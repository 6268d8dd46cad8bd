package scenario

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/troupe-broker/troupe/bench/internal/report"
)

func TestJudgeHoldsEachTargetToItsOwnWorkloads(t *testing.T) {
	results := &report.Results{Brokers: []string{"Troupe", "Kafka"}}
	add := func(scenario string, troupe, kafka func(*trial)) {
		for broker, measure := range map[string]func(*trial){"Troupe": troupe, "Kafka": kafka} {
			var run trial
			measure(&run)
			for _, m := range run.measurements {
				results.Add(scenario, broker, m.Metric, m.value)
			}
		}
	}
	flooded := func(rate, efficiency, memory float64) func(*trial) {
		return func(t *trial) {
			t.record(throughput, "records/s", report.Higher, rate)
			t.record(perCPUSecond, "records", report.Higher, efficiency)
			t.record(peakMemory, "MiB", report.Lower, memory)
		}
	}
	add("keyed/cached/1-node", flooded(200, 800, 10), flooded(100, 100, 80))
	add("large/cached/1-node", flooded(90, 200, 10), flooded(100, 100, 80))
	add("keyed/synced/1-node", flooded(50, 1, 10), flooded(10, 100, 80))
	add("large/synced/1-node", flooded(200, 1, 10), flooded(100, 100, 80))
	results.Fail("restart/stored/1-node", "Kafka", errors.New("timed out"))

	targets := Judge(mustSelect(t, "standard", Options{}), results)
	for i, want := range []struct {
		verdict report.Verdict
		mean    float64
		misses  []string
	}{
		{report.Missed, 4, []string{"throughput 0.900x in large/cached/1-node, under 1x"}},
		{report.Met, 5, nil}, // Large batches need only be no slower.
		{report.Met, 1, nil},
		{report.Unmeasured, 0, nil},
		{report.Met, 8, nil},
		{report.Incomplete, 0, nil},
	} {
		got := targets[i]
		if got.Verdict != want.verdict || !slices.Equal(got.Misses, want.misses) ||
			want.mean > 0 && math.Abs(got.Ratios.Mean()-want.mean) > 1e-9 {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestNothingIsJudgedWithoutKafka(t *testing.T) {
	if targets := Judge(All(0), &report.Results{Brokers: []string{"Troupe"}}); targets != nil {
		t.Errorf("got %v", targets)
	}
}

func TestTheFixedRateIsHalfOfKafkasMedianPeak(t *testing.T) {
	results := &report.Results{Brokers: []string{"Troupe", "Kafka"}}
	expect := func(want int) {
		t.Helper()
		if got, err := halfPeak(results, "peak"); got != want || (err != nil) != (want == 0) {
			t.Errorf("got %d and %v, want %d", got, err, want)
		}
	}
	expect(0)
	results.Add("peak", "Troupe", throughputMetric(), 5000)
	expect(2500)
	for _, rate := range []float64{100, 900, 200} {
		results.Add("peak", "Kafka", throughputMetric(), rate)
	}
	expect(100)
}
