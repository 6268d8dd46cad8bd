package scenario

import (
	"log"
	"testing"
	"time"

	"github.com/troupe-broker/troupe"
	"github.com/troupe-broker/troupe/bench/internal/report"
)

// Each workload fails unless it consumes what it produced.
func TestTheStandardWorkloadsRunAgainstARunningBroker(t *testing.T) {
	node, err := troupe.Start(t.Context(), troupe.Config{DataDir: t.TempDir(), Listen: "127.0.0.1:0"})
	if err != nil {
		t.Fatal(err)
	}
	defer func() {
		if err := node.Close(); err != nil {
			t.Error(err)
		}
	}()
	target, err := Running(t.Context(), []string{node.Addr()})
	if err != nil {
		t.Fatal(err)
	}
	saves := 0
	options := Options{
		Runs: 1, Duration: 50 * time.Millisecond, Timeout: 2 * time.Minute, MaxBytes: mib, Partitions: 20, Dir: t.TempDir(),
		Save: func() error { saves++; return nil },
	}
	scenarios := mustSelect(t, "standard/synced/1-node", options)
	results := &report.Results{Brokers: []string{target.Label}}
	err = Run(t.Context(), scenarios, []Target{target}, options, results, log.New(t.Output(), "", log.Ltime))
	if err != nil || len(results.Failures) > 0 || saves != len(scenarios) {
		t.Fatalf("error %v, failures %v, and %d saves of %d scenarios", err, results.Failures, saves, len(scenarios))
	}
	for _, s := range scenarios {
		metric := throughputMetric()
		if s.pacedBy != "" {
			metric = report.Metric{Name: endToEnd + " p99", Unit: "ms", Better: report.Lower}
		}
		if results.Find(s.Name, target.Label, metric) == nil {
			t.Errorf("%s has no %s", s.Name, metric.Name)
		}
	}
}
