package report

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestMedianAndSpread(t *testing.T) {
	for _, test := range []struct {
		runs           Runs
		median, spread float64
	}{
		{Runs{7}, 7, 0},
		{Runs{30, 10}, 20, 0.5},
		{Runs{130, 80, 100}, 100, 0.25},
		{Runs{0, 0, 1}, 0, 0},
	} {
		if median, spread := test.runs.Median(), test.runs.Spread(); median != test.median || spread != test.spread {
			t.Errorf("%v: median %v and spread %v, want %v and %v", test.runs, median, spread, test.median, test.spread)
		}
	}
}

func TestNumber(t *testing.T) {
	for value, want := range map[float64]string{
		0: "0", 0.01234: "0.0123", 1.5: "1.50", 12.34: "12.3", 123.4: "123", 999.9: "1,000", 1234567: "1,234,567",
	} {
		if got := Number(value); got != want {
			t.Errorf("Number(%v) = %q, want %q", value, got, want)
		}
	}
}

func TestMarkdownComparesTwoBrokers(t *testing.T) {
	results := Results{Brokers: []string{"Troupe", "Kafka"}, Notes: []string{"A note."}}
	add := func(scenario string, metric Metric, troupe, kafka Runs) {
		for broker, runs := range map[string]Runs{"Troupe": troupe, "Kafka": kafka} {
			for _, value := range runs {
				results.Add(scenario, broker, metric, value)
			}
		}
	}
	add("produce", Metric{"rate", "1/s", Higher}, Runs{2200, 1800, 2000}, Runs{1000})
	add("produce", Metric{"p99", "ms", Lower}, Runs{8}, Runs{2})
	add("produce", Metric{"batch", "KiB", Neutral}, Runs{16}, Runs{15})
	add("idle", Metric{"CPU", "%", Lower}, Runs{0}, Runs{3})
	add("start", Metric{"time", "ms", Lower}, Runs{120}, nil)
	results.Fail("start", "Kafka", errors.New("timed out\nits log"))

	want := `| Scenario | Metric      |     Troupe | Kafka |  Ratio |
| -------- | ----------- | ---------: | ----: | -----: |
| produce  | rate (1/s)  | 2,000 ±10% | 1,000 |  2.00x |
|          | p99 (ms)    |       8.00 |  2.00 | 0.250x |
|          | batch (KiB) |       16.0 |  15.0 |        |
| idle     | CPU (%)     |          0 |  3.00 |        |
| start    | time (ms)   |        120 |     – |        |

- A ratio above 1 favours Troupe over Kafka, whether more or less is better.
- A note.
- **start failed on Kafka:** timed out
`
	if diff := cmp.Diff(want, results.Markdown()); diff != "" {
		t.Error(diff)
	}
}

func TestMarkdownOfOneBrokerHasNoRatio(t *testing.T) {
	results := Results{Brokers: []string{"Troupe"}}
	results.Add("start", "Troupe", Metric{"time", "ms", Lower}, 120)

	want := `| Scenario | Metric    | Troupe |
| -------- | --------- | -----: |
| start    | time (ms) |    120 |

`
	if diff := cmp.Diff(want, results.Markdown()); diff != "" {
		t.Error(diff)
	}
}
