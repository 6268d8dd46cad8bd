package scenario

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/troupe-broker/troupe/bench/internal/load"
	"github.com/troupe-broker/troupe/bench/internal/meter"
	"github.com/troupe-broker/troupe/bench/internal/report"
	"github.com/troupe-broker/troupe/internal/testbed"
)

// gentleRate is records per second that any broker can take with any durability.
const gentleRate = 1000

func tail(ctx context.Context, t *trial, w workload, mode durability) error {
	w.shape.Rate = max(1, t.Rate/w.shape.Producers)
	stream, err := t.newStream(ctx, w.partitions, mode, w.shape)
	if err != nil {
		return err
	}
	defer stream.Close()
	defer t.meterMemory()()
	recordCPU := t.meterCPU("", "records")
	latencies, err := stream.RunTailed(ctx, t.Duration)
	if err != nil {
		return err
	}
	t.record("offered", "records/s", report.Neutral, float64(w.shape.Rate*w.shape.Producers))
	recordCPU(int64(len(latencies)))
	t.recordLatencies(endToEnd, latencies)
	return nil
}

// fanOut counts each record once for each group, until the slowest has it.
func fanOut(ctx context.Context, t *trial, w workload, mode durability) error {
	const groups = 10
	if err := t.matchCoordinators(ctx, mode); err != nil {
		return err
	}
	stream, err := t.newStream(ctx, w.partitions, mode, w.shape)
	if err != nil {
		return err
	}
	defer stream.Close()
	audience, err := load.NewAudience(ctx, stream, groups)
	if err != nil {
		return err
	}
	defer audience.Close()
	defer t.meterMemory()()

	start, recordCPU := time.Now(), t.meterCPU("", "records")
	produced, err := audience.Run(ctx, load.Limit{Duration: t.Duration, Bytes: t.MaxBytes / groups})
	if err != nil {
		return err
	}
	t.recordThroughput(load.Tally{Records: groups * produced.Records, Bytes: groups * produced.Bytes}, time.Since(start))
	recordCPU(groups * produced.Records)
	t.recordLatencies("acknowledgement", produced.Latencies)
	return nil
}

// catchUp's throughput is that of the consumer.
func catchUp(ctx context.Context, t *trial, w workload, mode durability) error {
	backlog, err := t.newStream(ctx, w.partitions, mode, w.shape)
	if err != nil {
		return err
	}
	defer backlog.Close()
	if _, err := backlog.Run(ctx, load.Limit{Bytes: t.limit().Bytes / 2}); err != nil {
		return err
	}
	live, err := t.newStream(ctx, w.partitions, mode, load.Shape{Producers: 1, RecordBytes: kib, Rate: gentleRate, InFlight: gentleRate})
	if err != nil {
		return err
	}
	defer live.Close()
	if err := t.chill(ctx, mode); err != nil {
		return err
	}
	defer t.meterMemory()()

	var caughtUp atomic.Bool
	var produced load.Produced
	var producer errgroup.Group
	read, recordCPU := meter.Growth(t.processes().ReadBytes), t.meterCPU("", "records")
	producer.Go(func() (err error) {
		produced, err = live.Run(ctx, load.Limit{Stop: &caughtUp})
		return err
	})
	written := backlog.Written()
	elapsed, err := load.Consume(ctx, backlog.Topic(), written)
	caughtUp.Store(true)
	if err := errors.Join(err, producer.Wait()); err != nil {
		return err
	}
	t.recordThroughput(written, elapsed)
	recordCPU(written.Records)
	if bytes, err := read(); t.metered(err) {
		t.record("read from disk", "% of the backlog", report.Neutral, 100*float64(bytes)/float64(written.Bytes))
	}
	t.recordLatencies("acknowledgement", produced.Latencies)
	return live.Verify(ctx)
}

// chill drops what the brokers have stored from the page cache. Troupe keeps
// the volume that it is writing mapped, and so cached: newer records push the
// backlog out of that one first.
func (t *trial) chill(ctx context.Context, mode durability) error {
	const volumeBytes = 256 * mib
	if t.cluster == nil {
		return nil
	}
	if t.broker == testbed.Troupe {
		newer, err := t.newStream(ctx, loadPartitions, mode, bulk())
		if err != nil {
			return err
		}
		defer newer.Close()
		if _, err := newer.Run(ctx, load.Limit{Bytes: min(volumeBytes, t.MaxBytes)}); err != nil {
			return err
		}
		t.metered(t.processes().AwaitQuiet(ctx, quietLimit)) // It seals volumes in the background.
	}
	t.evict()
	return nil
}

func (t *trial) evict() {
	for _, node := range t.cluster.Nodes {
		t.metered(meter.Evict(node.DataDir))
	}
}
