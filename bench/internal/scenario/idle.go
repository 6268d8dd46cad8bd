package scenario

import (
	"context"
	"time"

	"github.com/troupe-broker/troupe/bench/internal/meter"
	"github.com/troupe-broker/troupe/bench/internal/report"
)

func idlePartitionsScenarios() []Scenario {
	return []Scenario{{
		Name:         "idle-partitions",
		About:        "CPU of three nodes that each hold a replica of 10,000 idle partitions",
		setup:        defaultTrio,
		needsProcess: true,
		lasts:        30 * time.Second,
		slowOnKafka:  true,
		run:          idlePartitions,
	}}
}

func idlePartitions(ctx context.Context, t *trial) error {
	start := time.Now()
	for range 10 {
		if _, err := t.newTopic(ctx, 1000, synced); err != nil {
			return err
		}
	}
	t.recordTime("create", time.Since(start))
	t.recordIdleMemory(ctx) // Which also lets the work of creation die down.

	var nodeCPU []func() (time.Duration, error)
	for _, pid := range t.processes() {
		nodeCPU = append(nodeCPU, meter.Growth(meter.Processes{pid}.CPU))
	}
	if err := sleep(ctx, t.Duration); err != nil {
		return err
	}
	var busiest time.Duration
	for _, read := range nodeCPU {
		used, err := read()
		if !t.metered(err) {
			return nil
		}
		busiest = max(busiest, used)
	}
	t.record("busiest node's CPU", coreShare, report.Lower, 100*busiest.Seconds()/t.Duration.Seconds())
	return nil
}
