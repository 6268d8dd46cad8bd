package scenario

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/troupe-broker/troupe/bench/internal/load"
	"github.com/troupe-broker/troupe/bench/internal/meter"
	"github.com/troupe-broker/troupe/bench/internal/report"
	"github.com/troupe-broker/troupe/internal/testbed"
)

const scalingFactor = 10

// A growth gives a new node some tenths of its full load.
type growth func(ctx context.Context, t *trial, tenths int) error

func scalingScenarios() []Scenario {
	scenarios := []Scenario{
		{Name: "scaling/partitions", About: "the cost of 10,000 partitions over that of 1,000", run: scale(growPartitions)},
		{Name: "scaling/connections", About: "the cost of 1,000 producers over that of 100, with 100 records from each", run: scale(growConnections)},
		{Name: "scaling/stored", About: "the cost of 20 GB stored over that of 2 GB", run: scale(growStored)},
	}
	for i := range scenarios {
		s := &scenarios[i]
		s.setup, s.needsProcess, s.troupeOnly, s.lasts = scalingNode, true, true, 30*time.Second
	}
	return scenarios
}

func growPartitions(ctx context.Context, t *trial, tenths int) error {
	return t.stockPartitions(ctx, t.Partitions/scalingFactor*tenths)
}

func growStored(ctx context.Context, t *trial, tenths int) error {
	return t.stockBytes(ctx, t.Stored/scalingFactor*int64(tenths))
}

func growConnections(ctx context.Context, t *trial, tenths int) error {
	topic, err := t.newTopic(ctx, loadPartitions, synced)
	if err != nil {
		return err
	}
	t.keep(topic, synced)
	shape := oneAtATime(100*tenths, 100)
	return t.stock.write(ctx, shape, int64(100*shape.Producers*shape.RecordBytes))
}

// scale records each cost at both sizes, and by how much it grew. Ten times is linear.
func scale(grow growth) func(context.Context, *trial) error {
	return func(ctx context.Context, t *trial) error {
		small, err := t.costs(ctx, grow, 1)
		if err != nil {
			return err
		}
		large, err := t.costs(ctx, grow, scalingFactor)
		if err != nil {
			return err
		}
		for i, cost := range small {
			t.record(cost.Name+", small", cost.Unit, report.Lower, cost.value)
			t.record(cost.Name+", large", cost.Unit, report.Lower, large[i].value)
			t.record(cost.Name+", growth", fmt.Sprintf("times; %d is linear", scalingFactor), report.Lower, large[i].value/cost.value)
		}
		return nil
	}
}

// costs grows an empty node, restarts it, and empties it again.
func (t *trial) costs(ctx context.Context, grow growth, tenths int) ([]measurement, error) {
	if err := t.restore(ctx); err != nil {
		return nil, err
	}
	work, costs := &trial{rig: t.rig, Options: t.Options}, &trial{}
	cpu, peak := meter.Growth(t.processes().CPU), t.processes().PeakMemory()
	err := grow(ctx, work, tenths)
	costs.recordMemory(peakMemory, peak)
	if err != nil {
		return nil, err
	}
	if used, err := cpu(); costs.metered(err) {
		costs.recordTime("broker CPU", used)
	}
	took, err := work.restart(ctx, (*testbed.Node).Stop)
	if err != nil {
		return nil, err
	}
	costs.recordTime("restart: "+firstWrite, took)
	if _, err := load.Consume(ctx, t.stock.topic, t.stock.written); err != nil {
		return nil, err
	}
	t.stock = nil
	return costs.measurements, errors.Join(work.meterErr, costs.meterErr, t.cluster.Nodes[0].Wipe(ctx))
}
