package scenario

import (
	"context"
	"fmt"

	"github.com/troupe-broker/troupe/bench/internal/load"
	"github.com/troupe-broker/troupe/bench/internal/report"
)

const loadPartitions = 16

// flood is one producer sending as fast as it can. Its window fills the five
// requests that it may have in flight, and a few more.
func flood(recordBytes int) load.Shape {
	const batchBytes = 16 * kib
	return load.Shape{
		Producers:   1,
		RecordBytes: recordBytes,
		BatchBytes:  batchBytes,
		InFlight:    8 * loadPartitions * batchBytes / recordBytes,
	}
}

// oneAtATime is producers that each wait for a record's acknowledgement before the next.
func oneAtATime(producers, recordBytes int) load.Shape {
	return load.Shape{Producers: producers, RecordBytes: recordBytes, InFlight: 1}
}

func throughputScenarios(family string, setup setup) []Scenario {
	var scenarios []Scenario
	for _, mode := range durabilities() {
		for _, size := range []struct {
			name  string
			bytes int
		}{{"100B", 100}, {"1KiB", kib}} {
			scenarios = append(scenarios, Scenario{
				Name:    fmt.Sprintf("%s/%s/%s", family, mode, size.name),
				About:   fmt.Sprintf("produce 16 KiB batches over 16 partitions with replication factor %d, then consume", setup.nodes()),
				setup:   setup,
				warmsUp: true,
				run:     func(ctx context.Context, t *trial) error { return throughput(ctx, t, mode, flood(size.bytes)) },
			})
		}
	}
	return scenarios
}

func manyProducersScenarios() []Scenario {
	return inBothModes("producers", "64 producers, each with one 100 B record in flight", manyProducers)
}

func throughput(ctx context.Context, t *trial, mode durability, shape load.Shape) error {
	stream, err := t.newStream(ctx, loadPartitions, mode, shape)
	if err != nil {
		return err
	}
	defer stream.Close()
	stopSampling := t.processes().PeakMemory()
	defer t.recordMemory("peak anonymous memory", stopSampling)
	if err := t.recordProducing(ctx, stream); err != nil {
		return err
	}

	written := stream.Written()
	recordCPU := t.meterCPU("consume", "records")
	elapsed, err := load.Consume(ctx, stream.Topic(), written)
	if err != nil {
		return err
	}
	t.recordRate("consume", "records", written.Records, elapsed)
	recordCPU(written.Records)
	return nil
}

// manyProducers writes too little for the consuming to be worth timing.
func manyProducers(ctx context.Context, t *trial, mode durability) error {
	stream, err := t.newStream(ctx, loadPartitions, mode, oneAtATime(64, 100))
	if err != nil {
		return err
	}
	defer stream.Close()
	if err := t.recordProducing(ctx, stream); err != nil {
		return err
	}
	return stream.Verify(ctx)
}

func (t *trial) recordProducing(ctx context.Context, stream *load.Stream) error {
	recordCPU := t.meterCPU("produce", "records")
	produced, err := stream.Run(ctx, t.limit())
	if err != nil {
		return err
	}
	t.recordRate("produce", "records", produced.Records, produced.Elapsed)
	t.record("produce", "MB/s", report.Higher, float64(produced.Bytes)/1e6/produced.Elapsed.Seconds())
	recordCPU(produced.Records)
	t.record("values per batch", "KiB", report.Neutral, float64(produced.Bytes)/kib/float64(produced.Batches))
	t.recordLatencies("acknowledgement", produced.Latencies)
	return nil
}
