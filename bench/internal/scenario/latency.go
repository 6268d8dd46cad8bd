package scenario

import (
	"context"

	"github.com/troupe-broker/troupe/bench/internal/load"
	"github.com/troupe-broker/troupe/bench/internal/report"
)

func latencyScenarios() []Scenario {
	return inBothModes("latency", "1 KiB records at a fixed rate, from when each is due until a tailing consumer has it", latency)
}

func latency(ctx context.Context, t *trial, mode durability) error {
	// The window holds a second's records, so that a stall does not thin the load.
	shape := load.Shape{Producers: 1, RecordBytes: kib, Rate: t.Rate, InFlight: t.Rate}
	stream, err := t.newStream(ctx, loadPartitions, mode, shape)
	if err != nil {
		return err
	}
	defer stream.Close()
	latencies, err := stream.RunTailed(ctx, t.Duration)
	if err != nil {
		return err
	}
	t.record("offered", "records/s", report.Neutral, float64(t.Rate))
	t.recordLatencies("end to end", latencies)
	return nil
}
