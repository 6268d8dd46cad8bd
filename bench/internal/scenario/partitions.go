package scenario

import (
	"context"
	"fmt"
	"time"

	"github.com/troupe-broker/troupe/bench/internal/load"
)

// manyPartitionsScenarios share one topic. The writes come first, while the JVMs are warm.
func manyPartitionsScenarios(setup setup) []Scenario {
	shape := load.Shape{Producers: 4, RecordBytes: kib, BatchBytes: 16 * kib, InFlight: 1000, Keyed: true}
	var scenarios []Scenario
	for _, mode := range durabilities() {
		s := workload{
			name: "partitions", about: "create 10,000 partitions, then 4 producers of keyed 1 KiB records write to them",
			partitions: defaultPartitions, shape: shape, run: writeToManyPartitions,
		}.scenario(setup, mode)
		s.Standard, s.lasts, s.warmUp = setup.nodes() == 1, 10*time.Second, keyed().scenario(setup, mode).warmUp
		scenarios = append(scenarios, s)
	}
	fill := func(ctx context.Context, t *trial) error { return t.stockPartitions(ctx, t.Partitions) }
	return append(scenarios, restartScenarios(fmt.Sprintf("partitions/%s", setup.size()), "10,000 partitions", setup, fill)...)
}

func writeToManyPartitions(ctx context.Context, t *trial, w workload, mode durability) error {
	if err := t.stockPartitions(ctx, t.Partitions); err != nil {
		return err
	}
	if err := t.setStockMode(ctx, mode); err != nil {
		return err
	}
	err := t.stock.withStream(ctx, w.shape, func(stream *load.Stream) error {
		defer t.meterMemory()()
		return t.recordProducing(ctx, stream)
	})
	if err != nil {
		return err
	}
	return t.verifyStock(ctx)
}
