package scenario

import (
	"context"

	"github.com/troupe-broker/troupe/bench/internal/load"
	"github.com/troupe-broker/troupe/bench/internal/report"
)

func produceThenConsume(ctx context.Context, t *trial, w workload, mode durability) error {
	stream, err := t.newStream(ctx, w.partitions, mode, w.shape)
	if err != nil {
		return err
	}
	defer stream.Close()
	defer t.meterMemory()()
	if err := t.recordProducing(ctx, stream); err != nil {
		return err
	}

	written := stream.Written()
	recordCPU := t.meterCPU("consume: ", "records")
	elapsed, err := load.Consume(ctx, stream.Topic(), written)
	if err != nil {
		return err
	}
	t.recordRate("consume", "records", written.Records, elapsed)
	recordCPU(written.Records)
	return nil
}

// produceThenVerify is for loads that write too little for the consuming to be worth timing.
func produceThenVerify(ctx context.Context, t *trial, w workload, mode durability) error {
	stream, err := t.newStream(ctx, w.partitions, mode, w.shape)
	if err != nil {
		return err
	}
	defer stream.Close()
	defer t.meterMemory()()
	if err := t.recordProducing(ctx, stream); err != nil {
		return err
	}
	return stream.Verify(ctx)
}

// A source is producers, of a broker or of a baseline.
type source interface {
	Run(context.Context, load.Limit) (load.Produced, error)
}

func (t *trial) recordProducing(ctx context.Context, stream source) error {
	recordCPU := t.meterCPU("", "records")
	produced, err := stream.Run(ctx, t.limit())
	if err != nil {
		return err
	}
	t.recordThroughput(produced.Tally, produced.Elapsed)
	recordCPU(produced.Records)
	if produced.Batches > 0 {
		t.record("batch as sent", "KiB", report.Neutral, float64(produced.BatchBytes)/kib/float64(produced.Batches))
	}
	t.recordLatencies("acknowledgement", produced.Latencies)
	return nil
}
