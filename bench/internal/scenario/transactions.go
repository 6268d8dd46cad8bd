package scenario

import (
	"context"

	"github.com/troupe-broker/troupe/bench/internal/load"
)

func transactions(ctx context.Context, t *trial, w workload, mode durability) error {
	if err := t.matchCoordinators(ctx, mode); err != nil {
		return err
	}
	topic, err := t.newTopic(ctx, w.partitions, mode)
	if err != nil {
		return err
	}
	defer t.meterMemory()()
	result, err := load.Transact(ctx, topic, w.shape.Producers, w.shape.RecordBytes, t.Duration, t.meterCPU("", "records"))
	if err != nil {
		return err
	}
	records := result.Operations * int64(w.partitions)
	t.recordThroughput(load.Tally{Records: records, Bytes: records * int64(w.shape.RecordBytes)}, result.Elapsed)
	t.recordRate("commit", "transactions", result.Operations, result.Elapsed)
	t.recordLatencies("commit call", result.Commits)
	// A broker may answer a commit early and make the next transaction wait instead.
	t.recordLatencies("whole transaction", result.Latencies)
	return nil
}
