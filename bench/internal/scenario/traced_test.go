package scenario

import (
	"bytes"
	"context"
	"log"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/troupe-broker/troupe/bench/internal/report"
	"github.com/troupe-broker/troupe/bench/internal/tracing"
	"github.com/troupe-broker/troupe/internal/testbed"
)

func TestATracedRunJoinsEveryStageOnOneNodeAndOnThree(t *testing.T) {
	w := keyed()
	w.partitions, w.shape.Producers = 2, 1
	var scenarios []Scenario
	for _, setup := range []setup{tunedNode, tunedTrio} {
		s := tailingScenario(setup, synced)
		s.run = func(ctx context.Context, t *trial) error { return tail(ctx, t, w, synced) }
		scenarios = append(scenarios, s)
	}
	var file bytes.Buffer
	collector, err := tracing.NewCollector(t.Context(), &file, "")
	if err != nil {
		t.Fatal(err)
	}
	var results report.Results
	options := Options{Runs: 1, Rate: 500, Duration: 300 * time.Millisecond, Timeout: 2 * time.Minute, Dir: t.TempDir(), Collector: collector}
	err = Run(t.Context(), scenarios, []Target{Started(testbed.Troupe)}, options, &results, log.New(t.Output(), "", log.Ltime))
	if closeErr := collector.Close(); err != nil || closeErr != nil || len(results.Failures) > 0 || len(results.Breakdowns) != 2 || len(results.Curves) != 2 {
		t.Fatalf("errors %v and %v, with results %+v", err, closeErr, results)
	}

	// A breakdown is made only of records that have all their spans.
	for i, b := range results.Breakdowns {
		s, replicated := b.P50, i == 1
		if b.ClientOnly || b.Distortion == nil || min(s.Client, s.Queueing, s.Append+s.Sync) <= 0 || (s.WholeReplication > 0) != replicated {
			t.Errorf("something is missing: %+v", b)
		}
		if sum := s.Client + s.Queueing + s.Append + s.Sync + s.Replication + s.Fetch; math.Abs(sum-s.Total) > 1e-6 {
			t.Errorf("the stages add up to %v: %+v", sum, b)
		}
	}
	for _, operation := range []string{"send", "produce", "queue", "append", "sync", "commit", "replicate", "fetch", "receive"} {
		if !strings.Contains(file.String(), `"`+operation+" bench-") {
			t.Errorf("the file has no %s span", operation)
		}
	}
}
